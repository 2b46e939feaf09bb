"""What a packer does to a row on its way to L1."""

from typing import Any

from engine.effects.marks import CRUSHED, DATA, PAD
from engine.hardware.matrix_unit import INFINITY, MAGNITUDE, SIGN, exponent_of
from engine.machine.compiled.records.core import Core
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix import dst
from engine.machine.compiled.tensix.config import config
from engine.machine.compiled.tensix.marking import is_zero
from engine.native.compiling import inlined
from engine.native.vectors import (
    add_floats,
    largest,
    minimum,
    shuffler,
    store_row8,
    store_row16,
    store_row32,
    where,
)

Row = Any
_evens, _odds = (shuffler([(2 * column + first) % 16 for column in range(16)]) for first in range(2))


@inlined
def _flushed(bits: Row) -> Row:
    return where(is_zero(bits), bits & SIGN, bits)


@inlined
def narrowed(core: Core, bits: Row, code: int, wide: int, is_raw: int) -> Row:
    """To the format between DST and L1. A float stays as the bits of float32."""
    if code == settings.INT16:
        return dst.shuffled(bits >> 16)
    if code == settings.INT8:
        if config(core, settings.PACK_READS_UNSIGNED):
            return where(bits < 0, 0, minimum(bits, 255))
        return bits >> 24 & 128 | minimum(bits & MAGNITUDE, 127)
    if code in (settings.FLOAT32, settings.INT32):
        return bits
    last_bit = 0x2000 if code == settings.TF32 else 0x10000 if code == settings.BFLOAT16 else 0x20000
    if is_raw:
        return bits & -last_bit
    rounded = minimum(bits & MAGNITUDE, INFINITY) + last_bit // 2 & -last_bit
    return where(is_zero(rounded if wide else bits), 0, rounded | bits & SIGN)


@inlined
def rectified(bits: Row, mode: int, threshold: int) -> Row:
    if mode == 3:
        bits = where(bits & -0x2000 > threshold, threshold, bits)
    return where(bits <= (threshold if mode == 2 else 0), 0, bits) if mode else bits


@inlined
def added(bits: Row, held: Row, width: int) -> Row:
    total = _flushed(add_floats(_flushed(bits), _flushed(held)))
    rounded = total + 0x7FFF + (total >> 16 & 1) if width == 16 else total
    return where(total & MAGNITUDE > INFINITY, 0x7FC00000, rounded)


@inlined
def block_codes(bits: Row, exponent: int, width: int) -> Row:
    own = exponent_of(bits)
    digits = where(own == 0, 0, bits >> 16 & 127 | 128)
    magnitude = minimum((digits >> exponent - own) + 1 >> 1, 127) >> 8 - width
    return where(magnitude == 0, 0, magnitude | bits >> 31 << width - 1)


@inlined
def crushed(bits: Row, marks: Row, width: int) -> Row:
    """Data that keeps at most one digit, because the padding of its row is so much larger."""
    sizes, is_padding = bits & MAGNITUDE, marks & PAD != 0
    dwarfed = largest(where(is_padding, sizes, 0)) - (max(width - 2, 3) << 23) > largest(where(is_padding, 0, sizes))
    return where((marks & DATA != 0) & (sizes != 0) & dwarfed, marks | CRUSHED, marks)


@inlined
def put_elements(values: int, marks_place: int, bits: Row, marks: Row, width: int) -> None:
    if width == 32:
        store_row32(values, bits)
        store_row32(marks_place, marks * 0x01010101)
    elif width == 16:
        store_row16(values, bits)
        store_row16(marks_place, marks * 0x0101)
    else:
        if width == 4:
            # Two elements share a byte, which is padding only if both are.
            even, odd = _evens(marks, marks), _odds(marks, marks)
            bits, marks = _evens(bits, bits) | _odds(bits, bits) << 4, (even | odd) & ~PAD | even & odd
        store_row8(values, bits)
        store_row8(marks_place, marks)
