"""Draws rows from the main table's families, in its proportions, so that no kernel can be tuned for them."""

from math import isqrt
from random import Random

from rows import Row, Table
from steps import COMPARISONS

ROWS = 30
HALVES, WIDE_FLOATS = ["f16", "bf16"], ["f32", "f32", "f64"]
FLOATS = [*HALVES, *WIDE_FLOATS]
INTEGERS = ["i8", "i16", "i32", "i32", "i64", "u8", "u16", "u32", "u64"]
CHEAP = ["add", "sub", "mul", "maximum", "minimum"]
BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor"]
MATH = ["pow", "pow", "atan2", "hypot", "mod", "remainder", "floor_divide", "nextafter"]
# With the number of operands. None subtracts rounded values, whose error no relative bound could hold.
EXPRESSIONS = {
    "a*b+c": 3,
    "maximum(a+b,0)": 2,
    "minimum(maximum(a*b,1),6)": 2,
    "(a-b)/sqrt(c+0.001)": 3,
    "(a+b)*(a-b)": 2,
    "a*b+c*d": 4,
    "abs(a-b)*c": 3,
    "a*sigmoid(a)*b": 2,
    "tanh(a*b)+c": 3,
}


def random_table(main: Table, seed: int) -> Table:
    draw = Draw(seed)
    families = [main[index][0] for index in sorted(draw.sample(range(len(main)), ROWS))]
    return [(family, Row.parse(getattr(draw, family)())) for family in families]


def _spec(dtype: str, *shape: int) -> str:
    return f"{dtype}:{'x'.join(map(str, shape))}"


class Draw(Random):
    """Each public method draws a row of the family that it is named for."""

    def small(self) -> str:
        op, dtype = self.choice([*CHEAP, *sorted(COMPARISONS)]), self.choice([*WIDE_FLOATS, "i32", "i64"])
        if self.random() < 1 / 3:
            columns = self._extent(8, 128)
            return f"{op} {_spec(dtype, self._extent(2, 32), columns)} {_spec(dtype, columns)}"
        return self._flat(op, dtype, 16, 8192)

    def stream(self) -> str:
        if self.random() < 0.6:
            return self._flat(self.choice([*CHEAP, "div"]), self.choice(WIDE_FLOATS), 1 << 16, 1 << 25)
        return self._flat(self.choice([*CHEAP, *BITWISE]), self.choice(INTEGERS), 1 << 16, 1 << 25)

    def half(self) -> str:
        return self._flat(self.choice([*CHEAP, "div"]), self.choice(HALVES), scalars=("0.125", "1.5", "3"))

    def compare(self) -> str:
        return self._flat(
            self.choice(sorted(COMPARISONS)), self.choice(FLOATS + INTEGERS), scalars=("2", "3")
        )

    def broadcast(self) -> str:
        rows, columns = self._matrix()
        channels, side, short = self._extent(16, 256), self._extent(7, 56), self.randint(2, 17)
        images = max(1, rows * columns // (channels * side * side))
        a, b = self.choice(
            [
                ((rows, columns), (columns,)),
                ((rows, columns), (rows, 1)),
                ((rows, 1), (columns,)),
                ((images, channels, side, side), (1, channels, 1, 1)),
                ((rows * columns // short, short), (short,)),
                ((rows * columns // short, short), (rows * columns // short, 1)),
            ]
        )
        dtype = self.choice([*FLOATS, "i32"])
        return f"{self.choice(CHEAP)} {_spec(dtype, *a)} {_spec(dtype, *b)}"

    def strided(self) -> str:
        batch = self.choice([(), (self._extent(2, 32),)])
        rows, columns = (self._extent(48, 512) if batch else self._extent(512, 3000) for _ in range(2))
        dtype = self.choice([*FLOATS, "i16", "i32", "u8"])
        specs = [_spec(dtype, *batch, rows, columns), f"{_spec(dtype, *batch, columns, rows)}:T"]
        return " ".join([self.choice(CHEAP), *self.sample(specs, 2)])

    def math(self) -> str:
        op = self.choice(MATH)
        scalars = ("2", "0.5", "1.7") if op == "pow" else ()
        return self._flat(op, self.choice(FLOATS), 1 << 17, 1 << 21, scalars)

    def integer(self) -> str:
        dtype = self.choice(INTEGERS)
        match self.randrange(4):
            case 0:
                m, k, n = (self._extent(64, 640) for _ in range(3))
                b = self.choice([_spec(dtype, k, n), _spec(dtype, k, n), f"{_spec(dtype, n, k)}:T"])
                return f"matmul {_spec(dtype, m, k)} {b}"
            case 1:
                return self._flat(f"bitwise_{self.choice(['left', 'right'])}_shift", dtype, scalars=("3",))
        return self._flat(
            self.choice(["div", "floor_divide", "mod", "remainder"]), dtype, scalars=("7", "101")
        )

    def fused(self) -> str:
        expression, dtype, (rows, columns) = (
            self.choice(list(EXPRESSIONS)),
            self.choice(FLOATS),
            self._matrix(),
        )
        shapes = [(rows, columns), (rows, columns), (columns,), (rows, 1)]
        others = self.choices(shapes, k=EXPRESSIONS[expression] - 1)
        return " ".join([expression, *(_spec(dtype, *shape) for shape in [shapes[0], *others])])

    def _flat(
        self, op: str, dtype: str, least: int = 1 << 18, most: int = 1 << 22, scalars: tuple[str, ...] = ()
    ) -> str:
        a = _spec(dtype, self._extent(least, most))
        return f"{op} {a} {self.choice(scalars) if scalars and self.random() < 1 / 3 else a}"

    def _matrix(self) -> tuple[int, int]:
        columns = self._extent(64, 4096)
        return self._extent(1 << 18, 1 << 22) // columns, columns

    def _extent(self, least: int, most: int) -> int:
        """Even on a log scale, and as often a prime as a round number."""
        extent: int = round(least * (most / least) ** self.random())
        if self.random() < 0.5:
            low_bits = max(0, extent.bit_length() - 3)
            return extent >> low_bits << low_bits
        while any(extent % factor == 0 for factor in range(2, isqrt(extent) + 1)):
            extent += 1
        return extent
