"""How an unpacker reads a row of each format."""

from typing import Any

from engine.hardware.matrix_unit import SIGN, top_bit
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix import dst
from engine.machine.compiled.tensix.marking import is_zero
from engine.native.compiling import inlined
from engine.native.vectors import (
    load_row8,
    load_row16,
    load_row32,
    row_columns,
    shuffler,
    where,
)

Row = Any
_each_twice = shuffler([column // 2 for column in range(16)])


@inlined
def elements_at(place: int, width: int) -> Row:
    if width == 32:
        return load_row32(place)
    if width == 16:
        return load_row16(place)
    pairs = load_row8(place)
    return pairs if width == 8 else _each_twice(pairs, pairs)


@inlined
def element_marks(place: int, width: int) -> Row:
    """Each element has those of all its bytes."""
    marks = elements_at(place, width)
    marks |= marks >> 16
    return marks | marks >> 8


@inlined
def _from_block(codes: Row, exponent: int) -> Row:
    """A negative zero stands for minus infinity."""
    magnitude = codes & 127
    top = top_bit(magnitude)
    value = (exponent + top - 6 & 255) << 23 | magnitude << 23 - top & 0x7F0000
    return where(magnitude == 0, where(codes > 127, 0x7F800000, 0), value) | codes << 24 & SIGN


@inlined
def converted(raw: Row, code: int, output_code: int, exponent: int, unsigned: int) -> Row:
    """As the bits that a source register or a wide DST holds."""
    if code == settings.BFLOAT16:
        return raw << 16
    if code == settings.BFLOAT8:
        return _from_block(raw, exponent)
    if code == settings.BFLOAT4:
        return _from_block(raw << 4 - 4 * (row_columns() & 1) & 0xF0, exponent)
    if code == settings.INT16:
        return dst.unshuffled(raw) << 16
    if code == settings.INT8:
        magnitude = raw if unsigned else raw & 127
        return where(magnitude == 0, 0, 16 << 23 | magnitude << 13) | raw - magnitude << 24
    return where(is_zero(raw), raw & SIGN, raw & -0x10000) if output_code == settings.BFLOAT16 else raw
