#!/usr/bin/env python3
"""Assembles every CUDA kernel with NVIDIA's ptxas, and checks the machine code. It needs no GPU.

    scripts/assemble_cuda.py [ARCH ...]

ptxas and nvdisasm must be on the path: `scripts/nvidia-tools` installs them and prints their folder.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ARCHS = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"]
KERNELS_A_MODULE = 65  # the tools are slow to start
ENTRY = ".visible .entry"

# The GPU has no integer divider, so any division shows as a reciprocal, a conversion to float or a call.
DIVISION = re.compile(r"\b(MUFU\.RCP|I2F|CALL)")
OPS_THAT_DIVIDE = re.compile(r"skudo_(div|floor_divide|mod|remainder|pow|atan2|hypot)_")
LOCAL_MEMORY = re.compile(r"\b(LDL|STL)\b")


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout + done.stderr


def faults(name: str, code: str) -> Iterator[str]:
    is_comparison = re.match(r"skudo_(eq|ne|gt|ge|lt|le)_", name)
    if not name.endswith("_strided"):
        if len(re.findall(r"\bLDG\.E\.128", code)) < 2:
            yield "an operand has no 128-bit load"
        # A comparison's chunk of results is narrower than its operands'.
        if not is_comparison and "STG.E.128" not in code:
            yield "no 128-bit store"
    if LOCAL_MEMORY.search(code):
        yield "uses local memory"
    # The loop shapes are the same for every op, so those that do not divide show their index arithmetic.
    if not OPS_THAT_DIVIDE.match(name) and DIVISION.search(code):
        yield "divides"


def check(arch: str, sources: list[Path]) -> tuple[list[str], int]:
    """What is wrong with these kernels, and the most registers that one takes."""
    texts = [source.read_text().partition(ENTRY) for source in sources]
    module, cubin = (sources[0].with_suffix(f".{arch}.{kind}") for kind in ("module", "cubin"))
    module.write_text(texts[0][0] + "".join(ENTRY + entry for _, _, entry in texts))
    report = run("ptxas", "--verbose", "--warning-as-error", f"--gpu-name={arch}", "-o", cubin, module)

    _, *parts = re.split(r"^\.text\.(\w+):$", run("nvdisasm", "--print-code", cubin), flags=re.MULTILINE)
    kernels = dict(zip(parts[::2], parts[1::2], strict=True))
    found = [f"{name}: {fault}" for name, code in kernels.items() for fault in faults(name, code)]
    found += [f"{source.stem}: not assembled" for source in sources if source.stem not in kernels]
    stacks = re.findall(r"properties for (\w+)\s+(\d+) bytes stack frame, (\d+) bytes spill", report)
    found += [
        f"{name}: spills or has a stack" for name, stack, spill in stacks if (stack, spill) != ("0", "0")
    ]
    return found, max(map(int, re.findall(r"Used (\d+) registers", report)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("archs", nargs="*", default=ARCHS, metavar="ARCH")
    archs, failed = parser.parse_args().archs, False
    os.chdir(Path(__file__).parent.parent)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        run("cargo", "run", "--package", "skudo-kernels-cuda", "--example", "write_ptx", folder)
        sources = sorted(Path(folder).glob("*.ptx"))
        groups = [sources[at : at + KERNELS_A_MODULE] for at in range(0, len(sources), KERNELS_A_MODULE)]
        for arch in archs:
            results = list(pool.map(partial(check, arch), groups))
            found = [fault for faults_in_group, _ in results for fault in faults_in_group]
            registers = max(most for _, most in results)
            summary = f"{arch}: {len(sources)} kernels, {len(found)} faults, at most {registers} registers"
            print(*found, summary, sep="\n", flush=True)
            failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
