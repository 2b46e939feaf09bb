"""How version 1 unpacked, added, multiplied, rounded and packed."""

from collections.abc import Callable
from enum import Enum

import numpy as np

from engine.hardware.codec import decode, group_max, host_values
from engine.hardware.formats import BFLOAT16, FLOAT32, DataType
from engine.hardware.tiles import FACE

FULL_PRECISION = 23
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


def unpack(raw: np.ndarray, dtype: DataType, fraction_bits: int = FULL_PRECISION) -> np.ndarray:
    """Bytes → float32 or 32-bit integers, as the unpacker reads them: float32 is truncated to `fraction_bits`."""
    if dtype is BFLOAT16:
        return np.left_shift(raw.view(np.uint16), 16, dtype=np.uint32).view(np.float32)
    values = decode(raw, dtype)
    if dtype is FLOAT32:
        return truncate(values, fraction_bits)
    return values.astype(np.int32) if dtype.is_integer and dtype.bits < 32 else values


def pack(values: np.ndarray, dtype: DataType, precise: bool = False) -> np.ndarray:
    """The 32-bit contents of DST → bytes, as the packer writes them."""
    bits: np.ndarray = values.view(np.uint32)
    if dtype.is_integer or dtype is FLOAT32:
        return bits.astype(f"u{dtype.itemsize}", copy=False).view(np.uint8)
    singles = values.view(np.float32)
    if np.isnan(singles.max()):
        bits = np.where(np.isnan(singles), np.float32(np.inf), singles).view(np.uint32)
    if dtype is BFLOAT16:
        halves = ((bits + 0x8000) >> 16).astype(np.uint16)
        halves *= (halves & 0x7F80) != 0
        return halves.view(np.uint8)
    bits = bits & 0xFFFF0000 if precise else (bits + 0x10000) & 0xFFFE0000
    shared, significands = _align_to_group(bits)
    digits = np.minimum((significands + 0x10000) >> 17, 127)
    return _assemble_block(bits, shared, digits >> 7 - dtype.precision, dtype)


def repack_bfloat16(halves: np.ndarray) -> np.ndarray:
    """`pack` of unpacked bfloat16, without the detour through float32."""
    magnitudes = halves & 0x7FFF
    kept = halves * (magnitudes >= 0x80)
    if magnitudes.max() > 0x7F80:
        kept[magnitudes > 0x7F80] = 0x7F80
    return kept.view(np.uint8)


def lost_to_padding(values: np.ndarray, is_padding: np.ndarray, dtype: DataType) -> np.ndarray:
    """The data of each group whose padding is so much larger that even its largest value keeps at most one digit."""
    sizes = np.abs(values)
    data = group_max(np.where(is_padding, np.float32(0), sizes))
    padding = group_max(np.where(is_padding, np.where(np.isnan(sizes), np.float32(np.inf), sizes), np.float32(0)))
    dwarfed = padding / 2.0 ** max(dtype.precision - 1, 3) > data
    return dwarfed.repeat(FACE, axis=-1) & ~is_padding & (sizes > 0)


def truncate(values: np.ndarray, fraction_bits: int) -> np.ndarray:
    if fraction_bits >= FULL_PRECISION:
        return values
    return (values.view(np.uint32) & (0xFFFFFFFF << FULL_PRECISION - fraction_bits & 0xFFFFFFFF)).view(np.float32)


def round_ties_away(values: np.ndarray) -> np.ndarray:
    """To bfloat16 precision, as a 16-bit DST holds what the FPU gives it."""
    bits = values.view(np.uint32) + 0x8000
    bits &= 0xFFFF0000
    return bits.view(np.float32)


def round_ties_even(values: np.ndarray) -> np.ndarray:
    bits = values.view(np.uint32)
    rounded = bits >> 16
    rounded &= 1
    rounded += bits
    rounded += 0x7FFF
    rounded &= 0xFFFF0000
    return rounded.view(np.float32)


def _align_to_group(bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    exponents = (bits >> 23).astype(np.uint8)
    shared = group_max(exponents)
    shifts = np.minimum(shared.repeat(FACE, axis=-1) - exponents, 31)
    return shared, ((bits & 0x7FFFFF | 0x800000) >> shifts) * (exponents != 0)


def _assemble_block(bits: np.ndarray, shared: np.ndarray, digits: np.ndarray, dtype: DataType) -> np.ndarray:
    codes: np.ndarray = digits.astype(np.uint8)
    codes |= ((bits >= 0x80000000) & (codes != 0)).view(np.uint8) * np.uint8(1 << dtype.precision)
    if dtype.bits == 4:
        codes = codes[..., ::2] | codes[..., 1::2] << 4
    return np.concatenate([shared, codes], axis=-1)


ROUNDINGS = {
    "away": round_ties_away,
    "even": round_ties_even,
    "truncate": lambda values: truncate(values, 7),
}


def into_dst(values: np.ndarray, dtype: DataType, rounding: str | None) -> np.ndarray:
    held = np.ascontiguousarray(host_values(values, dtype))
    return (ROUNDINGS[rounding](held) if rounding and dtype is FLOAT32 else held).view(np.uint8)
