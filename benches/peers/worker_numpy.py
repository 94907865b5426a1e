"""NumPy: a ufunc with a preallocated output. Its bf16 loops come from ml_dtypes."""

from functools import partial

import numpy as np

from reference import NUMPY_NAMES
from rows import Array, Row
from worker import Kernel, serve


def prepare(row: Row, a: Array, b: Array, out: Array) -> Kernel | None:
    ufunc = getattr(np, NUMPY_NAMES[row.op])
    # On integers, `divide` and the float functions would convert to a float type.
    if row.is_integer and ufunc.resolve_dtypes((a.dtype, b.dtype, None))[-1] != out.dtype:
        return None
    return Kernel(partial(ufunc, a.transpose(row.a.axes), b.transpose(row.b.axes), out), lambda: out)


if __name__ == "__main__":
    serve(np.__version__, prepare)
