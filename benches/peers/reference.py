"""A row's operands and NumPy's result for them, so that no peer is timed doing the wrong thing."""

from pathlib import Path

import ml_dtypes
import numpy as np

from rows import Array, Row, Spec

# JAX uses the same names.
NUMPY_NAMES = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "floor_divide": "floor_divide",
    "mod": "mod",
    "remainder": "fmod",
    "pow": "power",
    "atan2": "arctan2",
    "hypot": "hypot",
    "copysign": "copysign",
    "nextafter": "nextafter",
    "minimum": "minimum",
    "maximum": "maximum",
    "fmin": "fmin",
    "fmax": "fmax",
    "eq": "equal",
    "ne": "not_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "lt": "less",
    "le": "less_equal",
    "bitwise_and": "bitwise_and",
    "bitwise_or": "bitwise_or",
    "bitwise_xor": "bitwise_xor",
    "bitwise_left_shift": "left_shift",
    "bitwise_right_shift": "right_shift",
}

TOLERATED_STEPS = 16
# A peer that rounds a quotient before flooring it is far off now and then, and still does the op.
TOLERATED_FLOAT_MISSES = 0.01


class Reference:
    """Writes a row's operands where the workers read them, and checks the result that they write back."""

    def __init__(self, row: Row, folder: Path) -> None:
        if row.op not in NUMPY_NAMES:
            raise ValueError(f"{row}: the op is not one of {', '.join(NUMPY_NAMES)}")
        random = np.random.default_rng(0)
        a = _operand(row, row.a, random, integers_below=128)
        b = _operand(row, row.b, random, integers_below=8 if row.op.endswith("_shift") else 128)
        a.tofile(folder / "a")
        b.tofile(folder / "b")
        self._row = row
        self._result_file = folder / "result"
        self._expected = _expected(row, a.transpose(row.a.axes), b.transpose(row.b.axes))

    def check(self, peer: str) -> None:
        row = self._row
        result = np.fromfile(self._result_file, row.result_dtype).reshape(row.shape)
        self._result_file.unlink()
        misses = result != self._expected
        tolerated = 0.0
        if result.dtype.kind not in "biu":
            got, expected = result[misses].astype(float), self._expected[misses].astype(float)
            tolerance = TOLERATED_STEPS * float(ml_dtypes.finfo(row.dtype).eps)
            misses = ~np.isclose(got, expected, rtol=tolerance, atol=0, equal_nan=True)
            tolerated = TOLERATED_FLOAT_MISSES * result.size
        if (count := np.count_nonzero(misses)) > tolerated:
            raise RuntimeError(f"{row}: {peer} differs from NumPy in {count} of {result.size} elements")


def _operand(row: Row, spec: Spec, random: np.random.Generator, integers_below: int) -> Array:
    """Draws from the ranges that `skudo bench` uses."""
    if spec.scalar is not None:
        return np.array(spec.scalar, row.dtype)
    if row.is_integer:
        return random.integers(1, integers_below, spec.stored_shape).astype(row.dtype)
    return random.uniform(0.25, 4, spec.stored_shape).astype(row.dtype)


def _expected(row: Row, a: Array, b: Array) -> Array:
    if row.op == "div" and row.is_integer:
        return np.asarray((a - np.fmod(a, b)) // b)  # NumPy has no division that truncates.
    return np.asarray(getattr(np, NUMPY_NAMES[row.op])(a, b))
