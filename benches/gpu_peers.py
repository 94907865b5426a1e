#!/usr/bin/env python3
"""Times skudo on a CUDA or HIP GPU, beside a device-to-device copy and PyTorch's eager kernels."""

import argparse
import json
import math
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

# Several times the size of any GPU's cache, but for the last.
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
    "add f32:64 f32:64",
]
DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}


def operand(spec: str) -> Any:
    if ":" not in spec:
        return float(spec)
    dtype, shape, *transposed = spec.split(":")
    tensor = torch.empty([int(extent) for extent in shape.split("x")], dtype=DTYPES[dtype], device="cuda")
    return tensor.uniform_(0.25, 4).mT if transposed else tensor.uniform_(0.25, 4)


def nanoseconds(call: Callable[[], object], calls: int = 50) -> float:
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
    parser.add_argument("device", choices=["cuda", "hip"])
    options = parser.parse_args()

    source = operand("f32:134217728")
    copy_speed = 2 * source.nbytes / nanoseconds(partial(torch.empty_like(source).copy_, source))
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}: a copy moves {copy_speed:.0f} GB/s\n"
    )
    print("| Workload | skudo µs | Of a copy | PyTorch µs | Ratio |\n|---|--:|--:|--:|--:|")
    ratios = []
    for row in ROWS:
        op, *specs = row.split()
        command = [options.skudo, "bench", op, *specs, "--device", options.device, "--json"]
        ours = json.loads(subprocess.check_output(command))
        call = partial(getattr(torch, op), *map(operand, specs))
        theirs = nanoseconds(partial(call, out=call().contiguous()))
        ratios.append(theirs / ours["ns"])
        cells = f"{ours['ns'] / 1e3:.1f} | {ours['gb_per_s'] / copy_speed:.0%} | {theirs / 1e3:.1f}"
        print(f"| `{row}` | {cells} | {ratios[-1]:.2f}x |", flush=True)
    print(f"\nGeometric mean: {math.prod(ratios) ** (1 / len(ratios)):.2f}x")


if __name__ == "__main__":
    main()
