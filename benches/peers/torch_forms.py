"""Workloads as a PyTorch expert would write them, for any device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from adam import BETA_1, BETA_2, EPSILON, STEP_SIZE, adam_step

Tensors = list[Any]
Call = Callable[[], object]

SILU_GATE = "bf16(f32(a)*sigmoid(f32(a))*f32(b))"
# Eager PyTorch has single kernels for parts of these. Each function takes the output first.
IDIOMS: dict[str, Callable[..., object]] = {
    "a*b+c": lambda out, a, b, c: torch.addcmul(c, a, b, out=out),
    "maximum(a*b+c,0)": lambda out, a, b, c: torch.addcmul(c, a, b, out=out).relu_(),
    "maximum(a+b,0)": lambda out, a, b: torch.add(a, b, out=out).relu_(),
    "minimum(maximum(a*b,1),6)": lambda out, a, b: torch.mul(a, b, out=out).clamp_(1, 6),
    "(a-b)*(a-b)/c": lambda out, a, b, c: torch.sub(a, b, out=out).square_().div_(c),
    "sum(a*b,-1)": lambda out, a, b: torch.mv(a, b, out=out.view(-1)),
    "wide_matmul_i8": lambda out, a, b: torch._int_mm(a, b, out=out),
    "relu": lambda out, a: torch.clamp_min(a, 0, out=out),
    "is_nan": lambda out, a: torch.ne(a, a, out=out),
    "a*sigmoid(a)*b": lambda out, a, b: torch.ops.aten.silu.out(a, out=out).mul_(b),
}
# `silu` computes bf16 in f32 anyway. This rounds once more than the expression does.
IDIOMS[SILU_GATE] = IDIOMS["a*sigmoid(a)*b"]


def compiled(function: Callable[..., object], *arguments: object) -> Call:
    """For exactly these shapes."""
    torch.compiler.reset()
    return partial(torch.compile(function, dynamic=False, fullgraph=True), *arguments)


def adam_foreach(weights: Tensors, means: Tensors, variances: Tensors, gradients: Tensors) -> Call:
    """The calls that `torch.optim.Adam(foreach=True)` makes, less its bias corrections."""

    def step() -> None:
        torch._foreach_lerp_(means, gradients, 1 - BETA_1)
        torch._foreach_mul_(variances, BETA_2)
        torch._foreach_addcmul_(variances, gradients, gradients, 1 - BETA_2)
        roots = torch._foreach_sqrt(variances)
        torch._foreach_add_(roots, EPSILON)
        torch._foreach_addcdiv_(weights, means, roots, -STEP_SIZE)

    return step


def adam_fused(weights: Tensors, means: Tensors, variances: Tensors, gradients: Tensors) -> Call:
    """The kernel of `torch.optim.Adam(fused=True)`."""
    late = [torch.tensor(1e6, device=tensor.device) for tensor in weights]
    settings = {"lr": STEP_SIZE, "beta1": BETA_1, "beta2": BETA_2, "eps": EPSILON, "weight_decay": 0}
    lists = (weights, gradients, means, variances, list[Any](), late)
    return partial(torch._fused_adam_, *lists, **settings, amsgrad=False, maximize=False)


def adam_compiled(weights: Tensors, means: Tensors, variances: Tensors, gradients: Tensors) -> Call:
    def step(*lists: Tensors) -> None:
        for tensors in zip(*lists, strict=True):
            for old, new in zip(tensors[:3], adam_step(*tensors), strict=True):
                old.copy_(new)

    return compiled(step, weights, means, variances, gradients)


def batch_add(sums: Tensors, terms: Tensors) -> Call:
    return partial(torch._foreach_add_, sums, terms)


def bias_gradient(dy: Any, out: Any) -> Call:
    return partial(torch.sum, dy, 0, out=out)


# By workload and then by peer.
BATCHES: dict[str, dict[str, Callable[..., Call]]] = {
    "adam": {"eager": adam_foreach, "compile": adam_compiled, "fused": adam_fused},
    "batch_add": {"eager": batch_add},
}
