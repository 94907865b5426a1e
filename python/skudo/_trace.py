"""Runs a Python function on stand-ins for its arrays, to record its steps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, update_wrapper
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from ._native import Call, Function
from ._registry import FUNCTIONS

OPERATORS = {
    **{name: name for name in ("add", "sub", "mul", "mod", "pow")},
    "truediv": "div",
    "floordiv": "floor_divide",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor")},
}
UNREFLECTED = {name: name for name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs")} | {
    "invert": "bitwise_not"
}
METHODS = {name: name for name in ("sum", "mean", "prod", "var", "argmax", "argmin", "any", "all")} | {
    "max": "amax",
    "min": "amin",
    "astype": "cast",
}


@dataclass(eq=False, repr=False)
class Value:
    """Stands for an array or a number in a fused function. It has NumPy's operators, reductions and `astype`."""

    dtype: str | None
    # The place of an argument, or a call and its operands.
    _source: int | tuple[Call, list["Value | float"]]
    # The values of its trace, in order.
    _trace: list["Value"]

    # NumPy and PyTorch must leave their operators to this class, and refuse it in their functions.
    __array_ufunc__ = None

    def __post_init__(self) -> None:
        self._place = len(self._trace)
        self._trace.append(self)

    def __bool__(self) -> NoReturn:
        raise TypeError("a traced value is not known yet, so `if` cannot test it; use skudo.where")

    def __repr__(self) -> str:
        return f"<traced {self.dtype or 'number'}>"


def method(op: str, is_reflected: bool = False) -> Callable[..., Any]:
    def apply(value: Value, *others: Any, **settings: Any) -> Any:
        name = op.replace("bitwise", "logical") if value.dtype == "bool" and "shift" not in op else op
        return FUNCTIONS[name](*((*others, value) if is_reflected else (value, *others)), **settings)

    return apply


for name, op in (OPERATORS | UNREFLECTED).items():
    setattr(Value, f"__{name}__", method(op))
for name, op in OPERATORS.items():
    setattr(Value, f"__r{name}__", method(op, is_reflected=True))
for name, op in METHODS.items():
    setattr(Value, name, method(op))


def record(call: Call, operands: list[Any]) -> Any:
    """A call in which some operand is traced."""
    if call.fused:
        return call.fused(*operands)
    trace = next(operand._trace for operand in operands if isinstance(operand, Value))
    own = [operand.item() if isinstance(operand, np.generic) else operand for operand in operands]
    for operand in own:
        if not isinstance(operand, Real) and not (isinstance(operand, Value) and operand._trace is trace):
            raise TypeError(
                f"a fused function can use only its arguments and numbers, not a {type(operand).__name__}"
            )
    return Value(call.result_dtype([getattr(operand, "dtype", None) for operand in own]), (call, own), trace)


def steps_of(results: list[Value], trace: list[Value]) -> tuple[list[Any], list[int]]:
    """The steps that the results need, as program.rs reads them, and the place of each result."""
    needed = {result._place for result in results}
    for value in reversed(trace):
        if value._place in needed and not isinstance(value._source, int):
            needed |= {operand._place for operand in value._source[1] if isinstance(operand, Value)}
    steps: list[Any] = []
    places: dict[int, int] = {}

    def add(step: Any) -> int:
        steps.append(step)
        return len(steps) - 1

    for place in sorted(needed):
        source = trace[place]._source
        if isinstance(source, int):
            places[place] = add(source)
        else:
            operands = [places[own._place] if isinstance(own, Value) else add((own,)) for own in source[1]]
            places[place] = add((source[0], operands))
    return steps, [places[result._place] for result in results]


def fuse(function: Callable[..., Any]) -> Function:
    """Runs a function of skudo's ops as one region. It is traced once for each set of dtypes.

    Its arguments are arrays and numbers, given by place. It returns a value or a tuple of them.
    """

    @cache
    def trace_with(*dtypes: str | None) -> tuple[list[Any], list[int], bool]:
        trace: list[Value] = []
        returned = function(*[Value(dtype, place, trace) for place, dtype in enumerate(dtypes)])
        results = list(returned) if isinstance(returned, tuple) else [returned]
        if not all(isinstance(result, Value) and result._trace is trace for result in results):
            raise TypeError("a fused function must return values that it works out from its arguments")
        return *steps_of(results, trace), isinstance(returned, tuple)

    fused = Function._traced(lambda dtypes: trace_with(*dtypes))
    update_wrapper(fused, function)
    return fused
