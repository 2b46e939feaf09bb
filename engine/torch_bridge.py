"""The boundary with torch, which takes seconds to import and so is imported when first needed."""

import importlib
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np


@cache
def load_torch() -> Any:
    return importlib.import_module("torch")


def as_torch(values: np.ndarray) -> Any:
    """Shares memory with `values` where it can."""
    torch = load_torch()
    values = values if values.flags.writeable else values.copy()
    if values.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(values.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(values)


def as_numpy(tensor: Any) -> np.ndarray:
    """Shares memory with `tensor` where it can."""
    torch, tensor = load_torch(), tensor.detach().resolve_neg()
    if tensor.dtype is torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.numpy()
