"""The speed table's rows in PyTorch."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from torch_forms import BATCHES, IDIOMS, SILU_GATE, Call, bias_gradient, compiled

DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "u8": torch.uint8}
# What is not the function of that name in `torch`.
FORMULAS: dict[str, Callable[..., Any]] = {
    "bf16": lambda a: a.bfloat16(),
    "f32": lambda a: a.float(),
    "maximum(a*b+c,0)": lambda a, b, c: (a * b + c).clamp_min(0),
    "(a-b)*(a-b)/c": lambda a, b, c: (a - b) * (a - b) / c,
    SILU_GATE: lambda a, b: (a.float() * a.float().sigmoid() * b.float()).bfloat16(),
    "mul_grad": lambda a, b, dy: ((dy * b).sum_to_size(a.shape), (dy * a).sum_to_size(b.shape)),
    # Autograd keeps tanh's result, so PyTorch does not compute it again as skudo does.
    "tanh_grad": lambda y, dy: torch.ops.aten.tanh_backward(dy, y),
    "bias_gradient": lambda dy: dy.sum(0),
    "gelu": torch.nn.functional.gelu,
    "f8e4m3": lambda a: a.to(torch.float8_e4m3fn),
    "sum": torch.sum,
    "sum(a,0)": lambda a: a.sum(0),
    "sum(a,-1)": lambda a: a.sum(-1),
    "amax(a,-1)": lambda a: a.amax(-1),
    "argmax(a,-1)": lambda a: a.argmax(-1),
    "softmax": lambda a: a.softmax(-1),
    "log_softmax": lambda a: a.log_softmax(-1),
    "rms_norm": lambda a, weight: torch.nn.functional.rms_norm(a, weight.shape, weight, 1e-5),
    "layer_norm": lambda a, weight, bias: torch.nn.functional.layer_norm(a, weight.shape, weight, bias),
    "sum(a*b,-1)": lambda a, b: (a * b).sum(-1),
    "sum(f32(a)*b,-1)": lambda a, b: (a.float() * b).sum(-1),
}


class TorchPeer:
    def __init__(self, device: str) -> None:
        self.device = device
        on_gpu = device == "cuda"
        self.synchronize = torch.cuda.synchronize if on_gpu else torch.cpu.synchronize
        self.title = f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if on_gpu else 'the CPU'}"
        source = self.operand("f32:134217728" if on_gpu else "f32:1024")
        self.copy_gb_per_s = (
            2 * source.nbytes / self.nanoseconds(partial(torch.empty_like(source).copy_, source))
        )

    def times(self, row: str) -> dict[str, float]:
        """Nanoseconds, by PyTorch's mode."""
        what, *specs = row.split()
        return {mode: self.nanoseconds(call) for mode, call in self.calls(what, specs).items()}

    def operand(self, spec: str) -> Any:
        if ":" not in spec:
            return float(spec)
        dtype, shape, *transposed = spec.split(":")
        values = torch.empty([int(extent) for extent in shape.split("x")], device=self.device)
        tensor = (values.uniform_(1, 128) if dtype == "u8" else values.uniform_(0.25, 4)).to(DTYPES[dtype])
        return tensor.mT if transposed else tensor

    def calls(self, what: str, specs: list[str]) -> dict[str, Call]:
        if what == "matmul":  # PyTorch has no i32 product on a GPU
            return {}
        if what in BATCHES:
            counted = (text.partition("*") for text in specs)
            members = [spec for spec, _, count in counted for _ in range(int(count))]
            lists = [list(map(self.operand, members)) for _ in range(4 if what == "adam" else 2)]
            return {mode: form(*lists) for mode, form in BATCHES[what].items()}
        operands = list(map(self.operand, specs))
        formula = FORMULAS.get(what) or (lambda *operands: getattr(torch, what)(*operands))
        eager: Call = partial(formula, *operands)
        if what in IDIOMS:
            eager = partial(IDIOMS[what], formula(*operands).contiguous(), *operands)
        elif what == "bias_gradient":
            eager = bias_gradient(operands[0], torch.empty_like(operands[0][0]))
        elif what not in FORMULAS:
            eager = partial(getattr(torch, what), *operands, out=formula(*operands).contiguous())
        return {"eager": eager, "compile": compiled(formula, *operands)}

    def nanoseconds(self, call: Call, calls: int = 50) -> float:
        def batch() -> float:
            self.synchronize()
            start = time.perf_counter_ns()
            for _ in range(calls):
                call()
            self.synchronize()
            return (time.perf_counter_ns() - start) / calls

        batch()
        return statistics.median(batch() for _ in range(7))
