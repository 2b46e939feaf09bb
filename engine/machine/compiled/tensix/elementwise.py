"""The matrix unit's sums, differences and products of eight rows, element by element."""

from typing import Any

from engine.effects.marks import DATA
from engine.events import links
from engine.hardware import matrix_unit
from engine.hardware.matrix_unit import ROW_BYTES, SIGN
from engine.machine.compiled.records.core import Core, Pipe
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.records.world import world_at
from engine.machine.compiled.rows import add_link
from engine.machine.compiled.state import bits
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix import counters, dst, marking, sources
from engine.machine.compiled.tensix import opcodes as op
from engine.machine.compiled.tensix.config import config
from engine.machine.compiled.tensix.marking import is_zero
from engine.machine.compiled.tensix.sources import A, B
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, read8, read32
from engine.native.vectors import load_row8, load_row32, row_of, store_row8, store_row32, where

Row = Any


@inlined
def _small_integer(bits: Row) -> Row:
    magnitude = where(is_zero(bits), 0, bits >> 13 & 0x3FF)
    return where(bits < 0, -magnitude, magnitude)


@inlined
def _add_integer(term: Row, held: Row) -> Row:
    """DST holds a sign and a magnitude."""
    total = term + where(held < 0, -(held & ~SIGN), held)
    return where(total < 0, -total | SIGN, total)


@inlined
def _second_row(core: Core, first: int, row: int, flags: int) -> tuple[Row, Row]:
    """The values and marks that SrcB gives for a row, which may be a broadcast."""
    number = first if flags & links.SAME_ROW else first + row
    if flags & links.SAME_COLUMN:
        return row_of(read32(sources.values_at(core, number))), row_of(read8(sources.marks_at(core, number)))
    return load_row32(sources.values_at(core, number)), load_row8(sources.marks_at(core, number))


@compiled
def _mark_elementwise(core: Core, first: int, second: int, target: int, word: int, accumulates: int, wide: int) -> None:
    flags, multiplies = bits(word, 20, 19), word >> 24 == op.ELWMUL
    found = marking.union(sources.marks_at(core, first), 128) | marking.union(dst.marks_at(core, target), 128)
    found |= marking.union(sources.marks_at(core, second), 16 if flags & links.SAME_ROW else 128)
    for row in range(8):
        a, a_marks = load_row32(sources.values_at(core, first + row)), load_row8(sources.marks_at(core, first + row))
        b, b_marks = _second_row(core, second, row, flags)
        held_marks = load_row8(dst.marks_at(core, target + row))
        if not found & ~DATA:
            marks = a_marks | b_marks | held_marks if accumulates else a_marks | b_marks
        else:
            if multiplies:
                marks = marking.of_product(a, a_marks, b, b_marks)
            else:
                marks = marking.pure(a_marks | b_marks) if flags else marking.of_sum(a, a_marks, b, b_marks)
            if accumulates:
                own = where(is_zero(a) & (is_zero(b) | multiplies), 0, row_of(-1))
                marks = marking.of_sum(own, marks, dst.read(core, target + row, wide), held_marks)
        store_row8(dst.marks_at(core, target + row), marks)


@compiled
def run_elementwise(thread: Thread, core: Core, pipe: Pipe, word: int, phase: int) -> None:
    opcode, flags, integers = word >> 24, bits(word, 20, 19), config(core, settings.INTEGER_MATH)
    wide, accumulates = integers or config(core, settings.WIDE_DST), opcode == op.ELWMUL or word >> 21 & 1
    first, target = sources.math_row(core, A, pipe.counters[A] & -8), counters.dst_row(core, pipe, word) & -8
    second = sources.math_row(core, B, pipe.counters[B] if flags & links.SAME_ROW else pipe.counters[B] & -8)
    kept_a, kept_b = (
        (-1, -1) if integers else (sources.kept_bits_of(core, pipe, A), sources.kept_bits_of(core, pipe, B))
    )
    terms, wormhole = address_of(world_at(thread.world).scratch), not core.blackhole
    if not phase:
        _mark_elementwise(core, first, second, target, word, accumulates, wide)
        pattern = links.MULTIPLY if opcode == op.ELWMUL else links.ADD if opcode == op.ELWADD else links.SUBTRACT
        detail = flags | (links.ACCUMULATES if accumulates else 0)
        add_link(thread, pattern, dst.place(target), sources.place(first), sources.place(second), 128, detail)
    # Each stage goes through all the rows, so that the computer can overlap them.
    for row in range(8):
        a = load_row32(sources.values_at(core, first + row)) & kept_a
        b = _second_row(core, second, row, flags)[0] & kept_b ^ (SIGN if opcode == op.ELWSUB else 0)
        if opcode == op.ELWMUL:
            term, exponent = matrix_unit.product(a, b, phase)
        elif integers:
            term, exponent = _small_integer(a) + _small_integer(b), a
        else:
            term, exponent = matrix_unit.sum_of(a, b)
        store_row32(terms + 2 * row * ROW_BYTES, term)
        store_row32(terms + (2 * row + 1) * ROW_BYTES, exponent)
    for row in range(8):
        term, exponent = load_row32(terms + 2 * row * ROW_BYTES), load_row32(terms + (2 * row + 1) * ROW_BYTES)
        if integers:
            result = _add_integer(term, dst.read(core, target + row, wide) if accumulates else row_of(0))
        elif accumulates:
            result = matrix_unit.add_term(term, exponent, dst.read(core, target + row, wide), wide != 0, wormhole)
        else:
            result = matrix_unit.add_term(term, exponent, row_of(0), wide != 0, wormhole)
        dst.write(core, target + row, wide, result)
    dst.note_change(thread, target, wide, integers)
