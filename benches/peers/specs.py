"""Operands, spelled as `skudo bench` takes them."""

import math
from dataclasses import dataclass
from typing import Any, Self

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]

DTYPES: dict[str, DType] = {
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f8e4m3": np.dtype(ml_dtypes.float8_e4m3fn),
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}
CACHE_LINE = 64


@dataclass(frozen=True)
class Spec:
    """An operand: a number, or `DTYPE:SHAPE`. `:T` swaps its last two axes, and `:M` masks half of it."""

    text: str
    stored_shape: Shape = ()
    dtype: str | None = None
    transposed: bool = False
    scalar: int | float | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        match text.split(":"):
            case [number]:
                return cls(text, scalar=int(number) if number.lstrip("-").isdigit() else float(number))
            case [dtype, shape] | [dtype, shape, "T" | "M"] if dtype in DTYPES:
                return cls(text, tuple(map(int, shape.split("x"))), dtype, text.endswith(":T"))
        raise ValueError(f"{text} is not a number or DTYPE:SHAPE[:T|:M] with one of {', '.join(DTYPES)}")

    @property
    def axes(self) -> list[int]:
        """The stored axes, in the order that the op sees them."""
        axes = list(range(len(self.stored_shape)))
        return axes[:-2] + axes[-2:][::-1] if self.transposed else axes

    @property
    def shape(self) -> Shape:
        return tuple(self.stored_shape[axis] for axis in self.axes)


def aligned(shape: Shape, dtype: DType) -> Array:
    """NumPy aligns to 16 bytes only, which would split a peer's wide loads across cache lines."""
    size = math.prod(shape) * dtype.itemsize
    block = np.zeros(size + CACHE_LINE, np.uint8)
    start = -block.ctypes.data % CACHE_LINE
    return block[start : start + size].view(dtype).reshape(shape)
