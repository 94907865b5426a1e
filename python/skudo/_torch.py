"""Calls on PyTorch's tensors: on its current stream, with its allocator, and within its autograd."""

from functools import partial
from operator import mul
from typing import Any

import torch

from . import _foreign
from ._dtypes import USUAL_NAMES
from ._native import Call


def call(call: Call, operands: list[Any], outs: list[Any]) -> Any:
    written = [out for out in outs if isinstance(out, torch.Tensor)]
    if torch.is_grad_enabled() and any(getattr(own, "requires_grad", False) for own in operands + written):
        if outs:
            raise ValueError("out cannot be used where a gradient is required")
        return Differentiable.apply(call, *operands)
    if any(out.is_neg() for out in written):
        raise ValueError("the output is a negated view")
    result = call.run(
        [lend(own) for own in operands], [lend(own, writes=True) for own in outs], *place(operands + outs)
    )
    # Autograd must learn that what it has saved is gone.
    torch.autograd.graph.increment_version(written)
    return result


def lend(operand: Any, writes: bool = False) -> Any:
    if not isinstance(operand, torch.Tensor):
        return _foreign.lend(operand, writes)
    tensor = operand.resolve_neg()
    # Unlike `__dlpack__`, this waits for no stream.
    capsule = torch.to_dlpack(tensor)
    # A storage can shrink under its tensors, as when FSDP frees a parameter.
    last = tensor.storage_offset() + sum(map(mul, tensor.shape, tensor.stride())) - sum(tensor.stride())
    if tensor.numel() and last * tensor.itemsize >= tensor.untyped_storage().nbytes():
        raise ValueError("this tensor's memory has been freed")
    return capsule


def place(operands: list[Any]) -> tuple[partial[tuple[Any, Any]], int]:
    """How to allocate on the first tensor's device, and the stream to run on."""
    device = next(own.device for own in operands if isinstance(own, torch.Tensor))
    if device.type == "cuda" and any(
        hasattr(own, "__dlpack__") for own in operands if not torch.is_tensor(own)
    ):
        raise ValueError(f"arrays are on different devices or streams: not all are PyTorch's, on {device}")
    return partial(allocate, device), torch.cuda.current_stream(
        device
    ).cuda_stream if device.type == "cuda" else 0


def allocate(device: Any, shape: list[int], dtype: str) -> tuple[Any, Any]:
    tensor = torch.empty(shape, dtype=getattr(torch, USUAL_NAMES[dtype]), device=device)
    return tensor, torch.to_dlpack(tensor)


class Differentiable(torch.autograd.Function):  # type: ignore[misc]
    """A region works its forward values out again, so only its operands are saved."""

    @staticmethod
    def forward(context: Any, call: Call, *operands: Any) -> Any:
        context.call, context.others = call, [None if torch.is_tensor(own) else own for own in operands]
        context.save_for_backward(*filter(torch.is_tensor, operands))
        return call.run([lend(own) for own in operands], [], *place(list(operands)))

    @staticmethod
    def backward(context: Any, *dys: Any) -> tuple[Any, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("skudo's gradients have no gradients of their own")
        saved = iter(context.saved_tensors)
        operands = [next(saved) if own is None else own for own in context.others]
        floats = [lend(dy) for dy in dys if dy.is_floating_point() and dy.element_size() > 1]
        wanted = list(context.needs_input_grad[1:])
        return None, *context.call.gradient([lend(own) for own in operands], floats, wanted, *place(operands))
