"""The Rust programs that are timed, and how to build them."""

import json
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rows import TRAINING, Row

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


@dataclass(frozen=True)
class Programs:
    skudo: Path
    # A folder with the bench targets `limit` and `training`. Without one, cargo builds them.
    benches: Path | None = None

    def skudo_round_ns(self, row: Row) -> float:
        if row.what in TRAINING:
            return _round_ns(self._bench("training"), *row.text.split())
        return _round_ns(self.skudo, "bench", *row.text.split(), "--json")

    def limit_round_ns(self, row: Row) -> float:
        return _round_ns(self._bench("limit"), *row.traffic)

    def _bench(self, name: str) -> Path:
        return self.benches / name if self.benches else _build(ROOT, "--package", "skudo", "--bench", name)


def build_rust_worker() -> Path:
    # Cargo finds the configuration for the native CPU through the working directory.
    return _build(HERE / "rust")


@cache
def _build(folder: Path, *target: str) -> Path:
    command = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics", *target]
    messages = map(json.loads, subprocess.check_output(command, cwd=folder).splitlines())
    return [Path(message["executable"]) for message in messages if message.get("executable")][-1]


def _round_ns(program: Path, *arguments: str) -> float:
    return float(json.loads(subprocess.check_output([str(program.absolute()), *arguments]))["ns"])
