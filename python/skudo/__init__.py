"""Fast memory-bound kernels on NumPy's and PyTorch's own memory, with the same bits as in Rust.

Every op in the registry is a function here, and `fuse` runs many in one pass.
"""

from . import _registry
from ._native import Function
from ._registry import Sku, skus
from ._trace import Value, fuse

globals().update(_registry.FUNCTIONS)
__all__ = ["Function", "Sku", "Value", "fuse", "skus", *_registry.FUNCTIONS]  # noqa: PLE0604 - they are names
