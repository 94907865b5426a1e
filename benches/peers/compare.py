"""Times skudo beside its peers and a bare loop on the CPU, and prints the performance page's tables.

The sides take turns, and each keeps its best round, because one round can be several times too slow.
A ratio is the fastest peer's time over skudo's, so above 1 skudo is faster.
"""

import argparse
import math
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from environment import configure
from options import chosen_tables, parse_options
from peers import Peer, start_peers
from programs import Programs
from reference import Reference
from report import cells, markdown
from result import Result
from rows import TRAINING, Row

# After this many rounds, a peer this many times slower than the fastest one is timed no more.
ROUNDS_FOR_ALL = 2
HOPELESS_RATIO = 4

# For each peer, a function that times one round.
Rounds = dict[str, Callable[[], float]]


def main() -> None:
    options = parse_options(__doc__)
    tables = chosen_tables(options)
    if options.list:
        print("\n".join(f"{family:10} {row}" for table in tables.values() for family, row in table))
        return

    machine = configure(options.avx2, options.one_thread)
    rows, names = (
        [row for table in tables.values() for _, row in table],
        [] if options.alone else options.peers,
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        start_peers(names, rows, Path(folder), options.rust_worker) as peers,
    ):
        results = {
            heading: [measure(family, row, peers, Path(folder), options) for family, row in table]
            for heading, table in tables.items()
        }
    print(markdown(results, machine, {peer.name: peer.version for peer in peers}, options.all_peers))
    if options.chart:
        from chart import draw  # Only this needs matplotlib.

        draw(results, machine, options.chart)


def measure(family: str, row: Row, peers: list[Peer], folder: Path, options: argparse.Namespace) -> Result:
    result, programs = Result(family, row), Programs(options.skudo, options.benches)
    rounds = prepare(result, peers, folder) if peers else {}
    if options.before and row.what not in TRAINING:
        rounds["skudo before"] = partial(Programs(options.before).skudo_round_ns, row)
    best = result.peer_ns
    for finished in range(options.rounds):
        result.skudo_ns = min(result.skudo_ns, programs.skudo_round_ns(row))
        if not options.alone:
            result.limit_ns = min(result.limit_ns, programs.limit_round_ns(row))
        for name, round_ns in rounds.items():
            if finished < ROUNDS_FOR_ALL or best[name] <= HOPELESS_RATIO * result.peer_best_ns:
                best[name] = min(best.get(name, math.inf), round_ns())
    print(*cells(result, []).values(), sep="  ", file=sys.stderr)
    return result


def prepare(result: Result, peers: list[Peer], folder: Path) -> Rounds:
    """The peers that support the row and get it right. Those that get it wrong are noted in `result`."""
    reference = Reference(result.row, folder)
    rounds: Rounds = {}
    for peer in peers:
        if not peer.prepare(result.row):
            continue
        if count := reference.wrong_elements():
            result.wrong[peer.name] = count
        else:
            rounds[peer.name] = peer.round_ns
    return rounds


if __name__ == "__main__":
    # Leave by an exception, so that the workers and the operand files are cleaned up.
    for ending in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda number, _frame: sys.exit(128 + number))
    try:
        main()
    except (OSError, RuntimeError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
