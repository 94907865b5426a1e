"""A row's operands and NumPy's result for them, so that no peer is timed doing the wrong thing."""

import math
from pathlib import Path
from types import ModuleType
from typing import Any

import ml_dtypes
import numpy as np

from adam import adam_step
from functions import OTHERS, UFUNCS
from rows import Row
from specs import Array, Spec
from steps import EPS, REDUCTIONS, ROW_OPS, Step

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
    "neg": "negative",
    **{name: name for name in ("abs", "sqrt", "exp", "log", "tanh", "matmul")},
    **UFUNCS,
}

TOLERATED_STEPS = 16
# A peer that rounds a quotient before flooring it is far off now and then, and still does the op.
TOLERATED_FLOAT_MISSES = 0.01


class Reference:
    """Writes a row's operands where the workers read them, and checks the result that they write back."""

    def __init__(self, row: Row, folder: Path) -> None:
        random = np.random.default_rng(0)
        stored = {}
        for name, spec in row.operands.items():
            is_shift_count = "_shift" in row.what and name != "a"
            stored[name] = _operand(row, spec, random, integers_below=8 if is_shift_count else 128)
            stored[name].tofile(folder / name)
        self._row = row
        self._result_file = folder / "result"
        with np.errstate(all="ignore"):
            self._expected = _expected(row, row.views(stored))

    def wrong_elements(self) -> int:
        """In the result that a worker has just written. It is 0 if they are few enough to tolerate."""
        row = self._row
        result = np.fromfile(self._result_file, row.result_dtype).reshape(row.shape)
        self._result_file.unlink()
        misses = result != self._expected
        tolerated = 0.0
        if result.dtype.kind not in "biu":
            got, expected = result[misses].astype(float), self._expected[misses].astype(float)
            terms = row.operands["a"].shape[0] if row.what == "bias_gradient" else 1
            # A long sum may lose more, and a layer norm's result may be near zero.
            if row.reduces:
                shape = row.operands["a"].shape
                terms = shape[-1] if shape == result.shape else math.prod(shape) // result.size
            tolerance = (TOLERATED_STEPS + math.isqrt(terms - 1)) * float(ml_dtypes.finfo(result.dtype).eps)
            misses = ~np.isclose(
                got, expected, rtol=tolerance, atol=tolerance * (row.what == "layer_norm"), equal_nan=True
            )
            tolerated = TOLERATED_FLOAT_MISSES * result.size
        count = int(np.count_nonzero(misses))
        return count if count > tolerated else 0


def _operand(row: Row, spec: Spec, random: np.random.Generator, integers_below: int) -> Array:
    """Draws from the ranges that `skudo bench` uses."""
    dtype = row.dtype_of(spec)
    if spec.scalar is not None:
        return np.array(spec.scalar, dtype)
    if dtype.kind in "iu":
        return random.integers(1, integers_below, spec.stored_shape).astype(dtype)
    is_masked = random.random(spec.stored_shape) < 0.5 if spec.text.endswith(":M") else False
    return np.where(is_masked, -1e4, random.uniform(0.25, 4, spec.stored_shape)).astype(dtype)


def _expected(row: Row, values: dict[str, Array]) -> Array:
    match row.what:
        case "adam":
            return np.asarray(adam_step(*values.values())[0])
        case "batch_add":
            return np.asarray(values["a"] + values["b"])
        case "bias_gradient":
            return np.asarray(values["a"].sum(axis=0, dtype=float))
    for step in row.steps:
        values[step.name] = np.asarray(_apply(step, *numpy_arguments(step, values)), step.result_dtype)
    return values[row.steps[-1].name]


def numpy_arguments(step: Step, values: dict[str, Array]) -> list[Array]:
    return [values[x] if isinstance(x, str) else np.array(x, step.dtype) for x in step.arguments]


def row_op(library: ModuleType, op: str, x: Any, *others: Any) -> Any:
    """For a library that lacks it, and has NumPy's names."""
    if op.endswith("softmax"):
        shifted = x - x.max(-1, keepdims=True)
        powers = library.exp(shifted)
        total = powers.sum(-1, keepdims=True)
        return powers / total if op == "softmax" else shifted - library.log(total)
    centred = x - x.mean(-1, keepdims=True) if op == "layer_norm" else x
    scaled = centred * (1 / library.sqrt((centred * centred).mean(-1, keepdims=True) + EPS)) * others[0]
    return scaled + others[1] if op == "layer_norm" else scaled


def _apply(step: Step, a: Array, *others: Array) -> object:
    match step.op:
        case "cast":
            return a
        case "sigmoid":
            return 1 / (1 + np.exp(-a))
        case "div" if step.is_integer:
            return (a - np.fmod(a, others[0])) // others[0]  # NumPy has no division that truncates.
        case "wide_matmul_i8":
            return a.astype(float) @ others[0].astype(float)
        case op if op in OTHERS:
            return OTHERS[op](a.astype(float))
        case op if op in REDUCTIONS:
            return getattr(np, op)(a.astype(float), step.axis, keepdims=True)
        case op if op in ROW_OPS:
            return row_op(np, op, a.astype(float), *(other.astype(float) for other in others))
        case op if op in NUMPY_NAMES:
            return getattr(np, NUMPY_NAMES[op])(a, *others)
    raise ValueError(f"{step.op} is not a cast, sigmoid or one of {', '.join(NUMPY_NAMES)}")
