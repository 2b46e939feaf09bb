"""The vector instructions that make one vector from their registers VC and VD, and from an immediate."""

from engine.hardware.matrix_unit import INFINITY, MAGNITUDE, SIGN, exponent_of, top_bit
from engine.machine.compiled.records.core import Core, vector_at
from engine.machine.compiled.state import signed
from engine.machine.compiled.tensix import opcodes as op
from engine.machine.compiled.tensix.config import next_random
from engine.machine.compiled.tensix.marking import order
from engine.machine.compiled.tensix.vector.lanes import (
    CROSSED,
    ZERO_REGISTER,
    Lanes,
    derive,
    enabled,
    lane_numbers,
    lanes_of,
    marks_of,
    mask_of,
    register,
    set_marks,
    set_values,
    values_of,
)
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of
from engine.native.vectors import maximum, minimum, multiply_high, shift_signed, shuffler, to_float, where

_FRACTION = 0x7FFFFF
_NEAREST, _STOCHASTIC, _TOWARDS_ZERO = range(3)
ROTATE, SHIFT_IN_ZERO, SHIFT_BY_VECTOR, SHIFT_BY_IMMEDIATE = range(3, 7)  # Modes of SFPSHFT2.
_rotated = shuffler([lane - 1 if lane % 8 else lane + 7 for lane in range(32)])


@inlined
def _draw(core: Core) -> Lanes:
    state = values_of(address_of(core.random_lanes))
    set_values(address_of(core.random_lanes), where(mask_of(enabled(core)), next_random(state), state))
    return state


@inlined
def _shifted(value: Lanes, amount: Lanes, arithmetic: int) -> Lanes:
    right = shift_signed(value, -amount & 31) if arithmetic else value >> (-amount & 31)
    return where(amount < 0, right, value << (amount & 31))


@inlined
def _rounded(core: Core, mode: int, rounding: int, c: Lanes, distance: Lanes) -> Lanes:
    """SFPSTOCHRND. A fraction of 23 bits rounds up if it reaches the threshold."""
    threshold = _draw(core) & _FRACTION
    if rounding != _STOCHASTIC:
        threshold = lanes_of(0x400000 if rounding == _NEAREST else 0x800000)
    exponent, size = exponent_of(c), c & MAGNITUDE
    if mode < 2:
        lost_bits = 16 if mode else 13
        lost = c & (1 << lost_bits) - 1
        result = c - lost + where(lost << 23 - lost_bits >= threshold, 1 << lost_bits, 0)
        return where(exponent == 0, 0, where(exponent == 255, c & ~_FRACTION, result))
    limit = 65535 if mode == 6 else 32767 if mode == 7 else 127 if mode & 1 else 255
    if mode not in (4, 5):
        size, distance = where(exponent < 126, 0, c & _FRACTION | 0x800000), maximum(150 - exponent, 0)
    fraction = where(distance > 23, size >> distance - 23, size << 23 - distance) & _FRACTION
    size = minimum((size >> distance) + where((fraction >= threshold) & (size != 0), 1, 0), limit)
    return size | where(size == 0, 0, c & (SIGN if mode & 1 else 0))


@inlined
def _reciprocal(c: Lanes) -> Lanes:
    """To seven bits, from the middle of the interval that the first seven bits give."""
    divisor, quotient = 257 + 2 * (c >> 16 & 127), lanes_of(256)
    for bit in range(8):
        trial = quotient | 128 >> bit
        quotient = where(trial * divisor <= 1 << 17, trial, quotient)
    size = 253 - exponent_of(c) << 23 | (quotient + 1 >> 1) - 128 << 16
    return where(exponent_of(c) == 0, INFINITY, where(exponent_of(c) >= 253, 0, size)) | c & SIGN


