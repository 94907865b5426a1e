"""PyTorch, in the mode that the argument names: `eager` calls with `out=`, `compile`, or `fused` Adam."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from rows import Row
from specs import Array, DType
from steps import COMPARISONS, EPS, OPERATORS, REDUCTIONS, ROW_OPS, Step, place_results
from torch_forms import BATCHES, IDIOMS, Call, bias_gradient, compiled
from worker import Kernel, in_sequence, serve

# The other ops have skudo's names.
RENAMED = {"mod": "remainder", "remainder": "fmod"}
ACTIVATIONS: dict[str, Callable[..., Any]] = {
    "gelu": torch._C._nn.gelu,
    "gelu_tanh": partial(torch._C._nn.gelu, approximate="tanh"),
    "silu": torch._C._nn.silu,
    "softplus": torch._C._nn.softplus,
}
# These have faster forms for a Python number on the right. Elsewhere a tensor of rank 0 is as good.
FAST_WITH_A_NUMBER = {"pow": "pow", "maximum": "clamp_min", "minimum": "clamp_max"}
FAST_WITH_A_NUMBER |= {op: op for op in COMPARISONS}


def prepare(mode: str, row: Row, stored: dict[str, Array], out: Array) -> Kernel | None:
    if row.members:
        lists = [[_tensor(part).clone() for part in row.split(operand)] for operand in stored.values()]
        return Kernel(BATCHES[row.what][mode](*lists), lambda: torch.cat(lists[0]).numpy())
    operands = {name: _tensor(stored[name]).permute(spec.axes) for name, spec in row.operands.items()}
    if row.what == "bias_gradient":
        return Kernel(bias_gradient(operands["a"], _tensor(out)), lambda: out)
    if row.what in ROW_OPS and mode == "eager":
        # The norms have no `out`.
        function = partial(_spell(row.steps[0])[0], *operands.values())
        if row.what.endswith("softmax"):
            return Kernel(partial(function, out=_tensor(out)), lambda: out)
        return Kernel(function, lambda: function().view(torch.uint8).numpy())
    if row.what in ("is_inf", "is_finite"):
        test = partial(getattr(torch, row.what.replace("_", "")), operands["a"])
        return Kernel(test, lambda: test().numpy())
    if mode == "compile":
        return Kernel(_compiled(row, operands, _tensor(out)), lambda: out)
    call = _eager(row, operands, out)
    try:
        call()
    except NotImplementedError:
        return None
    return Kernel(call, lambda: out)


def _eager(row: Row, operands: dict[str, Any], out: Array) -> Call:
    if row.what in IDIOMS:
        return partial(IDIOMS[row.what], _tensor(out), *operands.values())
    values = operands | {name: _tensor(array) for name, array in place_results(row.steps, out).items()}
    calls: list[Call] = []
    for step in row.steps:
        function, arguments = _spell(step)
        arguments = [values[x] if isinstance(x, str) else x for x in arguments]
        result = values[step.name]
        calls.append(
            partial(result.copy_, *arguments)
            if step.op == "cast"
            else partial(function, *arguments, out=result)
        )
    return in_sequence(calls)


def _compiled(row: Row, operands: dict[str, Any], out: Any) -> Call:
    program = [(step.name, *_spell(step, numbers_as_tensors=False)) for step in row.steps]
    names = list(operands)

    def run(out: Any, *tensors: Any) -> None:
        values = dict(zip(names, tensors, strict=True))
        for name, function, arguments in program:
            values[name] = function(*[values[x] if isinstance(x, str) else x for x in arguments])
        out.copy_(values[name])

    return compiled(run, out, *operands.values())


def _spell(step: Step, numbers_as_tensors: bool = True) -> tuple[Callable[..., Any], list[Any]]:
    """A step's function and its arguments, in which tensors are still names."""
    if step.op == "cast":
        dtype = _dtype(step.result_dtype)
        return lambda tensor: tensor.to(dtype), [*step.arguments]
    if step.op in REDUCTIONS:
        settings = {"correction": 0} if step.op == "var" else {}
        return partial(getattr(torch, step.op), dim=step.axis, keepdim=True, **settings), [*step.arguments]
    if step.op in ACTIVATIONS:
        return ACTIVATIONS[step.op], [*step.arguments]
    if step.op.endswith("softmax"):
        return partial(getattr(torch, step.op), dim=-1), [*step.arguments]
    if step.op.endswith("_norm"):
        norm = getattr(torch.nn.functional, step.op)
        return lambda x, *others: norm(x, x.shape[-1:], *others, eps=EPS), [*step.arguments]
    if step.op in FAST_WITH_A_NUMBER and not isinstance(step.arguments[-1], str):
        return getattr(torch, FAST_WITH_A_NUMBER[step.op]), [*step.arguments]
    function = getattr(torch, RENAMED.get(step.op, step.op))
    if step.op == "div" and step.is_integer:
        function = partial(function, rounding_mode="trunc")
    keep = str if numbers_as_tensors or step.op not in OPERATORS.values() else object
    return function, [x if isinstance(x, keep) else _tensor(np.array(x, step.dtype)) for x in step.arguments]


def _dtype(dtype: DType) -> Any:
    return getattr(torch, dtype.name)


def _tensor(array: Array) -> Any:
    """Shares the array's memory. It goes through bytes because `from_numpy` does not know bf16."""
    raw = torch.from_numpy(array.reshape(-1).view(np.uint8))
    # Through DLPack it stops being a view of bytes, which the compiler would have to honour.
    return torch.from_dlpack(raw.view(_dtype(array.dtype)).reshape(array.shape))


if __name__ == "__main__":
    with torch.inference_mode():
        serve(torch.__version__, partial(prepare, sys.argv[1]))
