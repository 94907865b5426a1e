"""The command line of compare.py."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from functions import OTHERS, UFUNCS
from peers import PEERS
from programs import HERE, ROOT
from random_rows import random_table
from rows import Row, Table, read_table

TABLES = ["main", "random", "training", "reductions", "maths", "products", "functions"]


def parse_options(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument_group("rows").add_argument
    add("--tables", nargs="+", choices=TABLES, default=TABLES[:-1], help="(default all but functions)")
    add("--rows", type=Path, metavar="FILE", help="run this table instead")
    add("--seed", type=int, default=0, help="draws the random table (default 0)")
    add("--only", default="", metavar="TEXT", help="run only the rows that contain TEXT")
    add("--list", action="store_true", help="print the rows, and time nothing")

    add = parser.add_argument_group("sides").add_argument
    add("--rounds", type=int, default=3, metavar="N", help="rounds for each side (default 3)")
    add(
        "--peers",
        nargs="*",
        choices=PEERS,
        default=list(PEERS),
        metavar="NAME",
        help=f"of {', '.join(PEERS)}",
    )
    add("--alone", action="store_true", help="time neither the peers nor the limit")
    add("--before", type=Path, metavar="PATH", help="another skudo command, which takes turns as a peer")
    add("--avx2", action="store_true", help="cap to AVX2 every side that allows it")
    add("--one-thread", action="store_true", help="give every side one thread")

    add = parser.add_argument_group("output").add_argument
    add("--all-peers", action="store_true", help="print a column for every peer")
    add("--chart", type=Path, metavar="FILE", help="also draw the ratios, as SVG")

    add = parser.add_argument_group("programs").add_argument
    add(
        "--skudo",
        type=Path,
        default=ROOT / "target" / "release" / "skudo",
        metavar="PATH",
        help="the command",
    )
    add(
        "--benches",
        type=Path,
        metavar="FOLDER",
        help="holds `limit` and `training`, instead of building them",
    )
    add("--rust-worker", type=Path, metavar="PATH", help="the Rust peers' worker, instead of building it")

    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not options.list and not options.skudo.is_file():
        parser.error(f"{options.skudo} does not exist: make a release build of the command, or pass --skudo")
    if options.chart and (options.alone or not options.peers or not find_spec("matplotlib")):
        parser.error("--chart needs peers, and matplotlib")
    return options


def chosen_tables(options: argparse.Namespace) -> dict[str, Table]:
    """By their headings."""
    main = read_table(HERE / "rows.txt")
    known = {
        "main": ("Main rows", main),
        "random": (f"Random rows, seed {options.seed}", random_table(main, options.seed)),
        "training": ("Training", read_table(HERE / "rows-training.txt")),
        "reductions": ("Reductions and row ops", read_table(HERE / "rows-reductions.txt")),
        "maths": ("Maths", read_table(HERE / "rows-maths.txt")),
        "products": ("8-bit products", read_table(HERE / "rows-products.txt")),
        "functions": ("Every function", _every_function()),
    }
    tables = (
        [(options.rows.name, read_table(options.rows))]
        if options.rows
        else [known[name] for name in options.tables]
    )
    chosen = {
        heading: rows
        for heading, table in tables
        if (rows := [(family, row) for family, row in table if options.only in f"{family} {row}"])
    }
    if not chosen:
        raise ValueError(f"no row contains {options.only!r}")
    return chosen


def _every_function() -> Table:
    sizes = {"f16": 1 << 20, "bf16": 1 << 20, "f32": 1 << 20, "f64": 1 << 18}
    return [
        (family, Row.parse(f"{op} {dtype}:{size}{suffix}"))
        for op in UFUNCS | OTHERS
        for dtype, size in sizes.items()
        for family, suffix in [("ordinary", ""), ("masked", ":M")]
    ]
