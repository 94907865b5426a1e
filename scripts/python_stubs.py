"""Prints python/skudo/__init__.pyi, from the installed package's registry."""

from inspect import Parameter, signature

from skudo._registry import FUNCTIONS

TYPES = {
    "axis": "int | Sequence[int] | None",
    "keepdims": "bool",
    "ddof": "float",
    "eps": "float",
}
HEADER = """# Written by scripts/python_stubs.py.

from collections.abc import Sequence
from typing import Any

from ._native import Function as Function
from ._registry import Sku as Sku
from ._registry import skus as skus
from ._trace import Value as Value
from ._trace import fuse as fuse
"""


class Text(str):
    """Appears in a signature without quotes."""

    def __repr__(self) -> str:
        return self


def annotated(parameter: Parameter) -> Parameter:
    return parameter.replace(annotation=Text(TYPES.get(parameter.name, "Any")))


print(HEADER)
for name, function in FUNCTIONS.items():
    parameters = [annotated(parameter) for parameter in signature(function).parameters.values()]
    print(f"def {name}{signature(function).replace(parameters=parameters)} -> Any: ...")
