"""The matrix unit's floating-point arithmetic, bit for bit, on rows of 16 lanes that hold the bits of float32.

Operands keep at most 10 fraction bits. There is no NaN: the largest exponent is an ordinary one, so 0 × inf is 0.
`wide` is a 32-bit DST. Wormhole has a fault in renormalising, so each function is told whether it is one.
"""

from typing import Any

from engine.native.compiling import compiled, inlined
from engine.native.pointers import read32
from engine.native.vectors import (
    add_scaled_doubles,
    load_row32,
    maximum,
    maximum_of_halves,
    minimum,
    row_of,
    shift_signed,
    shuffler,
    store_row32,
    to_float,
    where,
)

Row = Any
ROW_BYTES = 64
# Weights are two rows of float64 for each term, and then their exponents.
_WEIGHT_EXPONENTS, WEIGHT_BYTES = 32 * ROW_BYTES, 40 * ROW_BYTES
# The work on one row of a product: its factors as float64, their exponents, the largest of each group, and its sum.
_FACTOR_EXPONENTS, _LARGEST, _SUMS, WORK_BYTES = (rows * ROW_BYTES for rows in (2, 3, 4, 6))
SIGN, MAGNITUDE, INFINITY, ONE = -0x80000000, 0x7FFFFFFF, 0x7F800000, 0x3F800000  # Bits of float32.
_PRESENT = 512  # It is added to the exponent of what is not zero, so that a sum tells whether both factors have it.
# A row is two rows of float64, of its even and its odd columns. These take the high words, or give the low ones.
_evens, _odds = (shuffler([n - 1 + odd if n & 1 else 16 for n in range(16)]) for odd in range(2))
_low_words = shuffler([n + 15 if n & 1 else n for n in range(16)])
_upper_eight = shuffler([8 + n % 8 for n in range(16)])


@inlined
def exponent_of(bits: Row) -> Row:
    return bits >> 23 & 255


@inlined
def top_bit(magnitude: Row) -> Row:
    """The position of the highest set bit of a positive lane. Clearing the bit below it stops rounding from rising."""
    return (to_float(magnitude & ~(magnitude >> 1)) >> 23) - 127


@inlined
def _aligned(doubled: Row, distance: Row, dropped: int) -> Row:
    """Half of a term, shifted right by a distance and then by some more bits. Each shift rounds ties up."""
    return shift_signed(shift_signed(doubled, distance) + (1 << dropped | 1), dropped + 1)


@inlined
def _accumulate(
    first: Row, first_exponent: Row, second: Row, second_exponent: Row, dst: Row, wide: bool, wormhole: bool
) -> Row:
    """DST plus two signed sums of products, each with its binary point after bit 10."""
    dst_exponent, dropped = exponent_of(dst), 0 if wide else 13
    exponent = maximum(maximum(first_exponent, second_exponent), dst_exponent)
    held = _aligned(where(dst_exponent == 0, 0, (dst & 0x7FFFFF | 0x800000) << 1), exponent - dst_exponent, dropped)
    negative = shift_signed(dst, 31)
    total = (held ^ negative) - negative + _aligned(first << 14, exponent - first_exponent, dropped)
    total += _aligned(second << 14, exponent - second_exponent, dropped)
    magnitude = maximum(total, -total)
    # A conversion to float32 normalises. Ties are rounded away from zero, which takes a nudge where it rounds.
    if wide:
        magnitude = where((total == -1) & wormhole, 1 << 27, magnitude)
        size, exponent_at_one = to_float(magnitude << 1 | where(magnitude > 0xFFFFFF, 1, 0)), 151
    else:
        size, exponent_at_one = to_float(magnitude) + 0x8000 & -0x10000, 137
    result_exponent = (size >> 23) + exponent - exponent_at_one
    result = where(result_exponent >= 255, INFINITY, result_exponent << 23 | size & 0x7FFFFF) | total & SIGN
    return where((total != 0) & (exponent > 0) & (result_exponent > 0), result, 0)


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
def product(a: Row, b: Row, phase: int) -> tuple[Row, Row]:
    """One of the four partial products, as a term and its exponent."""
    exponent = exponent_of(a) + exponent_of(b) - _product_bias(phase)
    present = minimum(minimum(exponent_of(a), exponent_of(b)), exponent) > 0
    size, negative = _slice_of_a(a, phase) * _slice_of_b(b, phase), shift_signed(a ^ b, 31)
    return where(present, (size ^ negative) - negative, 0), where(present, exponent, 0)


@inlined
def _digits(bits: Row, exponent: Row) -> Row:
    """An addend's 11 digits at a larger exponent, with ties rounded away from zero."""
    own = exponent_of(bits)
    digits = _aligned(where(own == 0, 0, bits >> 12 & 0x7FE | 0x800), exponent - own, 0)
    return (digits ^ shift_signed(bits, 31)) - shift_signed(bits, 31)


@inlined
def sum_of(a: Row, b: Row) -> tuple[Row, Row]:
    """As a term and its exponent."""
    exponent = maximum(exponent_of(a), exponent_of(b))
    return _digits(a, exponent) + _digits(b, exponent), exponent


