"""Times the Python package beside NumPy, numexpr and torch.compile, and beside the `skudo` command that is named."""

import json
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any

import numexpr
import numpy as np
import torch

import skudo

# For skudo and PyTorch, and for numexpr.
FUSED: dict[str, Callable[..., Any]] = {
    "a*b + c": lambda _, a, b, c: a * b + c,
    "(a - b)*(a - b)/c": lambda _, a, b, c: (a - b) * (a - b) / c,
    "a/(1 + exp(-a))*b": lambda ops, a, b, _: a / (1 + ops.exp(-a)) * b,
    "where(a > b, tanh(a), c)": lambda ops, a, b, c: ops.where(a > b, ops.tanh(a), c),
}


def microseconds(statements: list[str], size: int, **names: Any) -> list[float]:
    """The best of three rounds in turn. Each statement runs on two sets of arrays `a`, `b`, `c` and `out`."""
    sets = [np.random.default_rng(seed).random((4, size), np.float32) + 1 for seed in (0, 1)]
    names |= {"np": np, "skudo": skudo, "numexpr": numexpr}
    timers = []
    for statement in statements:
        wrap = torch.from_numpy if statement.startswith("compiled") else np.copy
        own = names | {"sets": [tuple(map(wrap, arrays)) for arrays in sets]}
        timers.append(timeit.Timer(f"for a, b, c, out in sets: {statement}", globals=own))
    calls = max(2, 10_000_000 // (size + 2000))
    rounds = [[statistics.median(timer.repeat(7, calls)) for timer in timers] for _ in range(3)]
    return [min(times) / calls / 2 * 1e6 for times in zip(*rounds, strict=True)]


def single_ops(command: str) -> None:
    print("| Call | Elements | µs | NumPy µs | Rust µs |\n|---|--:|--:|--:|--:|")
    for op, operands in ("add", "a, b"), ("exp", "a"):
        for size in 64, 1 << 20, 1 << 24:
            ours, theirs = microseconds(
                [f"{module}.{op}({operands}, out=out)" for module in ("skudo", "np")], size
            )
            bench = [
                command,
                "bench",
                op,
                *[f"f32:{size}"] * len(operands.split()),
                "--json",
                "--device",
                "cpu",
            ]
            rust = min(json.loads(subprocess.check_output(bench))["ns"] for _ in range(3)) / 1e3
            print(f"| `{op}` | {size:,} | {ours:,.2f} | {theirs:,.2f} | {rust:,.2f} |")


def fused(text: str, formula: Callable[..., Any]) -> None:
    function, ones = skudo.fuse(lambda a, b, c: formula(skudo, a, b, c)), np.ones(64, np.float32)
    start = time.perf_counter()
    function(ones, ones, ones)
    first = time.perf_counter() - start
    for size in 4096, 1 << 20:
        torch.compiler.reset()
        compiled = torch.compile(lambda a, b, c: formula(torch, a, b, c), dynamic=False)
        statements = ["function(a, b, c)", f"numexpr.evaluate({text!r})", "compiled(a, b, c)"]
        ours, *theirs = microseconds(statements, size, function=function, compiled=compiled)
        ratios = " | ".join(f"{own / ours:.1f}x" for own in theirs)
        print(f"| `{text}` | {size:,} | {ours:,.1f} | {ratios} | {first * 1e3:.1f} |")


single_ops(sys.argv[1])
print(
    "\n| Fused | Elements | µs | Against numexpr | Against torch.compile | First call ms |\n|---|--:|--:|--:|--:|--:|"
)
for text, formula in FUSED.items():
    fused(text, formula)
