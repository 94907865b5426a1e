#!/usr/bin/env python3
"""Compiles every GPU kernel with its vendor's compiler, and checks the machine code. It needs no GPU.

For sm_90 and gfx942 it also holds each kernel to the budgets in budgets.py, and prints the worst of each family.

cuda needs ptxas and nvdisasm on the path: `scripts/nvidia-tools` installs them and prints their folder.
hip needs clang, lld and LLVM's binary tools, 19 or later: Debian's are in /usr/lib/llvm-19/bin.
"""

import argparse
import os
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import budgets
from hot_path import GCN, SASS, Syntax

KERNELS_A_MODULE = 35  # the tools are slow to start
# Other ops may divide or convert integers themselves, which looks the same as dividing an index.
PLAIN_OPS = re.compile(
    r"skudo_(add|sub|mul|neg|abs|f?min\w*|f?max\w*|eq|ne|gt|ge|lt|le|bitwise|logical|lerp|matmul|sum|amax|argmax)_"
)
NARROW_RESULT = re.compile(r"skudo_(eq|ne|gt|ge|lt|le|is|argmax|argmin)_")
TWO_OPERANDS = re.compile(
    r"skudo_(add|sub|mul|div|floor_divide|mod|remainder|pow|atan2|hypot|copysign|nextafter|ldexp|f?m(in|ax)(imum)?"
    r"|lerp|eq|ne|gt|ge|lt|le|(logical|bitwise|float)_(and|x?or|left|right)|where|clamp|fma|rms_norm|layer_norm)_"
)
CAST = re.compile(r"skudo_(?:bitcast_)?" + r"(?:b?[fiu](\d+)(?:e\dm\d)?|bool)_" * 2)
ZERO_GRADIENT = re.compile(r"skudo_(floor_divide|floor|ceil|trunc|round|sign)_grad_")
WITHOUT_CHUNKS = re.compile(r"_strided$|_tiles$")


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout + done.stderr


