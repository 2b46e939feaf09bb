"""The matrix unit's floating-point arithmetic, bit for bit, on rows of 16 lanes that hold the bits of float32.

Operands keep at most 10 fraction bits. There is no NaN: the largest exponent is an ordinary one, so 0 × inf is 0.
`wide` is a 32-bit DST. Wormhole has a fault in renormalising, so each function is told whether it is one.
"""

from typing import Any

from engine.native.compiling import compiled, inlined
from engine.native.pointers import read32
from engine.native.vectors import load_row32, maximum, minimum, row_of, shift_signed, store_row32, to_float, where

Row = Any
ROW_BYTES = 64
WEIGHT_BYTES = 3 * 16 * ROW_BYTES  # The room that `prepare_weights` needs.
_SIGN, _ABSENT = -0x80000000, -1000


@inlined
def exponent_of(bits: Row) -> Row:
    return bits >> 23 & 255


@inlined
def top_bit(magnitude: Row) -> Row:
    """The position of the highest set bit of a positive lane. Clearing the bit below it stops rounding from rising."""
    return (to_float(magnitude & ~(magnitude >> 1)) >> 23) - 127


@inlined
def _aligned(term: Row, distance: Row) -> Row:
    """Shifted right, with ties rounded up."""
    distance = minimum(distance, 30)
    return shift_signed(term + (1 << distance >> 1), distance)


@compiled
def accumulate(
    first: Row, first_exponent: Row, second: Row, second_exponent: Row, dst: Row, wide: bool, wormhole: bool
) -> Row:
    """DST plus two signed sums of products, each with its binary point after bit 23."""
    dst_exponent = exponent_of(dst)
    exponent = maximum(maximum(first_exponent, second_exponent), dst_exponent)
    first, second = _aligned(first, exponent - first_exponent), _aligned(second, exponent - second_exponent)
    held = _aligned(where(dst_exponent == 0, 0, dst & 0x7FFFFF | 0x800000), exponent - dst_exponent)
    if not wide:
        first, second, held = first + 0x1000 & ~0x1FFF, second + 0x1000 & ~0x1FFF, held + 0x1000 & ~0x1FFF
    total = first + second + where(dst < 0, -held, held)
    magnitude = maximum(total, -total)
    top = where((total == -1) & wormhole, 27, top_bit(magnitude))
    kept_bits = 23 if wide else 7
    digits = where(top > kept_bits, _aligned(magnitude, maximum(top - kept_bits, 0)), magnitude << kept_bits - top)
    digits <<= 23 - kept_bits
    result_exponent = exponent + top - 23 + (digits >> 24)
    result = where(result_exponent >= 255, 0x7F800000, result_exponent << 23 | digits & 0x7FFFFF) | total & _SIGN
    return where((total == 0) | (exponent <= 0) | (result_exponent <= 0), 0, result)


@inlined
def _slice_of_a(bits: Any, phase: int) -> Any:
    """The 5 bits of a SrcA operand that a fidelity phase multiplies."""
    return bits >> 14 & 31 if phase & 1 else bits >> 19 & 15 | 16


@inlined
def _slice_of_b(bits: Any, phase: int) -> Any:
    """The 7 bits of a SrcB operand."""
    return bits >> 10 & 0x78 if phase & 2 else bits >> 17 & 63 | 64


@inlined
def _product_bias(phase: int) -> int:
    return 127 + 5 * (phase & 1) + 7 * (phase >> 1)


@inlined
def multiply(a: Row, b: Row, dst: Row, phase: int, wide: bool, wormhole: bool) -> Row:
    """DST plus one of the four partial products."""
    exponent = exponent_of(a) + exponent_of(b) - _product_bias(phase)
    present = (exponent_of(a) != 0) & (exponent_of(b) != 0) & (exponent > 0)
    product = where(present, _slice_of_a(a, phase) * _slice_of_b(b, phase) << 13, 0)
    signed = where(a ^ b < 0, -product, product)
    return accumulate(signed, where(present, exponent, 0), row_of(0), row_of(0), dst, wide, wormhole)


@inlined
def _digits(bits: Row, exponent: Row) -> Row:
    """An addend's 11 digits at a larger exponent, with ties rounded away from zero."""
    own = exponent_of(bits)
    digits = _aligned(where(own == 0, 0, bits >> 13 & 0x3FF | 0x400), exponent - own)
    return where(bits < 0, -digits, digits)


@inlined
def add(a: Row, b: Row, dst: Row, wide: bool, wormhole: bool) -> Row:
    """DST plus the sum."""
    exponent = maximum(exponent_of(a), exponent_of(b))
    return accumulate(
        _digits(a, exponent) + _digits(b, exponent) << 13, exponent, row_of(0), row_of(0), dst, wide, wormhole
    )


@compiled
def prepare_weights(weights: int, src_a: int, kept_bits: int, phase: int, swapped: bool = False) -> None:
    """Split the 16×16 words at `src_a`, masked with `kept_bits`, into what `dot` needs. Both are addresses.

    With `swapped`, here and in `dot`, the matrix is SrcB transposed and the row is a column of SrcA.
    """
    for row in range(16):
        bits, place = load_row32(src_a + row * ROW_BYTES) & kept_bits, weights + 3 * row * ROW_BYTES
        store_row32(place, where(exponent_of(bits) == 0, _ABSENT, exponent_of(bits) - _product_bias(phase)))
        store_row32(place + ROW_BYTES, (_slice_of_b(bits, phase) if swapped else _slice_of_a(bits, phase)) << 1)
        store_row32(place + 2 * ROW_BYTES, shift_signed(bits, 31))


@inlined
def _sum_of_eight(weights: int, src_b: int, kept_bits: int, phase: int, swapped: bool) -> tuple[Row, Row]:
    """Each product is rounded to the largest exponent of its group before they are added."""
    largest, total = row_of(0), row_of(0)
    for term in range(8):
        exponent = exponent_of(read32(src_b + 4 * term))
        if exponent:
            largest = maximum(largest, load_row32(weights + 3 * term * ROW_BYTES) + exponent)
    for term in range(8):
        factor, place = read32(src_b + 4 * term) & kept_bits, weights + 3 * term * ROW_BYTES
        exponent = exponent_of(factor)
        if exponent:
            digits = _slice_of_a(factor, phase) if swapped else _slice_of_b(factor, phase)
            doubled = load_row32(place + ROW_BYTES) * digits
            rounded = (doubled >> largest - exponent - load_row32(place)) + 1 >> 1
            negative = load_row32(place + 2 * ROW_BYTES) ^ -(factor >> 31 & 1)
            total += (rounded ^ negative) - negative
    return where(largest > 0, total << 13, 0), largest


@inlined
def dot(
    weights: int, src_b: int, kept_bits: int, dst: Row, phase: int, wide: bool, wormhole: bool, swapped: bool = False
) -> Row:
    """DST plus the row of 16 words at `src_b` times the prepared 16×16 matrix, in one fidelity phase."""
    first, first_exponent = _sum_of_eight(weights, src_b, kept_bits, phase, swapped)
    second, second_exponent = _sum_of_eight(weights + 24 * ROW_BYTES, src_b + 32, kept_bits, phase, swapped)
    return accumulate(first, first_exponent, second, second_exponent, dst, wide, wormhole)
