"""Checks and times one backend on this machine's GPU, and prints a report.

Steps, each of a few minutes at most:

  check   every SKU against the reference
  speed   the speed table, beside a device copy and PyTorch if that is installed
  host    the host's time in a run; for wgpu, skudo beside a hand-written shader
  tests   regions, batches, gradients, casts, matmul, streams, graphs and threads
  shapes  every SKU in every loop shape
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import speed_table

STEPS = ("check", "speed", "host", "tests", "shapes")
# Under `--stand-in`, no extent of the speed table is longer than this.
STAND_IN_EXTENT = 16

Command = Sequence[str | Path]


@dataclass
class Bundle:
    folder: Path
    backend: str
    stand_in: bool
    only: str
    alone: bool

    def skudo(self, *words: str) -> Command:
        return [self.folder / "skudo", *words, "--device", self.backend]

    def device(self) -> str:
        """The first device's description. Exits if that is absent, or is no GPU."""
        devices = json.loads(subprocess.check_output([self.folder / "skudo", "devices", "--json"]))
        first = next(device for device in devices if device["device"].startswith(self.backend))
        if not first["available"]:
            sys.exit(f"there is no {self.backend} device: {first['reason']}")
        description = str(first["description"])
        if not self.stand_in and any(word in description.lower() for word in ("software", "simulated")):
            sys.exit(f"{description} is not a GPU; pass --stand-in to run on it anyway")
        return description

    def check(self) -> bool:
        skus = json.loads(subprocess.check_output(self.skudo("list", "--json")))
        dtypes = dict.fromkeys(sku["dtype"] for sku in skus)
        return run_all(self.skudo("check", "--dtype", dtype, "--samples", "20000") for dtype in dtypes)

    def speed(self) -> bool:
        rows = [row for row in speed_table.ROWS if self.only in row]
        if self.stand_in:
            rows = [speed_table.shrunk(row, STAND_IN_EXTENT) for row in rows]
        peer_device = None if self.alone else "cpu" if self.stand_in else "cuda"
        return speed_table.print_table(rows, self.folder, self.backend, peer_device)

    def host(self) -> bool:
        bench = {"cuda": "cuda_launch", "wgpu": "wgpu"}.get(self.backend)
        return run_all([[self.folder / bench] if bench else self.skudo("bench", "add", "f32:64", "f32:64")])

    def tests(self) -> bool:
        own = {
            "cuda": ["gpu_streams", "cuda_host"],
            "hip": ["gpu_streams"],
            "wgpu": ["wgpu_host", "wgpu_faults"],
        }
        shared = [
            "regions",
            "random_regions",
            "integer_comparisons",
            "batches",
            "phase_3",
            "phase_8",
            "phase_11",
            "phase_12",
            "same_bits",
            "threads",
            "gpu_shapes",
        ]
        # A process for each suite, since one's graph capture would refuse another's calls.
        return run_all(
            [self.folder / "gpu_suites", "--quiet", f"suite_{name}"] for name in shared + own[self.backend]
        )

    def shapes(self) -> bool:
        suites = self.folder / "gpu_suites"
        listed = subprocess.check_output([suites, "--list", "--ignored", "suite_gpu_shapes"], text=True)
        names = [line.removesuffix(": test") for line in listed.splitlines() if line.endswith(": test")]
        return run_all([suites, "--quiet", "--ignored", "--exact", name] for name in names)


def run_all(commands: Iterable[Command]) -> bool:
    """Runs them side by side, since most of their time goes to the driver's compiler."""

    def run(command: Command) -> bool:
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )
        passed = done.returncode == 0 and "ok. 0 passed" not in done.stdout
        title = " ".join([Path(command[0]).name, *map(str, command[1:])])
        print(f"{'ok' if passed else 'FAILED'}: {title}\n{done.stdout.strip()}\n", flush=True)
        return passed

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(run, commands))
    return bool(outcomes) and all(outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("backend", choices=["cuda", "hip", "wgpu"])
    parser.add_argument("steps", nargs="*", metavar="STEP", help="by default, all of them in order")
    parser.add_argument("--only", default="", metavar="TEXT", help="time only the rows that hold this")
    parser.add_argument("--alone", action="store_true", help="time only skudo")
    parser.add_argument(
        "--stand-in", action="store_true", help="accept a simulated or software GPU, and time tiny rows"
    )
    options = parser.parse_intermixed_args()
    if unknown := set(options.steps) - set(STEPS):
        parser.error(f"no such step: {', '.join(sorted(unknown))}")

    # The tests then fail if this backend has no device, and leave the others out.
    os.environ["SKUDO_TEST_BACKEND"] = options.backend
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(sys.argv[0]) as archive:
        with tarfile.open(fileobj=archive.open("programs.tar.xz"), mode="r|xz") as programs:
            programs.extractall(folder, filter="data")
        bundle = Bundle(Path(folder), options.backend, options.stand_in, options.only, options.alone)
        print(f"# {options.backend}: {bundle.device()}", flush=True)
        verdicts = []
        for step in options.steps or STEPS:
            print(f"\n## {step}\n", flush=True)
            start = time.monotonic()
            verdict = "passed" if getattr(bundle, step)() else "FAILED"
            verdicts.append(f"{step} {verdict} in {time.monotonic() - start:.0f} s")
    print("", *verdicts, sep="\n")
    sys.exit(any("FAILED" in verdict for verdict in verdicts))
