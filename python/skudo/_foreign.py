"""Calls with operands that are not plain NumPy arrays or numbers."""

import sys
from typing import Any

import numpy as np

from ._native import Call
from ._trace import Value, record

# What `__dlpack__` calls a GPU's default stream, by DLPack's numbers for CUDA and ROCm.
DEFAULT_STREAMS = {2: 1, 10: 0}


def call(call: Call, operands: list[Any], outs: list[Any]) -> Any:
    if any(isinstance(operand, Value) for operand in operands):
        if outs:
            raise TypeError("nothing inside a fused function takes out")
        return record(call, operands)
    torch = sys.modules.get("torch")
    if torch and any(isinstance(operand, torch.Tensor) for operand in operands + outs):
        from . import _torch

        result = _torch.call(call, operands, outs)
    else:
        result = call.run([lend(own) for own in operands], [lend(own, writes=True) for own in outs], None, 0)
    return (tuple(outs) if isinstance(result, tuple) else outs[0]) if outs else result


def lend(operand: Any, writes: bool = False) -> Any:
    """A number, a plain NumPy array or a DLPack capsule, on the same memory."""
    if isinstance(operand, np.generic):
        return operand.item()
    if isinstance(operand, int | float):
        return operand
    if isinstance(operand, np.ma.MaskedArray):
        raise TypeError("skudo would ignore this array's mask")
    if isinstance(operand, np.ndarray):
        return np.asarray(operand)
    if not hasattr(operand, "__dlpack__"):
        try:
            return np.asarray(memoryview(operand))
        except TypeError:
            raise TypeError(f"a {type(operand).__name__} is neither an array nor a number") from None
    stream = DEFAULT_STREAMS.get(operand.__dlpack_device__()[0])
    try:
        capsule = operand.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = operand.__dlpack__(stream=stream)
    if writes and "dltensor_versioned" not in repr(capsule):
        raise ValueError("the output may be read-only: before version 1, DLPack does not say")
    return capsule
