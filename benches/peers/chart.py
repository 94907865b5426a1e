"""One bar a row: skudo's speed over the fastest peer's, with a mark where the bare loop is."""

from pathlib import Path
from textwrap import shorten

import matplotlib
from matplotlib.figure import Figure

from result import Result, mean_ratio, with_peers

AHEAD, BEHIND, LIMIT = "#2a6fb0", "#c8502d", "#222222"
TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32]


def draw(tables: dict[str, list[Result]], machine: str, path: Path) -> None:
    tables = {name: rows for name, results in tables.items() if (rows := with_peers(results))}
    heights = [len(results) + 2 for results in tables.values()]
    figure = Figure(figsize=(10, 1.2 + 0.2 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(tables), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for panel, (name, results) in zip(panels, tables.items(), strict=True):
        places, ratios = range(len(results)), [result.ratio for result in results]
        colours = [AHEAD if ratio >= 1 else BEHIND for ratio in ratios]
        panel.barh(places, [ratio - 1 for ratio in ratios], left=1, color=colours)
        limits = [result.peer_best_ns / result.limit_ns for result in results]
        panel.plot(limits, places, "|", color=LIMIT, markeredgewidth=2)
        panel.axvline(1, color=LIMIT, linewidth=0.8)
        panel.set_yticks(places, [shorten(result.row.text, 64) for result in results], fontsize=8)
        panel.set_ylim(len(results) - 0.4, -0.6)
        panel.set_title(f"{name}: {mean_ratio(results):.2f}x", loc="left", fontsize=10)
        panel.set_xscale("log", base=2)
        panel.set_xticks(TICKS, [f"{tick}x" for tick in TICKS])
        panel.grid(axis="x", alpha=0.3)
    # The limit of a costly op is far off the scale.
    ratios = [result.ratio for results in tables.values() for result in results]
    panels[-1].set_xlim(min(0.5, *ratios) / 1.1, max(4, *ratios) * 1.3)
    panels[-1].set_xlabel("Speed over the fastest peer. A mark is a bare loop that moves the same bytes.")
    figure.supxlabel(machine, fontsize=8)
    # Text stays text, and the same results give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "skudo"}):
        figure.savefig(path, metadata={"Date": None})
