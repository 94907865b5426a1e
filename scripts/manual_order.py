#!/usr/bin/env python3
"""Checks that the manual's NumPy function has the bits of the command's sums.

scripts/manual_order.py target/debug/skudo
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

LENGTHS = [0, 1, 2, 31, 33, 255, 256, 257, 1000, 5 * 256, 49_157, 3_000_001]


def main(skudo: str) -> None:
    page = (Path(__file__).parent.parent / "docs/reductions.md").read_text()
    manual: dict[str, Any] = {"np": np}
    exec(page.partition("```python")[2].partition("```")[0], manual)  # noqa: S102
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        terms, sums = Path(folder, "terms.npy"), Path(folder, "sums.npy")
        for dtype in np.float32, np.float64:
            for length in LENGTHS:
                rows = rng.standard_normal((3, length)).astype(dtype)
                np.save(terms, rows)
                subprocess.run([skudo, "run", "sum", terms, "--axes=1", "-o", sums], check=True)
                if np.load(sums).tobytes() != np.array([manual["skudo_sum"](row) for row in rows]).tobytes():
                    sys.exit(f"the manual's sum of {length} terms of {rows.dtype} differs from the command's")


if __name__ == "__main__":
    main(*sys.argv[1:])
