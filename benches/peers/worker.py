"""What the Python workers share: the protocol, the buffers and the timing.

A worker starts by printing its peer's version, then answers each line of its input with one line:

    prepare OP SPEC SPEC    Reads the operands from the files `a` and `b` in the working directory, runs
                            once, writes the file `result` and answers `ready`. Or answers `unsupported`.
    time                    Times one round of the prepared row and answers with nanoseconds a call.

The files hold bare row-major elements, and operands are stored before any transpose. An error is fatal.
"""

import math
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rows import Array, Row, Spec

BATCHES = 7
BATCH_NS = 10e6
CACHE_LINE = 64


@dataclass(frozen=True)
class Kernel:
    """One row, ready to run on one peer."""

    call: Callable[[], object]
    result: Callable[[], Array]


# Takes the stored operands and a row-major output. None means that the peer lacks the op or the dtype.
Prepare = Callable[[Row, Array, Array, Array], Kernel | None]


def serve(version: str, prepare: Prepare) -> None:
    print(version, flush=True)
    kernel = None
    for request in sys.stdin:
        match request.split():
            case ["prepare", op, a, b]:
                kernel = _run_once(Row.parse(op, a, b), prepare)
                print("ready" if kernel else "unsupported", flush=True)
            case ["time"] if kernel:
                print(_round_ns(kernel.call), flush=True)
            case _:
                raise ValueError(f"unexpected request {request!r}")


def _run_once(row: Row, prepare: Prepare) -> Kernel | None:
    def load(spec: Spec, file: str) -> Array:
        array = _aligned(spec.stored_shape, row.dtype)
        array[...] = np.fromfile(file, row.dtype).reshape(spec.stored_shape)
        return array

    kernel = prepare(row, load(row.a, "a"), load(row.b, "b"), _aligned(row.shape, row.result_dtype))
    if kernel:
        kernel.call()
        kernel.result().tofile("result")
    return kernel


def _aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """NumPy aligns to 16 bytes only, which would split a peer's wide loads across cache lines."""
    size = math.prod(shape) * dtype.itemsize
    block = np.zeros(size + CACHE_LINE, np.uint8)
    start = -block.ctypes.data % CACHE_LINE
    return block[start : start + size].view(dtype).reshape(shape)


def _round_ns(call: Callable[[], object]) -> float:
    """The median time of a call, over batches of about 10 ms."""

    def batch_ns(calls: int) -> float:
        start = time.perf_counter_ns()
        for _ in range(calls):
            call()
        return (time.perf_counter_ns() - start) / calls

    # Sizing the batch is also the warm-up. The first call may have threads to wake, so it does not count.
    call()
    calls = 1
    while (call_ns := batch_ns(calls)) * calls < BATCH_NS / 2:
        calls *= 2
    return statistics.median(batch_ns(math.ceil(BATCH_NS / call_ns)) for _ in range(BATCHES))
