"""The times measured on one row."""

import math
import statistics
from dataclasses import dataclass, field

from rows import Row

# Up to this size ndarray is a few inlined instructions, where every other side dispatches.
INLINED_ELEMENTS = 64


@dataclass
class Result:
    """Each side's best round, in nanoseconds a call."""

    family: str
    row: Row
    skudo_ns: float = math.inf
    limit_ns: float = math.inf
    peer_ns: dict[str, float] = field(default_factory=dict)
    # The peers that were not timed, with how many elements they got wrong.
    wrong: dict[str, int] = field(default_factory=dict)

    @property
    def left_out(self) -> list[str]:
        is_inlined = math.prod(self.row.shape) <= INLINED_ELEMENTS and self.row.what != "matmul"
        return ["ndarray"] if is_inlined and "ndarray" in self.peer_ns else []

    @property
    def fastest_peer(self) -> str | None:
        return min(self.peer_ns.keys() - self.left_out, key=self.peer_ns.__getitem__, default=None)

    @property
    def peer_best_ns(self) -> float:
        return self.peer_ns[self.fastest_peer] if self.fastest_peer else math.inf

    @property
    def ratio(self) -> float:
        return self.peer_best_ns / self.skudo_ns


def with_peers(results: list[Result]) -> list[Result]:
    return [result for result in results if result.fastest_peer]


def mean_ratio(results: list[Result]) -> float:
    return statistics.geometric_mean(result.ratio for result in with_peers(results))
