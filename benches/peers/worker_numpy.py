"""NumPy: ufuncs with preallocated outputs. Its bf16 loops come from ml_dtypes."""

from collections.abc import Callable
from functools import partial

import numpy as np

from functions import OTHERS
from reference import NUMPY_NAMES, numpy_arguments, row_op
from rows import MATVEC, Row
from specs import Array
from steps import REDUCTIONS, ROW_OPS, place_results
from worker import Kernel, in_sequence, serve


def prepare(row: Row, stored: dict[str, Array], out: Array) -> Kernel | None:
    if not row.steps or row.what in OTHERS or row.what == "wide_matmul_i8":
        return None
    values = row.views(stored) | place_results(row.steps, out)
    if row.what == MATVEC:
        return Kernel(partial(np.matmul, values["a"], values["b"], out.reshape(-1)), lambda: out)
    if row.what in ROW_OPS:
        call = partial(row_op, np, row.what, *row.views(stored).values())
        return Kernel(call, lambda: np.asarray(call(), out.dtype))
    calls: list[Callable[[], object]] = []
    for step in row.steps:
        arguments, result = numpy_arguments(step, values), values[step.name]
        if step.op == "cast":
            calls.append(partial(np.copyto, result, arguments[0], casting="unsafe"))
        elif step.op in REDUCTIONS:
            method = getattr(arguments[0], step.op.replace("amax", "max"))
            calls.append(partial(method, step.axis, out=result, keepdims=True))
        elif step.op == "sigmoid":
            calls.append(partial(_sigmoid, arguments[0], result))
        elif step.op == "matmul" and out.ndim == 2:
            calls.append(partial(np.einsum, "ik,kj->ij", *arguments, out=result))  # Faster on integers.
        else:
            ufunc = getattr(np, NUMPY_NAMES[step.op])
            # On integers, `divide` and the float functions would convert to a float type.
            if (
                step.is_integer
                and ufunc.resolve_dtypes((step.dtype,) * ufunc.nin + (None,))[-1] != result.dtype
            ):
                return None
            calls.append(partial(ufunc, *arguments, result))
    return Kernel(in_sequence(calls), lambda: out)


def _sigmoid(x: Array, out: Array) -> None:
    np.exp(np.negative(x, out), out)
    np.reciprocal(np.add(out, out.dtype.type(1), out), out)


if __name__ == "__main__":
    np.seterr(all="ignore")
    serve(np.__version__, prepare)
