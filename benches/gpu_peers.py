#!/usr/bin/env python3
"""Times skudo on a CUDA or HIP GPU, beside a device-to-device copy and PyTorch, eager and compiled."""

import argparse
import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

sys.path.append(str(Path(__file__).parent / "peers"))
from torch_forms import BATCHES, IDIOMS, SILU_GATE, Call, bias_gradient, compiled

# Several times the size of any GPU's cache, but for the last two.
ROWS = [
    "add f32:67108864 f32:67108864",
    "add f16:134217728 f16:134217728",
    "mul bf16:134217728 0.125",
    "gt f32:67108864 f32:67108864",
    "add f32:65536x768 f32:768",
    "add bf16:131072x768 bf16:768",
    "mul f16:131072x768 f16:131072x1",
    "add f32:1024x64x28x28 f32:1x64x1x1",
    "sub f32:16777216x3 f32:3",
    "add f32:8192x8192 f32:8192x8192:T",
    "mul f16:4096x512x64 f16:4096x64x512:T",
    "pow f32:67108864 f32:67108864",
    "maximum(a*b+c,0) f32:65536x768 f32:768 f32:768",
    "(a-b)*(a-b)/c bf16:134217728 bf16:134217728 bf16:134217728",
    f"{SILU_GATE} bf16:32768x4096 bf16:32768x4096",
    "bias_gradient f32:65536x1024",
    "adam f32:768x768*48 f32:3072x768*24 f32:768*108 f32:3072*12",
    "batch_add f32:64*64 f32:257*64 f32:1000*64 f32:4096*64",
    "add f32:64 f32:64",
]
# What `torch.compile` is given.
EXPRESSIONS: dict[str, Callable[..., Any]] = {
    "maximum(a*b+c,0)": lambda a, b, c: (a * b + c).clamp_min(0),
    "(a-b)*(a-b)/c": lambda a, b, c: (a - b) * (a - b) / c,
    SILU_GATE: lambda a, b: (a.float() * a.float().sigmoid() * b.float()).bfloat16(),
}
DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}


def operand(spec: str) -> Any:
    if ":" not in spec:
        return float(spec)
    dtype, shape, *transposed = spec.split(":")
    tensor = torch.empty([int(extent) for extent in shape.split("x")], dtype=DTYPES[dtype], device="cuda")
    return tensor.uniform_(0.25, 4).mT if transposed else tensor.uniform_(0.25, 4)


def peer_calls(what: str, specs: list[str]) -> dict[str, Call]:
    """By PyTorch's mode."""
    if what in BATCHES:
        members = [
            spec for spec, _, count in (text.partition("*") for text in specs) for _ in range(int(count))
        ]
        lists = [list(map(operand, members)) for _ in range(4 if what == "adam" else 2)]
        return {mode: form(*lists) for mode, form in BATCHES[what].items()}
    operands = list(map(operand, specs))
    if what == "bias_gradient":
        return {"eager": bias_gradient(operands[0], torch.empty_like(operands[0][0]))}
    if what in EXPRESSIONS:
        eager = partial(IDIOMS[what], torch.empty_like(operands[0]), *operands)
        return {"eager": eager, "compile": compiled(EXPRESSIONS[what], *operands)}
    call = partial(getattr(torch, what), *operands)
    return {"eager": partial(call, out=call().contiguous())}


def nanoseconds(call: Call, calls: int = 50) -> float:
    def batch() -> float:
        torch.cuda.synchronize()
        start = time.perf_counter_ns()
        for _ in range(calls):
            call()
        torch.cuda.synchronize()
        return (time.perf_counter_ns() - start) / calls

    batch()
    return statistics.median(batch() for _ in range(7))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skudo", help="the path of the command")
    parser.add_argument("training", help="the path of the bench target of that name")
    parser.add_argument("device", choices=["cuda", "hip"])
    options = parser.parse_args()

    source = operand("f32:134217728")
    copy_speed = 2 * source.nbytes / nanoseconds(partial(torch.empty_like(source).copy_, source))
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}: a copy moves {copy_speed:.0f} GB/s\n"
    )
    print("| Workload | skudo µs | Of a copy | Eager µs | Fastest mode | Its µs | Ratio |")
    print("|---|--:|--:|--:|---|--:|--:|")
    ratios = []
    for row in ROWS:
        what, *specs = row.split()
        is_training = what in (*BATCHES, "bias_gradient")
        program = [options.training] if is_training else [options.skudo, "bench", "--json"]
        ours = json.loads(subprocess.check_output([*program, what, *specs, "--device", options.device]))
        theirs = {mode: nanoseconds(call) for mode, call in peer_calls(what, specs).items()}
        fastest = min(theirs, key=theirs.__getitem__)
        ratios.append(theirs[fastest] / ours["ns"])
        cells = f"{ours['ns'] / 1e3:.1f} | {ours['gb_per_s'] / copy_speed:.0%} | {theirs['eager'] / 1e3:.1f}"
        print(
            f"| `{row}` | {cells} | {fastest} | {theirs[fastest] / 1e3:.1f} | {ratios[-1]:.2f}x |", flush=True
        )
    print(f"\nGeometric mean: {math.prod(ratios) ** (1 / len(ratios)):.2f}x")


if __name__ == "__main__":
    main()
