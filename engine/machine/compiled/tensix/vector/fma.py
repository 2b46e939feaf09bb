"""The vector unit's multiply-add, bit for bit. It keeps three bits of the product below float32, and no subnormals."""

from engine.effects.marks import SPOILED
from engine.hardware.matrix_unit import INFINITY, MAGNITUDE, SIGN, exponent_of, top_bit
from engine.machine.compiled.records.core import Core
from engine.machine.compiled.tensix import marking
from engine.machine.compiled.tensix.vector.lanes import Lanes, derive, marks_of, packed_marks, set_marks, values_of
from engine.native.compiling import compiled, inlined
from engine.native.vectors import bits_of, loader, maximum, minimum, multiply_high, storer, where

_QUIET_NAN = 0x7FC00000
_load_part, _store_part = loader(8, 32), storer(8, 32)


@inlined
def _digits(bits: Lanes) -> Lanes:
    return where(exponent_of(bits) == 0, 0, bits & 0x7FFFFF | 0x800000)


@inlined
def _shifted(digits: Lanes, distance: Lanes) -> Lanes:
    """Lost bits stick to the last one, unless nothing is left."""
    kept = digits >> distance
    return where((kept != 0) & (kept << distance != digits), kept | 1, kept)


@inlined
def _exceptional(x: Lanes, y: Lanes, z: Lanes, overflows: Lanes, result: Lanes, wormhole: bool) -> Lanes:
    """On Wormhole, the digits of what would have been the result show through a NaN."""
    x_size, y_size, z_size, sign = x & MAGNITUDE, y & MAGNITUDE, z & MAGNITUDE, (x ^ y) & SIGN
    has_infinity = maximum(x_size, y_size) >= INFINITY
    cancels = (z_size == INFINITY) & (z ^ sign < 0) & (has_infinity | overflows & wormhole)
    invalid = (maximum(x_size, y_size) > INFINITY) | has_infinity & (minimum(x_size, y_size) < 0x800000) | cancels
    leaked = where(exponent_of(result) == 255, 0, result & MAGNITUDE) | INFINITY | 1
    not_a_number = where(invalid, sign, z & SIGN) | leaked if wormhole else leaked & 0 | _QUIET_NAN
    result = where(z_size == INFINITY, z, where(has_infinity | overflows, sign | INFINITY, result))
    return where(invalid | (z_size > INFINITY), not_a_number, result)


@inlined
def fused(x: Lanes, y: Lanes, z: Lanes, wormhole: bool) -> Lanes:
    """x × y + z, on the bits of float32."""
    x_digits, y_digits, addend, sign = _digits(x), _digits(y), _digits(z) << 3, (x ^ y) & SIGN
    product = multiply_high(x_digits << 8, y_digits << 4) | where(x_digits * y_digits & 0xFFFFF != 0, 1, 0)
    product_exponent = exponent_of(x) + exponent_of(y) - 127
    vanishes, overflows = (product == 0) | (product_exponent < 0), product_exponent >= 255
    product, product_exponent = where(vanishes, 0, product), where(vanishes, 0, minimum(product_exponent, 255))
    exponent = maximum(product_exponent, exponent_of(z))
    product, addend = _shifted(product, exponent - product_exponent), _shifted(addend, exponent - exponent_of(z))
    total = where(z ^ sign < 0, product - addend, product + addend)
    digits = maximum(total, -total)
    excess = top_bit(digits) - 26
    exponent += excess
    is_zero, zero = digits == 0, sign & z
    if wormhole:
        is_zero, zero, sticky = is_zero | (exponent < 0), sign & 0, digits & 1
    else:
        excess, exponent = where(exponent <= 0, excess + 1, excess), maximum(exponent, 0)
        sticky = where(digits & (excess | 1) != 0, 1, 0)
    digits = where(excess <= 0, digits << -excess, digits >> excess | sticky)
    size = (exponent << 23) + (digits >> 3 & 0x7FFFFF)
    size = where(exponent >= 255, INFINITY, size + where((digits & 7) + (size & 1) > 4, 1, 0))
    result = where(size >> 23 == 0, 0, size) | where((size >> 23 == 0) & wormhole, 0, total & SIGN ^ sign)
    result = where(is_zero, zero, result)
    if bits_of(overflows | (maximum(maximum(exponent_of(x), exponent_of(y)), exponent_of(z)) == 255)):
        return _exceptional(x, y, z, overflows, result, wormhole)
    return result


@compiled
def multiply_add(core: Core, result: int, a: int, b: int, c: int, negations: int) -> None:
    """Of three vectors, into one that is none of them. Bit 0 of `negations` is for the product, and bit 1 for `c`."""
    # All the lanes at once would not fit in the computer's registers.
    for part in range(0, 128, 32):
        x, z = _load_part(a + part) ^ negations << 31, _load_part(c + part) ^ negations >> 1 << 31
        _store_part(result + part, fused(x, _load_part(b + part), z, not core.blackhole))
    derive(result, a, b)
    derive(result, result, c)
    if bits_of(packed_marks(result) & SPOILED * 0x01010101 != 0):
        x, y, z = values_of(a), values_of(b), values_of(c)
        product = where(marking.is_zero(x) | marking.is_zero(y), 0, x)
        set_marks(result, marking.of_sum(product, marking.of_product(x, marks_of(a), y, marks_of(b)), z, marks_of(c)))
