#!/usr/bin/env python3
"""Gives the command files that NumPy, PyTorch and safetensors write, and has them read its own.

Usage: real_files.py SKUDO [--time]. With --time, it times large files beside a NumPy script instead.
"""

import itertools
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

SKUDO = str(Path(sys.argv[1]).resolve())
CODES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]
SHAPES: list[tuple[int, ...]] = [(), (0,), (2, 0, 3), (5,), (2, 3, 4)]


def copy(operand: str, output: str, is_bool: bool) -> None:
    op = "logical_or" if is_bool else "maximum"
    subprocess.run([SKUDO, "run", op, operand, operand, "-o", output], check=True)


def check_npy() -> int:
    cases = list(itertools.product(CODES, "<>", SHAPES, (False, True), (1, 2, 3)))
    for code, byte_order, shape, fortran, version in cases:
        values = np.random.default_rng(0).integers(0, 100, shape)
        array = np.array(values, dtype=byte_order + code, order="F" if fortran else "C")
        with open("in 1:2.npy", "wb") as file:
            np.lib.format.write_array(file, array, (version, 0))
        copy("in 1:2.npy", "out.npy", code == "b1")
        np.testing.assert_array_equal(np.load("out.npy"), array.astype("<" + code), strict=True)
    return len(cases)


def check_safetensors() -> int:
    dtypes = [torch.from_numpy(np.zeros(0, code)).dtype for code in CODES] + [torch.bfloat16]
    tensors = {f"{t}:{shape}": torch.randint(100, shape).to(t) for t in dtypes for shape in SHAPES}
    unsupported = {"scale": torch.ones(3).to(torch.float8_e4m3fn)}
    safetensors.torch.save_file(tensors | unsupported, "a model.safetensors", {"format": "pt"})
    for name, tensor in tensors.items():
        copy(f"a model.safetensors:{name}", "out.safetensors", tensor.dtype == torch.bool)
        result = safetensors.torch.load_file("out.safetensors")["out"]
        assert (result.dtype, result.shape, result.tolist()) == (tensor.dtype, tensor.shape, tensor.tolist())
    return len(tensors)


def check_refusals() -> int:
    dtypes: dict[str, Any] = {
        "pickled": object,
        "complex": np.complex64,
        "long doubles": np.longdouble,
        "dates": "datetime64[ns]",
        "text": "U3",
        "structured": [("x", "f4"), ("y", "f4", (2,))],
    }
    causes = {f"{index}.npy": cause for index, cause in enumerate(dtypes)}
    for path, cause in causes.items():
        np.save(path, np.zeros(2, dtypes[cause]))
    np.savez("x.npz", x=np.zeros(2))
    torch.save(torch.zeros(2), "x.pt")
    torch.save(torch.zeros(2), "torch.safetensors")
    Path("dumped.npy").write_bytes(pickle.dumps(np.zeros(2)))
    safetensors.torch.save_file({"x": torch.zeros(2, dtype=torch.complex64)}, "c.safetensors")
    causes |= {"x.npz": "savez", "x.pt": "pickle", "torch.safetensors": "torch.save"}
    causes |= {"dumped.npy": "pickle", "c.safetensors": "complex"}
    for path, cause in causes.items():
        result = subprocess.run([SKUDO, "run", "add", path, "1"], capture_output=True, text=True, check=False)
        assert result.returncode == 1 and cause in result.stderr, result
    return len(causes)


def measure(command: list[str]) -> str:
    """The best time of five, and the peak resident memory, which GNU time reports."""
    seconds, report = [], b""
    for _ in range(5):
        Path("y.npy").unlink(missing_ok=True)
        start = time.perf_counter()
        report = subprocess.run(["time", "-f", "%M", *command], capture_output=True, check=True).stderr
        seconds.append(time.perf_counter() - start)
    return f"{min(seconds):.3f} s, {int(report) / 1000:.0f} MB"


def time_large_files() -> None:
    script = "import numpy as np; np.save('y.npy', np.load('a.npy') + np.load('b.npy'))"
    print("| Each file | skudo | NumPy |\n|---|--:|--:|")
    for megabytes in (40, 400):
        for path in ("a.npy", "b.npy"):
            np.save(path, np.random.default_rng(0).random(megabytes * 250_000, np.float32))
        ours = measure([SKUDO, "run", "add", "a.npy", "b.npy", "-o", "y.npy"])
        print(f"| {megabytes} MB | {ours} | {measure([sys.executable, '-c', script])} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if "--time" in sys.argv:
            time_large_files()
        else:
            print(f"{check_npy() + check_safetensors()} tensors came back, {check_refusals()} were refused")