@inlined
def add_term(term: Row, exponent: Row, dst: Row, wide: bool, wormhole: bool) -> Row:
    return _accumulate(term, exponent, row_of(0), row_of(0), dst, wide, wormhole)


@inlined
def _put_doubles(place: int, bits: Row, digits: Row, nudge: int) -> Row:
    """The signed digits times two to the exponent, as float64, which holds any product. It gives the exponents."""
    exponent = exponent_of(bits)
    high = (to_float(digits) >> 3) + (exponent + (1023 - 127) << 20 | nudge) | bits & SIGN
    high = where((exponent == 0) | (digits == 0), 0, high)
    store_row32(place, _evens(high, row_of(0)))
    store_row32(place + ROW_BYTES, _odds(high, row_of(0)))
    return where(exponent == 0, 0, exponent + _PRESENT)


@inlined
def _put_weight(weights: int, src_a: int, term: int, kept_bits: int, phase: int, swapped: bool) -> Row:
    """It is a little too large, so that a product which would tie is rounded away from zero."""
    bits = load_row32(src_a + term * ROW_BYTES) & kept_bits
    digits = _slice_of_b(bits, phase) if swapped else _slice_of_a(bits, phase)
    return _put_doubles(weights + 2 * term * ROW_BYTES, bits, digits, 1)


@compiled
def prepare_weights(weights: int, src_a: int, kept_bits: int, phase: int, swapped: bool) -> None:
    """Turn the 16×16 words at `src_a`, masked with `kept_bits`, into what `sum_products` needs. Both are addresses.

    With `swapped`, here and there, the matrix is SrcB transposed and the row is a column of SrcA.
    """
    for term in range(8):
        first = _put_weight(weights, src_a, term, kept_bits, phase, swapped)
        second = _put_weight(weights, src_a, term + 8, kept_bits, phase, swapped)
        store_row32(weights + _WEIGHT_EXPONENTS + term * ROW_BYTES, first | second << 16)


@inlined
def _prepare_factors(work: int, bits: Row, phase: int, swapped: bool) -> None:
    digits = _slice_of_a(bits, phase) if swapped else _slice_of_b(bits, phase)
    exponents = _put_doubles(work, bits, digits, 0)
    # The two groups of eight terms share each lane.
    store_row32(work + _FACTOR_EXPONENTS, exponents | _upper_eight(exponents, exponents) << 16)


@inlined
def _find_largest(work: int, weights: int) -> None:
    largest = row_of(2 * _PRESENT * 0x10001)
    for term in range(8):
        of_weight = load_row32(weights + _WEIGHT_EXPONENTS + term * ROW_BYTES)
        largest = maximum_of_halves(largest, of_weight + read32(work + _FACTOR_EXPONENTS + 4 * term))
    store_row32(work + _LARGEST, largest - 2 * _PRESENT * 0x10001)


@inlined
def _sum_of_eight(work: int, weights: int, group: int) -> None:
    """Each product is rounded to the largest exponent of its group.

    They are added to a float64 whose last bit has that weight. So each addition rounds, and the low word is the sum.
    """
    start = (load_row32(work + _LARGEST) >> 16 * group << 20) + (1023 + 52 << 20 | 1 << 19)
    evens, odds = _evens(start, row_of(0)), _odds(start, row_of(0))
    for term in range(8 * group, 8 * group + 8):
        weight, factor = weights + 2 * term * ROW_BYTES, work + (term & 1) * ROW_BYTES + (term >> 1) * 8
        evens = add_scaled_doubles(evens, load_row32(weight), factor)
        odds = add_scaled_doubles(odds, load_row32(weight + ROW_BYTES), factor)
    store_row32(work + _SUMS + group * ROW_BYTES, _low_words(evens, odds))


@compiled
def sum_products(work: int, weights: int, src_b: int, rows: int, kept_bits: int, phase: int, swapped: bool) -> None:
    """Of some rows of 16 words at `src_b` and the prepared matrix, in one fidelity phase. Each row needs its work.

    Each stage goes through all the rows, so that the computer can overlap them.
    """
    for row in range(rows):
        _prepare_factors(work + row * WORK_BYTES, load_row32(src_b + row * ROW_BYTES) & kept_bits, phase, swapped)
    for row in range(rows):
        _find_largest(work + row * WORK_BYTES, weights)
    for row in range(rows):
        _sum_of_eight(work + row * WORK_BYTES, weights, 0)
        _sum_of_eight(work + row * WORK_BYTES, weights, 1)


@inlined
def add_sums(work: int, dst: Row, phase: int, wide: bool, wormhole: bool) -> Row:
    """DST plus one row's sums of products."""
    largest = load_row32(work + _LARGEST)
    first_exponent, second_exponent = (largest & 0xFFFF) - _product_bias(phase), (largest >> 16) - _product_bias(phase)
    first = where(first_exponent > 0, load_row32(work + _SUMS), 0)
    second = where(second_exponent > 0, load_row32(work + _SUMS + ROW_BYTES), 0)
    return _accumulate(first, first_exponent, second, second_exponent, dst, wide, wormhole)
