"""What the Python workers share: the protocol, the buffers and the timing.

A worker starts by printing its peer's version, then answers each line of its input with one line:

    prepare WHAT SPEC...    Reads the operands from the files `a`, `b`... in the working directory, runs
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

import numpy as np

from rows import Row
from specs import Array, aligned

BATCHES = 7
BATCH_NS = 10e6


@dataclass(frozen=True)
class Kernel:
    """One row, ready to run on one peer."""

    call: Callable[[], object]
    result: Callable[[], Array]


# Takes the stored operands and a row-major output. None means that the peer lacks the op or the dtype.
Prepare = Callable[[Row, dict[str, Array], Array], Kernel | None]


def serve(version: str, prepare: Prepare) -> None:
    print(version, flush=True)
    kernels: list[Kernel] = []
    for request in sys.stdin:
        match request.split():
            case ["prepare", *words]:
                kernels.clear()
                kernels += filter(None, (_run_once(Row.parse(" ".join(words)), prepare) for _ in range(2)))
                print("ready" if kernels else "unsupported", flush=True)
            case ["time"] if kernels:
                print(_round_ns(*(kernel.call for kernel in kernels)), flush=True)
            case _:
                raise ValueError(f"unexpected request {request!r}")


def in_sequence(calls: list[Callable[[], object]]) -> Callable[[], object]:
    """A single call is left bare, since a wrapper would show on the smallest rows."""

    def call_all() -> None:
        for call in calls:
            call()

    return calls[0] if len(calls) == 1 else call_all


def _run_once(row: Row, prepare: Prepare) -> Kernel | None:
    stored = {name: aligned(spec.stored_shape, row.dtype_of(spec)) for name, spec in row.operands.items()}
    for name, array in stored.items():
        array[...] = np.fromfile(name, array.dtype).reshape(array.shape)
    kernel = prepare(row, stored, aligned(row.shape, row.result_dtype))
    if kernel:
        kernel.call()
        kernel.result().tofile("result")
    return kernel


def _round_ns(first: Callable[[], object], second: Callable[[], object]) -> float:
    """The median time of a call, over batches of about 10 ms. The two take turns, on buffers of their own."""

    def batch_ns(calls: int) -> float:
        start = time.perf_counter_ns()
        for _ in range(calls):
            first()
            second()
        return (time.perf_counter_ns() - start) / calls

    # Sizing the batch is also the warm-up. The first call may have threads to wake, so it does not count.
    first()
    calls = 1
    while (call_ns := batch_ns(calls)) * calls < BATCH_NS / 2:
        calls *= 2
    return statistics.median(batch_ns(math.ceil(BATCH_NS / call_ns)) for _ in range(BATCHES)) / 2
