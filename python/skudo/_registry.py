"""The registry's kernels, and a function for each op."""

from collections import defaultdict
from inspect import Parameter, Signature
from typing import NamedTuple

from . import _native

DEFAULTS = {"axis": None, "keepdims": False, "ddof": 0, "eps": 1e-5, "dtype": Parameter.empty}


class Sku(NamedTuple):
    """One kernel: an op on a dtype. `max_ulp` bounds its error."""

    name: str
    category: str
    input: str
    output: str
    max_ulp: int


def skus(device: str = "cpu") -> list[Sku]:
    """Every kernel of a device, such as "cpu" or "cuda:1"."""
    return [Sku(*row) for row in _native.skus(device)]


def signature(operands: list[str], settings: list[str]) -> Signature:
    # A softmax has no keepdims, and is along the last axis by default.
    defaults = DEFAULTS if "keepdims" in settings else DEFAULTS | {"axis": -1}
    kinds = [Parameter.POSITIONAL_OR_KEYWORD, *[Parameter.KEYWORD_ONLY] * len(settings)]
    return Signature(
        [Parameter(name, Parameter.POSITIONAL_ONLY) for name in operands]
        + [Parameter(name, kind, default=defaults[name]) for name, kind in zip(settings, kinds, strict=False)]
        + ([] if "dy" in operands else [Parameter("out", Parameter.KEYWORD_ONLY, default=None)])
    )


def summary(own: list[Sku]) -> str:
    """An op's dtypes, by their error bound."""
    dtypes: dict[int, dict[str, None]] = defaultdict(dict)
    for sku in own:
        dtypes[sku.max_ulp][sku.input] = None
    bounds = (
        f"{f'within {ulp} ulp' if ulp else 'exact'} on {', '.join(names)}" for ulp, names in dtypes.items()
    )
    return f"The op {own[0].name}, {'; '.join(bounds)}."


def functions() -> dict[str, _native.Function]:
    by_name, found = defaultdict(list), {}
    for sku in skus():
        by_name[sku.name].append(sku)
    for name, function, operands, settings in _native.functions():
        vars(function).update(
            __name__=name, __doc__=summary(by_name[name]), __signature__=signature(operands, settings)
        )
        found[name] = function
    return found


FUNCTIONS = functions()
