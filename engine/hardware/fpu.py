"""The matrix unit's arithmetic, on operands that the unpacker has already cut to at most 10 fraction bits."""

from collections.abc import Callable
from enum import Enum

import numpy as np

from engine.hardware.codec import truncate

TF32_FRACTION = 10
BFLOAT16_FRACTION = 7
_EXPONENT = 0x7F800000
_LARGEST_SCALE = np.float32(2.0**113)


class MathFidelity(Enum):
    """The value is the number of partial products that a multiplication adds up."""

    LoFi = 1
    HiFi2 = 2
    HiFi3 = 3
    HiFi4 = 4


def add(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Both operands are rounded, ties away, to multiples of 2^(larger exponent − 10), and then summed."""
    scale = np.maximum(a.view(np.uint32) & _EXPONENT, b.view(np.uint32) & _EXPONENT).view(np.float32)
    # Adding 1.5·2^(exponent + 13) makes float32 itself round at that place; the nudge breaks ties away from zero.
    magic = scale * np.float32(12288)
    nudge = np.float32(1 + 2.0**-23)
    total = a * nudge
    total += magic
    total += b * nudge
    total -= magic
    if scale.max() > _LARGEST_SCALE:
        return np.where(scale > _LARGEST_SCALE, a + b, total)
    return total


def multiply(
    src_a: np.ndarray,
    src_b: np.ndarray,
    fidelity: MathFidelity,
    product: Callable[[np.ndarray, np.ndarray], np.ndarray] = np.multiply,
) -> np.ndarray:
    """The partial products of this fidelity. `product` may be any bilinear map, such as a matrix product."""
    whole_a = truncate(src_a, 9)
    if fidelity is MathFidelity.HiFi4:
        return product(whole_a, src_b)
    high_b = truncate(src_b, 6)
    if fidelity is MathFidelity.LoFi:
        return product(truncate(src_a, 4), high_b)
    total = product(whole_a, high_b)
    if fidelity is MathFidelity.HiFi3:
        low_b = np.where(np.isfinite(src_b), src_b - high_b, np.float32(0))
        return np.where(np.isfinite(total), total + product(truncate(src_a, 4), low_b), total)
    return total
