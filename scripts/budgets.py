"""What a memory-bound GPU kernel may spend, and the kernels that are known to spend more."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from hot_path import Syntax, measure

ARCHS = ("sm_90", "gfx942")
# An H100 issues about this many while its memory moves a byte.
INSTRUCTIONS_A_BYTE = 10
# On each multiprocessor or compute unit, to cover the memory's latency.
KB_IN_FLIGHT = 32
REGISTERS = 128

REGIONS = {
    "silu_gate_bf16": "bf16(f32(a)*sigmoid(f32(a))*f32(b)) bf16:512x4096 bf16:512x4096",
    "relu_f32": "maximum(a*b+c,0) f32:512x4096 f32:4096 f32:4096",
    "masked_softmax_f32": "softmax(a*0.125+b) f32:512x4096 f32:4096",
    "add_rms_norm_bf16": "rms_norm(a+b,c,1e-6) bf16:512x4096 bf16:512x4096 bf16:4096",
    "matvec_f32": "sum(a*b,-1) f32:512x4096 f32:4096",
    "matvec_bf16": "sum(f32(a)*f32(b),-1) bf16:512x4096 bf16:4096",
    "matvec_mixed_bf16": "sum(f32(a)*b,-1) bf16:512x4096 f32:4096",
    "matvec_mixed_i8": "sum(f32(a)*b,-1) i8:512x4096 f32:4096",
}
FAMILIES = {
    "region": r"region_",
    "thin product": r".*_dot_products",
    "gradient sum": r".*_grad_.*_sums",
    "gradient": r".*_grad_",
    "row op": r"(log_)?softmax_|(rms|layer)_norm_",
    "reduction": r".*_(sums|whole_rows)",
    "transposed": r".*_transposed",
    "elementwise": r"",
}
# They have no 128-bit accesses: one moves an element a thread, and the other is bound by arithmetic.
UNMEASURED = re.compile(r"_(strided|tiles)$")
REDUCES = re.compile(r"_(sums|whole_rows|dot_products)$")
STORES_ROWS = re.compile(r"softmax|_norm_")


@dataclass
class Allowance:
    kernels: str
    reason: str
    instructions_a_byte: float = INSTRUCTIONS_A_BYTE
    kb_in_flight: int = KB_IN_FLIGHT
    registers: int = REGISTERS


BUDGET = Allowance("", "no reason is listed")
LONG = r"(a?(sin|cos|tan)h?|atan2|hypot|pow|rsqrt|log(2|10|1p)?|exp(2|m1)?|erfc?|gelu(_tanh)?|silu|sigmoid|softplus)"
# The first that matches a kernel applies.
EXCEPTIONS = [
    Allowance(
        r"(pow|atan2|hypot|ldexp|div)_grad_b?f\d+_sums", "the bound counts the formula's rare branch", 42
    ),
    Allowance(rf"{LONG}(_grad)?_b?f16_", "a long formula for few bytes", 30, kb_in_flight=24),
    Allowance(rf"{LONG}(_grad)?_f\d+_", "a long formula, or its registers", 15, kb_in_flight=24),
    Allowance(
        r"(div|floor_divide|mod|remainder|pow|\w+_zeros)_[iu](8|16)_", "a long formula for few bytes", 22
    ),
    Allowance(r"(([iu](8|16)|b?f16|f8e\dm\d)_){2}", "a cast between narrow dtypes", 15),
    Allowance(r"(arg|logsumexp)\w*_whole_rows", "the work of two sweeps, and a wide result", 17),
    Allowance(r"\w+_(bool|[iu]8|b?f16)_whole_rows", "each narrow term is widened", 12),
]


@dataclass
class Row:
    name: str
    instructions_a_byte: float
    kb_in_flight: int
    registers: int

    @staticmethod
    def of(name: str, syntax: Syntax, code: str) -> "Row | None":
        if UNMEASURED.search(name):
            return None
        reduces = bool(REDUCES.search(name))
        path, registers = measure(syntax, code, reduces), int(re.findall(r"Used (\d+) registers", code)[0])
        # A reduction's one result hardly counts.
        stored = path.stored if not reduces or STORES_ROWS.search(name) else 0
        blocks = min(syntax.registers_a_unit // (-(-registers // 8) * 8) // 256, 8)
        # Nothing waits for a store, so those are in flight until the thread ends.
        in_flight = max(path.loading, 0 if reduces else stored) * blocks * 256
        return Row(
            name.removeprefix("skudo_"),
            path.instructions / (path.loaded + stored),
            in_flight >> 10,
            registers,
        )

    def allowance(self) -> Allowance:
        return next((own for own in EXCEPTIONS if re.match(own.kernels, self.name)), BUDGET)

    def faults(self, allowed: Allowance) -> Iterator[str]:
        if self.instructions_a_byte > allowed.instructions_a_byte:
            yield f"{self.instructions_a_byte:.1f} instructions a byte"
        if self.kb_in_flight < allowed.kb_in_flight:
            yield f"{self.kb_in_flight} KB in flight"
        if self.registers > allowed.registers:
            yield f"{self.registers} registers"

    def group(self) -> tuple[str, int]:
        """Its family, or the reason for its exception, and the bytes in an element of its first operand."""
        family = next(family for family, pattern in FAMILIES.items() if re.match(pattern, self.name))
        bits = re.findall(r"_(?:b?[fiu](\d+)(?:e\dm\d)?|bool)(?=_)", self.name)[-1]
        is_plain = not any(self.faults(BUDGET))
        return family if is_plain else f"except: {self.allowance().reason}", int(bits or 8) // 8


def table(rows: list[Row]) -> Iterator[str]:
    """The worst figures of each group."""
    for (family, size), group in groupby(sorted(rows, key=Row.group), key=Row.group):
        own = list(group)
        yield (
            f"{len(own):4} of {size} bytes: {max(row.instructions_a_byte for row in own):5.1f} instructions a byte, "
            f"{min(row.kb_in_flight for row in own):3} KB in flight, "
            f"{max(row.registers for row in own):3} registers; {family}"
        )
