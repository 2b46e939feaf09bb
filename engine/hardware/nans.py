"""How the chip treats NaN where numpy does otherwise: it has a place in the order of floats, which its sign decides."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def has_nan(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and values.size > 0 and bool(np.isnan(values.max()))


def _flipped(bits: np.ndarray) -> np.ndarray:
    """Between the bits of float32 and integers in the same order, either way."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


def by_bits(choose: Callable[..., np.ndarray], *operands: Any) -> np.ndarray:
    """A maximum, minimum or clamp as the chip takes it: NaN lies above inf, and a negative NaN below -inf."""
    chosen = choose(*operands)
    if not has_nan(chosen):
        return chosen
    ranks = (_flipped(np.asarray(operand, np.float32).view(np.int32)) for operand in operands)
    return _flipped(choose(*ranks)).view(np.float32)


def made_positive(result: np.ndarray, operands: Sequence[Any]) -> np.ndarray:
    """x86 gives a new NaN a minus sign and the chip does not, so after sqrt(-1) a relu would hide it."""
    if not has_nan(result):
        return result
    is_new = np.isnan(result)
    for operand in operands:
        is_new &= ~np.isnan(operand)
    return np.where(is_new, np.abs(result), result)
