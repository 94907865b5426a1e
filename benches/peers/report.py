"""The Markdown that shows the results."""

import math

from peers import EAGER
from result import Result, mean_ratio, with_peers

WORST_ROWS = 8
NOTHING = "-"
TEXT_COLUMNS = {"Family", "Workload", "Fastest peer"}


def markdown(tables: dict[str, list[Result]], machine: str, versions: dict[str, str], all_peers: bool) -> str:
    columns = list(versions) if all_peers else [EAGER]
    lines = []
    for name, results in tables.items():
        lines += [f"### {name}", "", *_table(results, columns), "", *_summary(results)]
    compared = with_peers([result for results in tables.values() for result in results])
    if len(compared) > WORST_ROWS:
        worst = sorted(compared, key=lambda result: result.ratio)[:WORST_ROWS]
        lines += ["### Worst rows", "", *_table(worst, columns), ""]
    lines.append(f"- CPU: {machine}")
    if versions:
        lines.append(f"- Peers: {', '.join(f'{peer} {version}' for peer, version in versions.items())}")
    return "\n".join(lines)


def _table(results: list[Result], peers: list[str]) -> list[str]:
    rows = [cells(result, peers) for result in results]
    header = [column for column in rows[0] if any(row[column] != NOTHING for row in rows)]
    rule = ["---" if column in TEXT_COLUMNS else "--:" for column in header]
    body = ([row[column] for column in header] for row in rows)
    return [f"| {' | '.join(line)} |" for line in (header, rule, *body)]


def cells(result: Result, peers: list[str]) -> dict[str, str]:
    """By their column."""
    times = {peer: _microseconds(ns) for peer, ns in result.peer_ns.items()}
    notes = "".join(f" ({peer}, inlined and left out: {times[peer]})" for peer in result.left_out)
    share = result.limit_ns / result.skudo_ns
    return {
        "Family": result.family,
        "Workload": f"`{result.row}`",
        "skudo µs": _microseconds(result.skudo_ns),
        "Limit µs": _microseconds(result.limit_ns),
        "Of the limit": f"{share:.0%}" if math.isfinite(share) else NOTHING,
        "Fastest peer": (result.fastest_peer or NOTHING) + notes,
        "Peer µs": _microseconds(result.peer_best_ns),
        "Ratio": f"{result.ratio:.2f}x" if result.fastest_peer else NOTHING,
        **{f"{peer}{' eager' * (peer == EAGER)} µs": times.get(peer, NOTHING) for peer in peers},
    }


def _summary(results: list[Result]) -> list[str]:
    lines = [
        f"- {peer} was not timed on `{result.row}`, because {count} of its results differ from NumPy's."
        for result in results
        for peer, count in result.wrong.items()
    ]
    if compared := with_peers(results):
        behind = sum(result.ratio < 1 for result in compared)
        lines.insert(
            0, f"- Geometric mean: {mean_ratio(compared):.2f}x over {len(compared)} rows, {behind} behind."
        )
    return [*lines, ""] if lines else []


def _microseconds(ns: float) -> str:
    """At least three significant digits, and never an exponent."""
    if math.isinf(ns):
        return NOTHING
    microseconds = ns / 1000
    return f"{microseconds:,.{max(0, 2 - math.floor(math.log10(microseconds)))}f}"
