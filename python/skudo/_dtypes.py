"""skudo's names for dtypes, and those of NumPy, ml_dtypes and PyTorch."""

import importlib
from functools import cache
from typing import Any

import numpy as np

FROM_ML_DTYPES = {"bf16": "bfloat16", "f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2"}
USUAL_NAMES = {
    "bool": "bool",
    **FROM_ML_DTYPES,
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
}
OWN_NAMES = {usual: own for own, usual in USUAL_NAMES.items()}


@cache
def name_of(dtype: Any) -> str:
    """skudo's name for any library's dtype, or for either kind of name."""
    name = np.dtype(dtype).name if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    if name not in USUAL_NAMES and name not in OWN_NAMES:
        raise TypeError(f"skudo has no dtype {name}")
    return OWN_NAMES.get(name, name)


def for_numpy(name: str) -> np.dtype[Any]:
    if name in FROM_ML_DTYPES:
        # Importing it teaches NumPy its names.
        importlib.import_module("ml_dtypes")
    return np.dtype(USUAL_NAMES[name])
