"""Times skudo beside its peers on the CPU, and prints a Markdown table.

The sides take turns, and each keeps its best round, because one round can be several times too slow.
A ratio is the fastest peer's time over skudo's, so above 1 skudo is faster.
"""

import argparse
import json
import math
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from peers import HERE, Peer, start_peers
from reference import Reference
from report import Result, markdown
from rows import Row, read_table

# After this many rounds, a peer this many times slower than the fastest one is timed no more.
ROUNDS_FOR_ALL = 2
HOPELESS_RATIO = 4


def main() -> None:
    options = parse_options()
    table = [(family, row) for family, row in read_table(options.rows) if options.only in f"{family} {row}"]
    if not table:
        raise ValueError(f"no row of {options.rows} contains {options.only!r}")

    with tempfile.TemporaryDirectory() as folder, start_peers(Path(folder)) as peers:
        results = []
        for number, (family, row) in enumerate(table, start=1):
            print(f"[{number}/{len(table)}] {family} {row}", file=sys.stderr)
            ready = prepare(row, peers, Path(folder))
            results.append(measure(family, row, ready, options.skudo, options.rounds))
    print(markdown(results, {peer.name: peer.version for peer in peers}, options.all_peers))


def parse_options() -> argparse.Namespace:
    release_build = HERE.parents[1] / "target" / "release" / "skudo"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=Path, default=HERE / "rows.txt", metavar="FILE", help="the table to run"
    )
    parser.add_argument("--only", default="", metavar="TEXT", help="run only the rows that contain TEXT")
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="rounds for each side (default 3)")
    parser.add_argument("--all-peers", action="store_true", help="print a column for every peer")
    parser.add_argument("--skudo", type=Path, default=release_build, metavar="PATH", help="the skudo command")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not options.skudo.is_file():
        parser.error(f"{options.skudo} does not exist: make a release build of the command, or pass --skudo")
    return options


def prepare(row: Row, peers: list[Peer], folder: Path) -> list[Peer]:
    """The peers that support the row, each with its result checked."""
    reference = Reference(row, folder)
    ready = []
    for peer in peers:
        if peer.prepare(row):
            reference.check(peer.name)
            ready.append(peer)
    return ready


def measure(family: str, row: Row, peers: list[Peer], skudo: Path, rounds: int) -> Result:
    result = Result(family, row)
    best = result.peer_ns
    for finished in range(rounds):
        if finished >= ROUNDS_FOR_ALL:
            peers = [peer for peer in peers if best[peer.name] <= HOPELESS_RATIO * best[result.fastest_peer]]
        result.skudo_ns = min(result.skudo_ns, skudo_round_ns(skudo, row))
        for peer in peers:
            best[peer.name] = min(best.get(peer.name, math.inf), peer.round_ns())
    return result


def skudo_round_ns(skudo: Path, row: Row) -> float:
    command = [str(skudo.absolute()), "bench", row.op, row.a.text, row.b.text, "--json"]
    return float(json.loads(subprocess.check_output(command))["ns"])


if __name__ == "__main__":
    # Leave by an exception, so that the workers and the operand files are cleaned up.
    for ending in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda number, _frame: sys.exit(128 + number))
    try:
        main()
    except (OSError, RuntimeError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
