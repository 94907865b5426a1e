"""The driver's side of the protocol in worker.py: one long-lived process a peer, stopped while it is idle."""

import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from programs import HERE, build_rust_worker
from rows import Row

EAGER = "PyTorch"
# Those of the maths table.
FUNCTIONS = {"gelu", "sin", "erf", "exp", "log", "tanh", "log1p"}


def _is_binary_op(row: Row) -> bool:
    return (
        bool(row.steps)
        and not row.is_expression
        and len(row.operands) == 2
        and not row.reduces
        and row.what != "wide_matmul_i8"
    )


def _is_for_rust_tensors(row: Row) -> bool:
    return row.reduces or row.what in FUNCTIONS or (_is_binary_op(row) and row.what != "matmul")


# Each peer's worker, and the rows that it is offered. A Rust worker's name is its crate's.
PEERS: dict[str, tuple[str, Callable[[Row], bool]]] = {
    "NumPy": ("worker_numpy.py", lambda row: bool(row.steps)),
    EAGER: ("worker_torch.py eager", lambda _: True),
    "torch.compile": (
        "worker_torch.py compile",
        lambda row: row.is_expression or row.reduces or row.what in {"adam", *FUNCTIONS},
    ),
    "PyTorch fused Adam": ("worker_torch.py fused", lambda row: row.what == "adam"),
    "JAX": ("worker_jax.py", lambda _: True),
    "ONNX Runtime": ("worker_onnx.py", lambda row: bool(row.steps)),
    "candle": ("candle-core", _is_for_rust_tensors),
    "burn-flex": ("burn-flex", _is_for_rust_tensors),
    "ndarray": ("ndarray", _is_binary_op),
}


class Peer:
    def __init__(self, name: str, command: list[str], folder: Path) -> None:
        self.name = name
        self.version = ""
        # If the driver is killed outright, the kernel hangs up on a stopped worker that has its own group.
        self._process = subprocess.Popen(
            command,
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
        _, is_offered = PEERS[self.name]
        return is_offered(row) and {"ready": True, "unsupported": False}[self._ask(f"prepare {row}")]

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
def start_peers(
    names: list[str], rows: list[Row], folder: Path, rust_worker: Path | None
) -> Iterator[list[Peer]]:
    """Starts in `folder` the workers that these rows need, and ends them all however the block is left."""
    with ExitStack() as stack:
        peers = []
        for name in names:
            worker, is_offered = PEERS[name]
            if not any(map(is_offered, rows)):
                continue
            program, *arguments = worker.split()
            if program.endswith(".py"):
                command = [sys.executable, str(HERE / program), *arguments]
            else:
                rust_worker = rust_worker or build_rust_worker()
                command = [str(rust_worker.absolute()), program]
            peers.append(stack.enter_context(closing(Peer(name, command, folder))))
        for peer in peers:
            peer.await_start()
        yield peers