def sections(heading: str, text: str) -> dict[str, str]:
    """The text after each heading, by the heading's group."""
    _, *parts = re.split(heading, text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def assemble_ptx(arch: str, module: Path, binary: Path) -> dict[str, str]:
    report = run("ptxas", "--verbose", "--warning-as-error", f"--gpu-name={arch}", "-o", binary, module)
    notes = sections(r"properties for (\w+)$", report)
    code = sections(r"^\.text\.(\w+):$", run("nvdisasm", "--print-code", binary))
    return {name: code[name] + notes[name] for name in code}


def compile_hip(rocm: Path | None, arch: str, module: Path, binary: Path) -> dict[str, str]:
    settings = ["env", f"LD_LIBRARY_PATH={rocm}"] if rocm else []
    run(*settings, "target/debug/examples/compile_hip", "hiprtc" if rocm else "clang", arch, module, binary)
    code = sections(
        r"^\w+ <(skudo_\w+)>:$",
        run("llvm-objdump", "-d", "--no-show-raw-insn", "--symbolize-operands", binary),
    )

    # llvm-objdump cannot decode every GPU's kernel descriptors, so this reads their two fields.
    start = int(run("llvm-readelf", "--sections", binary).partition(".rodata")[2].split()[1], 16)
    run("llvm-objcopy", f"--dump-section=.rodata={module}", binary)
    for address, name in re.findall(r"^(\w+) R (\w+)\.kd$", run("llvm-nm", binary), flags=re.MULTILINE):
        words = struct.unpack_from("<16I", module.read_bytes(), int(address, 16) - start)
        code[name] += f"scratch bytes {words[1]}, subnormal modes {words[12] >> 16 & 15:04b}, "
        code[name] += f"Used {8 * (words[12] % 64 + 1)} registers"
    return code


@dataclass
class Backend:
    crate: str
    writer: str
    suffix: str
    archs: list[str]
    entry: str  # what a kernel starts with, after the text that all share
    compile: Callable[[str, Path, Path], dict[str, str]]
    syntax: Syntax
    division: str  # no GPU divides integers, so a division shows as a reciprocal, a conversion or a call
    required: dict[str, str]  # the fault, if a pattern is missing


CUDA = Backend(
    "skudo-kernels-cuda",
    "write_ptx",
    ".ptx",
    ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"],
    ".visible .entry",
    assemble_ptx,
    SASS,
    r"\b(MUFU\.RCP|I2F|CALL.*__internal)",
    {"spills or uses local memory": r"\b0 bytes stack frame, 0 bytes spill stores"},
)
HIP = Backend(
    "skudo-kernels-hip",
    "write_hip",
    ".hip",
    ["gfx90a", "gfx942", "gfx1100"],
    "KERNEL(256)",
    partial(compile_hip, None),
    GCN,
    r"v_rcp|v_cvt_f32_u32|s_swappc",
    {"uses scratch memory": "scratch bytes 0,", "flushes subnormals": "subnormal modes 1111"},
)


def wide_accesses(name: str) -> tuple[int, int]:
    """The fewest 128-bit loads and stores. Only the widest operands' chunks have that size."""
    if WITHOUT_CHUNKS.search(name):
        return 0, 0
    if name.startswith("skudo_region_") or name.endswith("_dot_products"):
        return 1, 0
    if "_grad_" in name:
        return int(not ZERO_GRADIENT.match(name)), 1
    if cast := CAST.match(name):
        target, source = (int(bits or 8) for bits in cast.groups())
        return int(source >= target), int(target >= source)
    return 2 if TWO_OPERANDS.match(name) else 1, 0 if NARROW_RESULT.match(name) else 1


def faults(backend: Backend, name: str, code: str) -> Iterator[str]:
    loads, stores = wide_accesses(name)
    if len(re.findall(backend.syntax.wide_load, code)) < loads:
        yield "an operand has no 128-bit load"
    if len(re.findall(backend.syntax.wide_store, code)) < stores:
        yield "no 128-bit store"
    # The loop shapes are the same for every op, so those that do not divide show their index arithmetic.
    if PLAIN_OPS.match(name) and re.search(backend.division, code):
        yield "divides"
    yield from (fault for fault, pattern in backend.required.items() if not re.search(pattern, code))


def check(backend: Backend, arch: str, sources: list[Path]) -> list[tuple[list[str], budgets.Row | None]]:
    """Each kernel's faults, and its figures if this GPU has budgets."""
    texts = [source.read_text().partition(backend.entry) for source in sources]
    module, binary = (sources[0].with_suffix(f".{arch}.{kind}") for kind in ("module", "binary"))
    # PTX's headers differ only in their versions.
    header = max(header for header, _, _ in texts)
    module.write_text(header + "".join(backend.entry + entry for _, _, entry in texts))
    kernels, results = backend.compile(arch, module, binary), []
    for name in (source.stem for source in sources):
        row = budgets.Row.of(name, backend.syntax, kernels[name]) if arch in budgets.ARCHS else None
        found = [*faults(backend, name, kernels[name]), *(row.faults(row.allowance()) if row else ())]
        results.append(([f"{name}: {fault}" for fault in found], row))
    return results


def write_regions(skudo: Path, device: str, folder: Path, suffix: str) -> None:
    for name, what in budgets.REGIONS.items():
        text = subprocess.check_output(
            ["scripts/simulated-gpus", skudo, "explain", "--source", "--device", device, *what.split()],
            text=True,
        )
        own = re.findall(r"skudo_region_(\w+)", text)[0]
        source = text.partition("\n\n")[2].replace("skudo_region_", f"skudo_region_{name}_")
        (folder / f"skudo_region_{name}_{own}{suffix}").write_text(source)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("backend", choices=["cuda", "hip"])
    parser.add_argument("archs", nargs="*", metavar="ARCH", help="by default, a range of GPUs")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth kernel")
    parser.add_argument(
        "--hiprtc", type=Path, metavar="ROCM_LIB", help="compile with the hiprtc in this folder"
    )
    parser.add_argument(
        "--regions", type=Path, metavar="SKUDO", help="add fused regions, printed by this command"
    )
    options = parser.parse_intermixed_args()
    backend, failed = CUDA if options.backend == "cuda" else HIP, False
    if options.hiprtc:
        backend.compile = partial(compile_hip, options.hiprtc)

    os.chdir(Path(__file__).parent.parent)
    os.environ.setdefault("SKUDO_HIP_CLANG", "clang")
    run("cargo", "build", "--package", backend.crate, "--all-features", "--examples")
    for arch in options.archs or backend.archs:
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
            if options.regions:
                write_regions(options.regions, options.backend, Path(folder), backend.suffix)
            run(f"target/debug/examples/{backend.writer}", folder, arch)
            sources = sorted(Path(folder).iterdir())
            sources = [
                own for at, own in enumerate(sources) if at % options.every == 0 or "_region_" in own.name
            ]
            groups = [sources[at : at + KERNELS_A_MODULE] for at in range(0, len(sources), KERNELS_A_MODULE)]
            results = [
                result for group in pool.map(partial(check, backend, arch), groups) for result in group
            ]
            found = [fault for own, _ in results for fault in own]
            summary = f"{arch}: {len(sources)} kernels, {len(found)} faults"
            print(*budgets.table([row for _, row in results if row]), *found, summary, sep="\n", flush=True)
            failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
