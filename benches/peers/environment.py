"""The settings that every side inherits, and a description of the machine."""

import os
import platform
import re
from pathlib import Path

from programs import ROOT

AVX2 = {
    "SKUDO_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
ONE_THREAD = {f"{prefix}_THREADS": "1" for prefix in ("SKUDO", "OMP_NUM", "MKL_NUM", "RAYON_NUM")}


def configure(avx2: bool, one_thread: bool) -> str:
    """Returns the machine and its caps, in words."""
    notes = [_cpu()]
    # A warm cache saves minutes. A pool of compilers would keep running while its worker is stopped.
    cache = (
        ROOT / "target" / "torch-compile" / f"{'avx2' if avx2 else 'native'}-{'one' if one_thread else 'all'}"
    )
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(cache))
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    if avx2:
        os.environ.update(AVX2)
        notes.append("capped to AVX2, but for ONNX Runtime and the Rust peers, which have no such switch")
    if one_thread:
        os.environ.update(ONE_THREAD)
        # JAX has no switch, and counts the cores that it may use.
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        notes.append("one thread on one core")
    return "; ".join(notes)


def _cpu() -> str:
    """Names the widest instruction set too: virtual machines mask some, and that changes which peer wins."""
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.+)", text)
    widest = [name for flag, name in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in text][:1]
    return ", ".join([model[1] if model else platform.machine(), *widest, f"{os.cpu_count()} logical cores"])
