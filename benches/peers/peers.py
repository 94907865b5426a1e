"""The driver's side of the protocol in worker.py: one long-lived process a peer, stopped while it is idle."""

import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from rows import Row

HERE = Path(__file__).resolve().parent
RUST_TARGET = HERE / "rust" / "target"
RUST_WORKER = RUST_TARGET / "release" / "peer-worker"

COMMANDS: dict[str, list[str | Path]] = {
    "NumPy": [sys.executable, HERE / "worker_numpy.py"],
    "PyTorch": [sys.executable, HERE / "worker_torch.py"],
    "JAX": [sys.executable, HERE / "worker_jax.py"],
    "ONNX Runtime": [sys.executable, HERE / "worker_onnx.py"],
    "candle": [RUST_WORKER, "candle-core"],
    "burn-flex": [RUST_WORKER, "burn-flex"],
    "ndarray": [RUST_WORKER, "ndarray"],
}


class Peer:
    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.version = ""
        # If the driver is killed outright, the kernel hangs up on a stopped worker that has its own group.
        self._process = subprocess.Popen(
            COMMANDS[name],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            process_group=0,
        )

    def await_start(self) -> None:
        self.version = self._answer()

    def prepare(self, row: Row) -> bool:
        """False if the peer lacks the op or the dtype."""
        return {"ready": True, "unsupported": False}[self._ask(f"prepare {row}")]

    def round_ns(self) -> float:
        return float(self._ask("time"))

    def close(self) -> None:
        with self._process:
            self._process.kill()

    def _ask(self, request: str) -> str:
        assert self._process.stdin
        self._process.send_signal(signal.SIGCONT)
        self._process.stdin.write(f"{request}\n".encode())
        return self._answer()

    def _answer(self) -> str:
        assert self._process.stdout
        line: bytes = self._process.stdout.readline()
        if not line:
            raise RuntimeError(f"the {self.name} worker ended with status {self._process.wait()}")
        # Thread pools spin after their work, and would take a core from the side that is timed next.
        self._process.send_signal(signal.SIGSTOP)
        return line.decode().strip()


@contextmanager
def start_peers(folder: Path) -> Iterator[list[Peer]]:
    """Starts every worker in `folder`, and ends them all however the block is left."""
    # Cargo finds the configuration for the native CPU through the working directory.
    build: list[str | Path] = ["cargo", "build", "--release", "--locked", "--target-dir", RUST_TARGET]
    subprocess.run(build, cwd=HERE / "rust", check=True)
    with ExitStack() as stack:
        peers = [stack.enter_context(closing(Peer(name, folder))) for name in COMMANDS]
        for peer in peers:
            peer.await_start()
        yield peers