@compiled
def compute(core: Core, result: int, word: int, vc: int, vd: int) -> bool:
    """False if the instruction is not modelled. `result` is neither operand."""
    opcode, mode, immediate = word >> 24, word & 15, signed(word >> 12, 12)
    c, d, zero = values_of(vc), values_of(vd), register(core, ZERO_REGISTER)
    first, second = vc, zero
    if opcode == op.SFPIADD:
        value, second = (c + immediate, zero) if mode & 1 else (c - d if mode & 2 else c + d, vd)
    elif opcode == op.SFPSHFT:
        value = _shifted(c if mode & 4 else d, lanes_of(immediate) if mode & 1 else c, mode & 2)
        first, second = zero if mode & 5 == 1 else vc, zero if mode & 4 else vd
    elif opcode in (op.SFPAND, op.SFPOR, op.SFPXOR):
        value, second = c & d if opcode == op.SFPAND else c | d if opcode == op.SFPOR else c ^ d, vd
    elif opcode == op.SFPNOT:
        value = ~c
    elif opcode == op.SFPEXEXP:
        value = exponent_of(c) - (0 if mode & 1 else 127)
    elif opcode == op.SFPEXMAN:
        value = c & _FRACTION | (0 if mode & 1 else 0x800000)
    elif opcode == op.SFPDIVP2:
        exponent = where(exponent_of(c) == 255, 255, exponent_of(c) + immediate) if mode & 1 else lanes_of(immediate)
        value = c & ~INFINITY | (exponent & 255) << 23
    elif opcode == op.SFPSETEXP:
        exponent, second = (lanes_of(immediate), zero) if mode & 1 else (d >> 23 if mode & 2 else d, vd)
        value = c & ~INFINITY | (exponent & 255) << 23
    elif opcode == op.SFPSETMAN:
        fraction, second = (lanes_of(immediate << 11), zero) if mode & 1 else (d, vd)
        value = c & ~_FRACTION | fraction & _FRACTION
    elif opcode == op.SFPSETSGN:
        sign, second = (lanes_of(immediate << 31), zero) if mode & 1 else (d, vd)
        value = c & MAGNITUDE | sign & SIGN
    elif opcode == op.SFPABS:
        value = where(c & MAGNITUDE > INFINITY, c, c & MAGNITUDE) if mode & 1 else maximum(c, -c)
    elif opcode == op.SFPLZ:
        c = c & MAGNITUDE if mode & 4 else c
        value = where(c < 0, 0, where(c == 0, 32, 31 - top_bit(c)))
    elif opcode == op.SFPMOV:
        value, first = (_draw(core), zero) if mode & 8 else (c ^ mode << 31, vc)
    elif opcode == op.SFPCAST and mode in (0, 3):
        value = (where(c < 0, -c, c) if mode else to_float(c & MAGNITUDE)) | c & SIGN
    elif opcode == op.SFPCAST and mode == 1:
        size = c & MAGNITUDE
        lost_bits = maximum(top_bit(size) - 23, 0)
        rounds_up = size << 32 - lost_bits >> 25 > _draw(core) >> 10 & 127
        value = to_float(size >> lost_bits << lost_bits) + where(rounds_up, 1, 0) | c & SIGN
    elif opcode == op.SFPSTOCHRND:
        value = _rounded(core, mode & 7, word >> 21 & 3, c, lanes_of(word >> 16 & 31) if mode & 8 else d & 31)
    elif opcode == op.SFPSHFT2 and mode in (SHIFT_BY_VECTOR, SHIFT_BY_IMMEDIATE):
        value = _shifted(d, c if mode == SHIFT_BY_VECTOR else lanes_of(immediate), 0)
        first, second = vc if mode == SHIFT_BY_VECTOR else zero, vd
    elif opcode == op.SFPSHFT2 and mode in (ROTATE, SHIFT_IN_ZERO):
        is_kept, marks = (lane_numbers() & 7 != 0) | (mode == ROTATE), marks_of(vc)
        set_values(result, where(is_kept, _rotated(c, c), 0))
        set_marks(result, where(is_kept, _rotated(marks, marks), 0))
        vector_at(result).origins = vector_at(vc).origins | CROSSED
        return True
    elif opcode == op.SFPSWAP:
        takes_c = order(c) < order(d) if mode == 1 else order(c) > order(d)
        derive(result, vc, vd)
        set_values(result, where(takes_c, c, d))
        set_marks(
            result,
            where(takes_c | (marks_of(vd) == 0), marks_of(vc), 0)
            | where(takes_c & (marks_of(vc) != 0), 0, marks_of(vd)),
        )
        return True
    elif opcode in (op.SFPLE, op.SFPGT):
        value, second = where(order(d) > order(c), -1, 0) ^ -(opcode == op.SFPLE), vd
    elif opcode == op.SFPMUL24:
        c, d, second = c & _FRACTION, d & _FRACTION, vd
        value = multiply_high(c << 9, d) if mode & 1 else c * d & _FRACTION
    elif opcode == op.SFPARECIP and mode < 2:
        value = where(d < 0, _reciprocal(c) & MAGNITUDE, c) if mode else _reciprocal(c)
    else:
        return False
    set_values(result, value)
    derive(result, first, second)
    return True
