"""The measured times, and the Markdown that shows them."""

import math
import os
import platform
import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from rows import Row

# Up to this size ndarray is a few inlined instructions, where every other side pays for a call.
INLINED_ELEMENTS = 64


@dataclass
class Result:
    """Each side's best round on one row, in nanoseconds a call."""

    family: str
    row: Row
    skudo_ns: float = math.inf
    peer_ns: dict[str, float] = field(default_factory=dict)

    @property
    def left_out(self) -> list[str]:
        is_inlined = math.prod(self.row.shape) <= INLINED_ELEMENTS
        return ["ndarray"] if is_inlined and "ndarray" in self.peer_ns else []

    @property
    def fastest_peer(self) -> str:
        return min(self.peer_ns.keys() - self.left_out, key=self.peer_ns.__getitem__)

    @property
    def ratio(self) -> float:
        return self.peer_ns[self.fastest_peer] / self.skudo_ns


def markdown(results: list[Result], versions: dict[str, str], all_peers: bool) -> str:
    columns = list(versions) if all_peers else []
    header = ["Family", "Workload", "skudo µs", "Fastest peer", "Peer µs", "Ratio"]
    header += [f"{peer} µs" for peer in columns]
    rule = ["---", "---", "--:", "---", "--:", "--:"] + ["--:"] * len(columns)
    table = [header, rule, *(_cells(result, columns) for result in results)]
    without_integer = [result for result in results if result.family != "integer"]
    return "\n".join(
        [
            *(f"| {' | '.join(cells)} |" for cells in table),
            "",
            f"- Geometric mean: {_mean_ratio(results)}",
            f"- Without the integer family: {_mean_ratio(without_integer)}",
            f"- CPU: {_cpu()}",
            f"- Peers: {', '.join(f'{peer} {version}' for peer, version in versions.items())}",
        ]
    )


def _cells(result: Result, columns: list[str]) -> list[str]:
    times = {peer: _microseconds(ns) for peer, ns in result.peer_ns.items()}
    notes = "".join(f" ({peer}, inlined and left out: {times[peer]})" for peer in result.left_out)
    return [
        result.family,
        f"`{result.row}`",
        _microseconds(result.skudo_ns),
        result.fastest_peer + notes,
        times[result.fastest_peer],
        f"{result.ratio:.2f}x",
        *(times.get(peer, "-") for peer in columns),
    ]


def _microseconds(ns: float) -> str:
    """At least three significant digits, and never an exponent."""
    microseconds = ns / 1000
    return f"{microseconds:,.{max(0, 2 - math.floor(math.log10(microseconds)))}f}"


def _mean_ratio(results: list[Result]) -> str:
    if not results:
        return "no rows"
    return f"{statistics.geometric_mean(result.ratio for result in results):.2f}x over {len(results)} rows"


def _cpu() -> str:
    """Names the widest instruction set too: virtual machines mask some, and that changes which peer wins."""
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.+)", text)
    widest = [name for flag, name in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in text][:1]
    return ", ".join([model[1] if model else platform.machine(), *widest, f"{os.cpu_count()} logical cores"])
