"""A table of workloads."""

import math
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase
from typing import Self

import numpy as np

from specs import DTYPES, Array, DType, Shape, Spec
from steps import REDUCTIONS, ROW_OPS, Step, parse_steps

# The workloads of ../training.rs, with what each does to its operands.
TRAINING = {
    "adam": ("update", "update", "update", "read"),  # The weights, mean, variance and gradient.
    "batch_add": ("update", "read"),
    "bias_gradient": ("read",),
}

# Peers run this as their matrix-vector product.
MATVEC = "sum(a*b,-1)"


@dataclass(frozen=True)
class Row:
    text: str
    # An op, an expression or a training workload.
    what: str
    operands: dict[str, Spec]
    shape: Shape
    result_dtype: DType
    # Empty for a training workload.
    steps: list[Step] = field(default_factory=list)
    # The length of each tensor of a batch. An operand holds them end to end, and the result is the first.
    members: list[int] = field(default_factory=list)

    @classmethod
    def parse(cls, text: str) -> Self:
        what, *specs = text.split()
        text = " ".join([what, *specs])
        if what not in TRAINING:
            operands = dict(zip(ascii_lowercase, map(Spec.parse, specs), strict=False))
            *_, last = steps = parse_steps(what, operands)
            return cls(text, what, operands, last.shape, last.result_dtype, steps)
        if what == "bias_gradient":
            (dy,) = map(Spec.parse, specs)
            return cls(text, what, {"a": dy}, dy.shape[1:], DTYPES["f32"])
        members = []
        for spec, _, count in (spec.partition("*") for spec in specs):
            members += [math.prod(Spec.parse(spec).shape)] * int(count or 1)
        flat = Spec.parse(f"f32:{sum(members)}")
        operands = dict.fromkeys(ascii_lowercase[: len(TRAINING[what])], flat)
        return cls(text, what, operands, flat.shape, DTYPES["f32"], members=members)

    def __str__(self) -> str:
        return self.text

    @property
    def is_expression(self) -> bool:
        return not self.what.isidentifier()

    @property
    def reduces(self) -> bool:
        return any(step.op in REDUCTIONS | ROW_OPS for step in self.steps)

    @property
    def dtype(self) -> DType:
        """The first tensor's, in which scalars are stored too."""
        return next(DTYPES[spec.dtype] for spec in self.operands.values() if spec.dtype)

    def dtype_of(self, spec: Spec) -> DType:
        return DTYPES[spec.dtype] if spec.dtype else self.dtype

    def views(self, stored: dict[str, Array]) -> dict[str, Array]:
        """The operands as the op sees them."""
        return {name: stored[name].transpose(spec.axes) for name, spec in self.operands.items()}

    def split(self, operand: Array) -> list[Array]:
        """Each member's part."""
        return np.split(operand, list(accumulate(self.members))[:-1])

    @property
    def traffic(self) -> list[str]:
        """The buffers of a bare loop that moves the same bytes, as ../limit.rs takes them."""
        uses = TRAINING.get(self.what, ["read"] * len(self.operands))
        inputs = [
            f"{use}:{math.prod(spec.shape) * self.dtype_of(spec).itemsize}"
            for use, spec in zip(uses, self.operands.values(), strict=True)
            if spec.dtype
        ]
        output = f"write:{math.prod(self.shape) * self.result_dtype.itemsize}"
        return inputs if "update" in uses else [*inputs, output]


# Each row with its family.
Table = list[tuple[str, Row]]


def read_table(path: Path) -> Table:
    """`#` starts a comment."""
    table = []
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        if words := line.partition("#")[0].split():
            try:
                table.append((words[0], Row.parse(" ".join(words[1:]))))
            except (SyntaxError, ValueError) as error:
                raise ValueError(f"{path}:{number}: {error} (a row is FAMILY WHAT SPEC...)") from error
    return table
