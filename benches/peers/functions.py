"""The functions of one float, and each library's name for them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

_SAME_IN_NUMPY = "floor ceil trunc sign exp2 expm1 log2 log10 log1p sin cos tan sinh cosh"
_INVERSES = ["asin", "acos", "atan", "asinh", "acosh", "atanh"]

# JAX has these too.
UFUNCS = {
    **{name: name for name in _SAME_IN_NUMPY.split()},
    **{name: f"arc{name[1:]}" for name in _INVERSES},
    "round": "rint",
    "is_nan": "isnan",
    "is_inf": "isinf",
    "is_finite": "isfinite",
}

# What NumPy lacks, in f64.
OTHERS: dict[str, Callable[[Any], Any]] = {
    "relu": lambda x: np.maximum(x, 0),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": special.erf,
    "erfc": special.erfc,
    "gelu": lambda x: x * special.ndtr(x),
    "gelu_tanh": lambda x: x * special.expit(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)),
    "silu": lambda x: x * special.expit(x),
    "softplus": lambda x: np.logaddexp(x, 0),
}
