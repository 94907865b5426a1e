"""Times skudo on a GPU, beside a device-to-device copy and PyTorch, eager and compiled."""

import importlib.util
import json
import re
import statistics
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch_peer import TorchPeer

# In the words of `skudo bench`, or of benches/training.rs. Each moves several times the size of any GPU's cache,
# but for the products of two matrices and the last two.
ROWS = [
    "add f32:67108864 f32:67108864",
    "add f16:134217728 f16:134217728",
    "add u8:268435456 u8:268435456",
    "mul bf16:134217728 0.125",
    "gt f32:67108864 f32:67108864",
    "bf16 f32:134217728",
    "f32 bf16:134217728",
    "add f32:65536x768 f32:768",
    "add bf16:131072x768 bf16:768",
    "mul f16:131072x768 f16:131072x1",
    "add f32:1024x64x28x28 f32:1x64x1x1",
    "sub f32:16777216x3 f32:3",
    "add f32:8192x8192 f32:8192x8192:T",
    "mul f16:4096x512x64 f16:4096x64x512:T",
    "exp f32:134217728",
    "pow f32:67108864 f32:67108864",
    "tanh bf16:134217728",
    "sigmoid bf16:134217728",
    "maximum(a*b+c,0) f32:65536x768 f32:768 f32:768",
    "(a-b)*(a-b)/c bf16:134217728 bf16:134217728 bf16:134217728",
    "bf16(f32(a)*sigmoid(f32(a))*f32(b)) bf16:32768x4096 bf16:32768x4096",
    "mul_grad f32:67108864 f32:67108864 f32:67108864",
    "mul_grad bf16:134217728 bf16:134217728 bf16:134217728",
    "tanh_grad bf16:134217728 bf16:134217728",
    "mul_grad bf16:32768x4096 bf16:4096 bf16:32768x4096",
    "mul_grad f32:16384x4096 f32:16384x1 f32:16384x4096",
    "bias_gradient f32:65536x1024",
    "gelu bf16:134217728",
    "sin f32:134217728",
    "f8e4m3 bf16:134217728",
    "sum f32:134217728",
    "sum(a,0) f32:65536x2048",
    "sum(a,-1) bf16:16777216x8",
    "amax(a,-1) bf16:32768x4096",
    "argmax(a,-1) f32:2048x49152",
    "softmax f32:32768x4096",
    "softmax bf16:32768x4096",
    "log_softmax f32:2048x50257",
    "rms_norm bf16:32768x4096 bf16:4096",
    "layer_norm f32:131072x768 f32:768 f32:768",
    "sum(a*b,-1) f32:32768x4096 f32:4096",
    "sum(f32(a)*b,-1) bf16:65536x4096 f32:4096",
    "matmul i32:4096x4096 i32:4096x4096",
    "matmul i32:16384x8192 i32:8192x1",
    "matmul i32:1x8192 i32:8192x16384",
    "adam f32:768x768*48 f32:3072x768*24 f32:768*108 f32:3072*12",
    "batch_add f32:64*64 f32:257*64 f32:1000*64 f32:4096*64",
    "add f32:64 f32:64",
]
TRAINING = ("adam", "batch_add", "bias_gradient")


def shrunk(row: str, longest: int) -> str:
    """The row with no extent or count over `longest`."""
    what, _, specs = row.partition(" ")
    return f"{what} " + re.sub(r"(?<=[:x*])\d+", lambda extent: str(min(int(extent[0]), longest)), specs)


def time_skudo(row: str, folder: Path, backend: str) -> dict[str, float]:
    what, *specs = row.split()
    program: list[str | Path] = (
        [folder / "training"] if what in TRAINING else [folder / "skudo", "bench", "--json"]
    )
    report: dict[str, float] = json.loads(
        subprocess.check_output([*program, what, *specs, "--device", backend])
    )
    return report


def print_table(rows: list[str], folder: Path, backend: str, peer_device: str | None) -> bool:
    """Whether every row could be timed."""
    peer: TorchPeer | None = None
    if peer_device and importlib.util.find_spec("torch"):
        import torch_peer

        peer = torch_peer.TorchPeer(peer_device)
        print(f"{peer.title}: a copy moves {peer.copy_gb_per_s:.0f} GB/s\n")
    print("| Workload | skudo µs | GB/s | Of a copy | Eager µs | Fastest mode | Its µs | Ratio |")
    print("|---|--:|--:|--:|--:|---|--:|--:|")
    ratios, failures = [], 0
    for row in rows:
        cells = [f"`{row}`"]
        try:
            ours = time_skudo(row, folder, backend)
            cells += [f"{ours['ns'] / 1e3:,.1f}", f"{ours['gb_per_s']:,.0f}"]
            if peer:
                cells.append(f"{ours['gb_per_s'] / peer.copy_gb_per_s:.0%}")
            if peer and (theirs := peer.times(row)):
                fastest = min(theirs, key=theirs.__getitem__)
                ratios.append(theirs[fastest] / ours["ns"])
                cells += [f"{theirs['eager'] / 1e3:,.1f}", fastest, f"{theirs[fastest] / 1e3:,.1f}"]
                cells.append(f"{ratios[-1]:.2f}x")
        except Exception as error:  # noqa: BLE001 - one bad row must not lose the others
            cells.append(f"FAILED: {type(error).__name__}: {' '.join(str(error).split())[:200]}")
            failures += 1
        print(f"| {' | '.join(cells)} |", flush=True)
    if ratios:
        print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}x over {len(ratios)} rows")
    return bool(rows) and not failures
