"""Values ↔ bytes, exactly as the host and the device round them. The last axis is a page: a tile or a row."""

from functools import cache

import numpy as np

from engine.hardware.chunks import by_chunks
from engine.hardware.formats import BFLOAT16, EXPONENT_BYTES, FLOAT32, DataType
from engine.hardware.tiles import FACE, TILE_ELEMENTS

FULL_PRECISION = 23


def decode(raw: np.ndarray, dtype: DataType) -> np.ndarray:
    """Bytes → values of `dtype.native`. May be a view of `raw`."""
    if dtype.is_block:
        return by_chunks(lambda pages: _decode_block(pages, dtype), raw)
    return np.ascontiguousarray(raw).view(dtype.native)


def host_values(values: np.ndarray, dtype: DataType) -> np.ndarray:
    """Values as `dtype.native`, rounded as the host does. Block floats are rounded later, by `encode`."""
    if values.dtype == dtype.native:
        return values
    with np.errstate(all="ignore"):
        if dtype.is_integer:
            return values.astype(np.int64).astype(dtype.native)
        singles = values.astype(np.float32, copy=False)
        rounded = singles.astype(dtype.native, copy=False)
    if dtype is BFLOAT16 and singles.size and np.isnan(singles.max()):
        rounded.view(np.uint16)[np.isnan(singles)] = 0x7FC0
    return rounded


def encode(values: np.ndarray, dtype: DataType) -> np.ndarray:
    """Values → bytes, as the host converts them. May be a view of `values`."""
    values = np.ascontiguousarray(host_values(values, dtype))
    return by_chunks(lambda pages: _encode_block(pages, dtype), values) if dtype.is_block else values.view(np.uint8)


def _encode_block(values: np.ndarray, dtype: DataType) -> np.ndarray:
    bits = values.view(np.uint32)
    shared, significands = _align_to_group(bits)
    dropped = 24 - dtype.precision
    digits = (significands + ((1 << dropped - 1) - 1) + (significands >> dropped & 1)) >> dropped
    return _assemble_block(bits, shared, np.minimum(digits, (1 << dtype.precision) - 1), dtype)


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
        bits = np.where(np.isnan(singles), np.copysign(np.float32(np.inf), singles), singles).view(np.uint32)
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
        kept[magnitudes > 0x7F80] &= 0xFF80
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


def group_max(values: np.ndarray) -> np.ndarray:
    """The largest of each group of 16 along the last axis; halving is much faster than `max` over a short axis."""
    largest = values
    for _ in range(4):
        largest = np.maximum(largest[..., ::2], largest[..., 1::2])
    return largest


def block_codes(raw: np.ndarray, dtype: DataType) -> np.ndarray:
    """The sign and digits of each element of block-float tiles."""
    codes = raw[..., EXPONENT_BYTES:]
    if dtype.bits == 8:
        return codes
    pairs = codes.astype("<u2", order="C")
    return ((pairs | pairs << 4) & 0x0F0F).view(np.uint8)


def block_steps(raw: np.ndarray, dtype: DataType) -> np.ndarray:
    """For each element of block-float tiles, the distance between two neighbouring values under its exponent."""
    steps = _steps_by_exponent(dtype.precision).take(raw[..., :EXPONENT_BYTES], axis=0)
    return steps.reshape(*raw.shape[:-1], TILE_ELEMENTS)


@cache
def _steps_by_exponent(precision: int) -> np.ndarray:
    return np.ldexp(np.float32(1), np.arange(256, dtype=np.int32) - (126 + precision))[:, None].repeat(FACE, axis=1)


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


def _decode_block(raw: np.ndarray, dtype: DataType) -> np.ndarray:
    codes, exponents = block_codes(raw, dtype), raw[..., :EXPONENT_BYTES]
    leading = 1 << dtype.precision - 1
    digits = (codes & 2 * leading - 1).astype(np.float32, order="C")
    digits.view(np.uint32)[...] |= np.left_shift(codes >> dtype.precision, 31, dtype=np.uint32)
    with np.errstate(over="ignore"):
        values = np.multiply(digits, block_steps(raw, dtype), out=digits)
    if exponents.max(initial=0) == 255:
        values[(exponents == 255).repeat(FACE, axis=-1) & (codes & 2 * leading - 1 > leading)] = np.nan
    return values
