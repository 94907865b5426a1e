"""Finds the path that a thread takes through a kernel's machine code on aligned, ordinary data, and measures it.

That is the path with the most 128-bit accesses, then with a store, and then with the fewest instructions, so that it skips
formulas' rare branches. A reduction can also skip its terms. So there the path has the least work for unusual layouts, and
then the most instructions, which gives an upper bound. It goes twice round a loop that loads, as a
thread does at least on a full block of terms, and once round any other.
"""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from graphlib import TopologicalSorter

WIDE_BYTES = 16


@dataclass
class Syntax:
    """A vendor's assembly, as regular expressions."""

    line: str  # its groups are a label and an instruction
    jump: str  # its group is the target
    never_falls_through: str
    end: str
    wide_load: str
    wide_store: str
    store: str
    general: (
        str  # what only unusual layouts need, if it can be skipped: narrow accesses, and dividing an index
    )
    issued: str  # the instructions that compete for issue slots
    registers_a_unit: int  # for all the threads of a multiprocessor or compute unit
    still_loading: Callable[[list[str], str], list[str]]  # the loads that an instruction does not wait for


@dataclass
class Figures:
    instructions: int
    loaded: int  # bytes, in 128-bit accesses
    stored: int
    loading: int  # the most bytes that are being loaded at once


def measure(syntax: Syntax, code: str, reduces: bool) -> Figures:
    figures, loads = Figures(0, 0, 0, 0), list[str]()
    for instruction, trips in hot_path(syntax, code, reduces):
        loads = syntax.still_loading(loads, instruction)
        if re.search(syntax.wide_load, instruction):
            loads.append(instruction)
            figures.loaded += WIDE_BYTES * trips
            figures.loading = max(figures.loading, WIDE_BYTES * len(loads))
        figures.stored += WIDE_BYTES * trips * bool(re.search(syntax.wide_store, instruction))
        figures.instructions += trips * bool(re.match(syntax.issued, instruction))
    return figures


def hot_path(syntax: Syntax, code: str, reduces: bool) -> Iterator[tuple[str, int]]:
    """Each instruction, and how often it runs."""
    blocks, edges = control_flow(syntax, code)
    loading = {block for block, own in enumerate(blocks) if re.search(syntax.wide_load, "\n".join(own))}
    loops = [body for body in open_loops(edges) if body & loading]
    repeated = {block for body in loops if not any(inner < body for inner in loops) for block in body}
    # The best path from each block to the end, with a store and without: its score, and its blocks.
    best: dict[int, dict[bool, tuple[list[int], list[int]]]] = {}
    for block in TopologicalSorter(edges).static_order():
        text, length = "\n".join(blocks[block]), len(blocks[block])
        wide = len(re.findall(f"{syntax.wide_load}|{syntax.wide_store}", text))
        own = [wide, wide - len(re.findall(syntax.general, text)), length] if reduces else [wide, 0, -length]
        stores, paths = bool(re.search(syntax.store, text)), best.setdefault(block, {})
        rests = [rest for later in edges[block] for rest in best[later].items()]
        rests += [(False, ([0, 0, 0], []))] if re.search(syntax.end, text) else []
        for stores_later, (score, rest) in rests:
            path = (list(map(operator.add, own, score)), [block, *rest])
            paths[stores or stores_later] = max(path, paths.get(stores or stores_later, path))
    return (
        (instruction, 1 + (block in repeated)) for block in best[0][True][1] for instruction in blocks[block]
    )


def control_flow(syntax: Syntax, code: str) -> tuple[list[list[str]], dict[int, set[int]]]:
    """The basic blocks, and those that each can go on to."""
    blocks: list[list[str]] = [[]]
    labels = {}
    for label, instruction in re.findall(syntax.line, code, flags=re.MULTILINE):
        if label:
            labels[label] = len(blocks)
        else:
            blocks[-1].append(instruction)
        if label or re.search(f"{syntax.jump}|{syntax.end}", instruction):
            blocks.append([])
    edges = {}
    for index, block in enumerate(blocks):
        last = "".join(block[-1:])
        edges[index] = {labels[target] for target in re.findall(syntax.jump, last)}
        if index + 1 < len(blocks) and not re.match(syntax.never_falls_through, last):
            edges[index].add(index + 1)
    return blocks, edges


def open_loops(edges: dict[int, set[int]]) -> list[set[int]]:
    """Leads each back edge out of its loop instead, and gives the blocks of each loop."""
    loops: dict[int, set[int]] = {}
    whole = {block: set(later) for block, later in edges.items()}
    back_edges = cut_back_edges(edges)
    for latch, header in back_edges:
        body, found = loops.setdefault(header, {header}), {latch}
        while found := found - body:
            body |= found
            found = {block for block in edges if whole[block] & found}
    for latch, header in back_edges:
        edges[latch] |= {later for block in loops[header] for later in edges[block]} - loops[header]
    cut_back_edges(edges)
    return list(loops.values())


def cut_back_edges(edges: dict[int, set[int]]) -> list[tuple[int, int]]:
    """Gives those that it has removed. It also drops the blocks that the first cannot reach."""
    back_edges, seen, stack = [], {0}, [(0, iter(sorted(edges[0])))]
    while stack:
        block, rest = stack[-1]
        if (later := next(rest, None)) is None:
            stack.pop()
        elif later not in seen:
            seen.add(later)
            stack.append((later, iter(sorted(edges[later]))))
        elif any(later == earlier for earlier, _ in stack):
            back_edges.append((block, later))
            edges[block].remove(later)
    for block in edges.keys() - seen:
        del edges[block]
    return back_edges


def loads_unread(loads: list[str], instruction: str) -> list[str]:
    """An NVIDIA instruction waits for the loads of the registers that it names, and for all older ones."""
    named = {int(register) for register in re.findall(r"\bR(\d+)", instruction)}
    firsts = [int(re.findall(r"\bR(\d+)", load)[0]) for load in loads]
    read = [place for place, first in enumerate(firsts) if named & set(range(first, first + 4))]
    return loads[max(read, default=-1) + 1 :]


def loads_not_counted(loads: list[str], instruction: str) -> list[str]:
    """An AMD wave waits until at most so many loads are left."""
    left = re.search(r"vmcnt\((\d+)\)", instruction)
    return loads[max(len(loads) - int(left[1]), 0) :] if left else loads


SASS = Syntax(
    line=r"^(\.L_x_\d+):|^\s+/\*\w+\*/\s+(.*?) ?;",
    jump=r"BRA.*`\((\.L_x_\d+)\)",
    never_falls_through=r"BRA `|EXIT|RET",
    end=r"EXIT",
    wide_load=r"LDG\.E\.128",
    wide_store=r"STG\.E\.128",
    store=r"STG",
    general=r"LDG|STG|IMAD\.HI",
    issued=r".",
    registers_a_unit=1 << 16,
    still_loading=loads_unread,
)
# Scalar instructions issue beside vector ones.
GCN = Syntax(
    line=r"^\w+ <(L\d+)>:|^\t(.*?)\s*//",
    jump=r"s_c?branch\w* (L\d+)",
    never_falls_through=r"s_branch|s_endpgm",
    end=r"s_endpgm",
    wide_load=r"(?:global|flat)_load_(?:dwordx4|b128)",
    wide_store=r"(?:global|flat)_store_(?:dwordx4|b128)",
    store=r"(?:global|flat)_store",
    general=r"(?:global|flat)_(?:load|store)|v_mul_hi",
    issued=r"v_",
    registers_a_unit=1 << 17,
    still_loading=loads_not_counted,
)
