"""Threads, forks, the stubs and the manual."""

import multiprocessing
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import skudo

PACKAGE = Path(__file__).parent.parent
LARGE = np.arange(1 << 21, dtype=np.float64)


def test_many_threads_share_a_function():
    fused = skudo.fuse(lambda x, offset: (x + offset).sum())
    with ThreadPoolExecutor(8) as pool:
        lengths = [(1 << power) + extra for power in range(1, 21) for extra in range(8)]
        sums = pool.map(lambda length: fused(LARGE[:length], length), lengths)
        assert list(sums) == [length * (3 * length - 1) / 2 for length in lengths]


def test_a_large_run_releases_the_gil():
    out, seen = np.zeros_like(LARGE), threading.Event()
    go = threading.Event()
    watcher = threading.Thread(target=lambda: go.wait() and seen.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        watcher.start()
        go.set()
        assert any(skudo.sin(LARGE, out=out) is out and seen.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        watcher.join()


def sum_and_helpers(_):
    total = float(skudo.sum(LARGE))
    return total, len(os.listdir("/proc/self/task")) > 1


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_a_forked_child_gets_threads_of_its_own():
    for _ in range(5):
        total = float(skudo.sum(LARGE))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.map_async(sum_and_helpers, [0]).get(60) == [(total, len(os.sched_getaffinity(0)) > 1)]


def test_the_stubs_are_current():
    written = subprocess.check_output([sys.executable, PACKAGE.parent / "scripts/python_stubs.py"], text=True)
    assert written == (PACKAGE / "skudo/__init__.pyi").read_text()


def test_the_manuals_examples_run():
    examples = re.findall(r"```python\n(.*?)```", (PACKAGE.parent / "docs/python.md").read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})  # noqa: S102 - it is the project's own text
