"""PyTorch: an eager call with `out=`."""

from functools import partial

import numpy as np
import torch

from rows import COMPARISONS, Array, Row, Spec
from worker import Kernel, serve

# The other ops have skudo's names.
RENAMED = {"mod": "remainder", "remainder": "fmod"}
# These have faster forms for a Python number on the right. Elsewhere a tensor of rank 0 is as good.
FAST_WITH_A_NUMBER = {"pow", *COMPARISONS}


def prepare(row: Row, a: Array, b: Array, out: Array) -> Kernel | None:
    function = getattr(torch, RENAMED.get(row.op, row.op))
    options = {"rounding_mode": "trunc"} if row.op == "div" and row.is_integer else {}
    takes_number = row.b.scalar is not None and row.op in FAST_WITH_A_NUMBER
    right = row.b.scalar if takes_number else _view(b, row.b)
    call = partial(function, _view(a, row.a), right, out=_tensor(out), **options)
    try:
        call()
    except NotImplementedError:
        return None
    return Kernel(call, lambda: out)


def _view(stored: Array, spec: Spec) -> torch.Tensor:
    return _tensor(stored).permute(spec.axes)


def _tensor(array: Array) -> torch.Tensor:
    """Shares the array's memory. It goes through bytes because `from_numpy` does not know bf16."""
    raw = torch.from_numpy(array.reshape(-1).view(np.uint8))
    return raw.view(getattr(torch, array.dtype.name)).reshape(array.shape)


if __name__ == "__main__":
    with torch.inference_mode():
        serve(torch.__version__, prepare)
