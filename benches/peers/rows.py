"""A table of workloads, with operands spelled as `skudo bench` takes them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

DTYPES: dict[str, np.dtype[Any]] = {
    "bf16": np.dtype(ml_dtypes.bfloat16),
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}
COMPARISONS = {"eq", "ne", "gt", "ge", "lt", "le"}


@dataclass(frozen=True)
class Spec:
    """An operand: a number, `DTYPE:SHAPE`, or `DTYPE:SHAPE:T` for a view with its last two axes swapped."""

    text: str
    stored_shape: tuple[int, ...] = ()
    dtype: str | None = None
    transposed: bool = False
    scalar: int | float | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        match text.split(":"):
            case [number]:
                return cls(text, scalar=int(number) if number.lstrip("-").isdigit() else float(number))
            case [dtype, shape] | [dtype, shape, "T"] if dtype in DTYPES:
                return cls(text, tuple(map(int, shape.split("x"))), dtype, text.endswith(":T"))
        raise ValueError(f"{text} is not a number or DTYPE:SHAPE[:T] with one of {', '.join(DTYPES)}")

    @property
    def axes(self) -> list[int]:
        """The stored axes, in the order that the op sees them."""
        axes = list(range(len(self.stored_shape)))
        return axes[:-2] + axes[-2:][::-1] if self.transposed else axes

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored_shape[axis] for axis in self.axes)


@dataclass(frozen=True)
class Row:
    op: str
    a: Spec
    b: Spec
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @classmethod
    def parse(cls, op: str, a_text: str, b_text: str) -> Self:
        a, b = Spec.parse(a_text), Spec.parse(b_text)
        dtypes = {spec.dtype for spec in (a, b) if spec.dtype}
        if len(dtypes) != 1:
            raise ValueError("the operands must name exactly one dtype")
        return cls(op, a, b, DTYPES[dtypes.pop()], np.broadcast_shapes(a.shape, b.shape))

    def __str__(self) -> str:
        return f"{self.op} {self.a.text} {self.b.text}"

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "iu"

    @property
    def result_dtype(self) -> np.dtype[Any]:
        return np.dtype(bool) if self.op in COMPARISONS else self.dtype


def read_table(path: Path) -> list[tuple[str, Row]]:
    """Each row with its family. `#` starts a comment."""
    table = []
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        if words := line.partition("#")[0].split():
            try:
                family, op, a, b = words
                table.append((family, Row.parse(op, a, b)))
            except ValueError as error:
                raise ValueError(f"{path}:{number}: {error} (a row is FAMILY OP SPEC SPEC)") from error
    return table
