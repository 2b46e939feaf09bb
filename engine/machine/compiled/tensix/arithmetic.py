"""The matrix unit's instructions that calculate. The first fidelity phase also passes on marks and leaves a link."""

from typing import Any

from engine.effects.marks import DATA, PAD, SPOILED, UNSET
from engine.events import links
from engine.hardware import matrix_unit
from engine.hardware.matrix_unit import ROW_BYTES, WEIGHT_BYTES, WORK_BYTES
from engine.machine.compiled.rows import add_link
from engine.machine.compiled.state import (
    BLOCKED,
    RUNNING,
    Core,
    Pipe,
    Thread,
    World,
    bits,
    core_at,
    pipe_at,
    thread_at,
    world_at,
)
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix import counters, dst, marking, sources
from engine.machine.compiled.tensix import opcodes as op
from engine.machine.compiled.tensix.config import config, is_float, setting
from engine.machine.compiled.tensix.marking import counts, is_zero, order
from engine.machine.compiled.tensix.requests import AT_ALL, FORMAT, MODE, STOCHASTIC, refuse
from engine.machine.compiled.tensix.sources import A, B
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, copy, differ, read8, read32
from engine.native.vectors import bits_of, load_row8, load_row32, maximum, row_of, store_row8, store_row32, where

Row = Any
_SIGN, _FACE_BYTES = -0x80000000, 16 * ROW_BYTES


@inlined
def _kept_bits(core: Core, pipe: Pipe, source: int) -> int:
    return sources.kept_bits(sources.format_of(core, pipe, source, source))


@inlined
def _small_integer(bits: Row) -> Row:
    magnitude = where(is_zero(bits), 0, bits >> 13 & 0x3FF)
    return where(bits < 0, -magnitude, magnitude)


@inlined
def _add_integer(term: Row, held: Row) -> Row:
    """DST holds a sign and a magnitude."""
    total = term + where(held < 0, -(held & ~_SIGN), held)
    return where(total < 0, -total | _SIGN, total)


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
def _elementwise(thread: Thread, core: Core, pipe: Pipe, word: int, phase: int) -> None:
    opcode, flags, integers = word >> 24, bits(word, 20, 19), config(core, settings.INTEGER_MATH)
    wide, accumulates = integers or config(core, settings.WIDE_DST), opcode == op.ELWMUL or word >> 21 & 1
    first, target = sources.math_row(core, A, pipe.counters[A] & -8), counters.dst_row(core, pipe, word) & -8
    second = sources.math_row(core, B, pipe.counters[B] if flags & links.SAME_ROW else pipe.counters[B] & -8)
    kept_a, kept_b = (-1, -1) if integers else (_kept_bits(core, pipe, A), _kept_bits(core, pipe, B))
    terms, wormhole = address_of(world_at(thread.world).scratch), not core.blackhole
    if not phase:
        _mark_elementwise(core, first, second, target, word, accumulates, wide)
        pattern = links.MULTIPLY if opcode == op.ELWMUL else links.ADD if opcode == op.ELWADD else links.SUBTRACT
        detail = flags | (links.ACCUMULATES if accumulates else 0)
        add_link(thread, pattern, dst.place(target), sources.place(first), sources.place(second), 128, detail)
    # Each stage goes through all the rows, so that the computer can overlap them.
    for row in range(8):
        a = load_row32(sources.values_at(core, first + row)) & kept_a
        b = _second_row(core, second, row, flags)[0] & kept_b ^ (_SIGN if opcode == op.ELWSUB else 0)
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


@compiled
def _mark_spoiled_dot(core: Core, face: int, factors: int, row: int, wide: int) -> None:
    """Padding spoils a sum only where it is not zero, and meets a factor that is not zero."""
    every, counted = row_of(0), row_of(0)
    for term in range(16):
        a, a_marks = load_row32(sources.values_at(core, face + term)), load_row8(sources.marks_at(core, face + term))
        b = row_of(read32(sources.values_at(core, factors) + 4 * term))
        b_marks = row_of(read8(sources.marks_at(core, factors) + term))
        both = marking.pure(a_marks | b_marks)
        every |= both & (DATA | PAD)
        counted |= where(counts(a, a_marks) & counts(b, b_marks), both, 0)
    held_marks = load_row8(dst.marks_at(core, row))
    counted |= where(counts(dst.read(core, row, wide), held_marks), held_marks, 0)
    store_row8(dst.marks_at(core, row), marking.mixed(every | held_marks | counted, counted))


@inlined
def _weights(world: World, values: int, face: int, kept_bits: int, phase: int) -> int:
    """A face is multiplied many times, and to compare it is much quicker than to prepare it."""
    entry = (face >> 4 & 3) * 4 + phase
    last, weights = (
        address_of(world.weighed_faces) + entry * _FACE_BYTES,
        address_of(world.weights) + entry * WEIGHT_BYTES,
    )
    if world.weighed_bits[entry] != kept_bits or differ(last, values, _FACE_BYTES):
        world.weighed_bits[entry] = kept_bits
        copy(last, values, _FACE_BYTES)
        matrix_unit.prepare_weights(weights, values, kept_bits, phase, False)
    return weights


@compiled
def _dot(thread: Thread, core: Core, pipe: Pipe, word: int, phase: int, count: int) -> None:
    wide, world, wormhole = config(core, settings.WIDE_DST), world_at(thread.world), not core.blackhole
    face, factors = (
        sources.math_row(core, A, min(pipe.counters[A] & -8, 48)),
        sources.math_row(core, B, pipe.counters[B] & -8),
    )
    target, kept_b = counters.dst_row(core, pipe, word) & -count, _kept_bits(core, pipe, B)
    if not phase:
        found = marking.union(sources.marks_at(core, face), 256) | marking.union(
            sources.marks_at(core, factors), 16 * count
        )
        is_spoiled = (found | marking.union(dst.marks_at(core, target), 16 * count)) & SPOILED
        for row in range(count):
            if is_spoiled:
                _mark_spoiled_dot(core, face, factors + row, target + row, wide)
            else:
                store_row8(dst.marks_at(core, target + row), load_row8(dst.marks_at(core, target + row)) | found)
        add_link(
            thread,
            links.DOT,
            dst.place(target),
            sources.place(face),
            sources.place(factors),
            16 * count,
            links.ACCUMULATES,
        )
    weights, work = (
        _weights(world, sources.values_at(core, face), face, _kept_bits(core, pipe, A), phase),
        address_of(world.scratch),
    )
    # A sum down the columns has only one row of factors.
    used = count
    while used and not bits_of(load_row32(sources.values_at(core, factors + used - 1)) != 0):
        used -= 1
    matrix_unit.sum_products(work, weights, sources.values_at(core, factors), used, kept_b, phase, False)
    for row in range(count):
        held = dst.read(core, target + row, wide)
        if row < used:
            held = matrix_unit.add_sums(work + row * WORK_BYTES, held, phase, wide != 0, wormhole)
        elif bits_of(held != 0):
            held = matrix_unit.add_term(row_of(0), row_of(0), held, wide != 0, wormhole)
        dst.write(core, target + row, wide, held)
    dst.note_change(thread, target, wide, 0)


@compiled
def _maximum(thread: Thread, core: Core, pipe: Pipe, word: int) -> None:
    """SrcB scales each row by its exponent alone. A cleared row of DST loses to everything."""
    wide, kept, target = (
        config(core, settings.WIDE_DST),
        _kept_bits(core, pipe, A),
        counters.dst_row(core, pipe, word) & -4,
    )
    face, scalers = (
        sources.math_row(core, A, min(pipe.counters[A] & -8, 48)),
        sources.math_row(core, B, pipe.counters[B] & -8),
    )
    best = dst.read(core, target, wide) & -0x2000 if core.dst_valid[dst.physical(target, wide)] else row_of(-0x2000)
    every = winner = load_row8(dst.marks_at(core, target))
    for term in range(16):
        scale = read32(sources.values_at(core, scalers) + 4 * term) >> 23 & 255
        if not scale:
            continue
        a, marks = (
            load_row32(sources.values_at(core, face + term)) & kept,
            load_row8(sources.marks_at(core, face + term)),
        )
        exponent = maximum(matrix_unit.exponent_of(a) + scale - 127, 0)
        a = where(is_zero(a) | (exponent == 0), 0, a & ~0x7F800000 | where(exponent > 255, 255, exponent) << 23)
        wins = order(a) > order(best)
        winner = where(wins | (a == best) & (marks & PAD == 0), marks, winner)
        best, every = where(wins, a, best), every | marks
    for row in range(4):
        dst.write(core, target + row, wide, row_of(0) if row else best)
        store_row8(dst.marks_at(core, target + row), row_of(0) if row else marking.mixed(every, winner | every & UNSET))
    add_link(thread, links.ZERO, dst.place(target + 1), 0, 0, 48, 0)
    add_link(
        thread, links.MAXIMUM, dst.place(target), sources.place(face), sources.place(scalers), 16, links.ACCUMULATES
    )
    dst.note_change(thread, target, wide, 0)


def entry(thread_address: int, word: int, _: int) -> int:
    thread = thread_at(thread_address)
    core, pipe, opcode = core_at(thread.core), pipe_at(thread.pipe), word >> 24
    if not (sources.is_ready(core, A) and sources.is_ready(core, B)):
        return BLOCKED
    adds, code = opcode in (op.ELWADD, op.ELWSUB), sources.format_of(core, pipe, A, A)
    if not (adds if config(core, settings.INTEGER_MATH) else is_float(code)):
        return refuse(thread, word, FORMAT)
    if config(core, settings.STOCHASTIC_ROUNDING) & 1:
        return refuse(thread, word, STOCHASTIC)
    world_at(thread.world).has_calculated = 1
    phase = pipe.fidelity + setting(core, pipe, settings.FIRST_PHASE) & 3
    pools = opcode in (op.GMPOOL, op.GAPOOL)
    if (pools and word >> 14 & 1) or (opcode == op.MVMUL and word >> 19 & 1):
        return refuse(thread, word, MODE)
    if adds or opcode == op.ELWMUL:
        _elementwise(thread, core, pipe, word, 0 if adds else phase)
    elif opcode in (op.MVMUL, op.GAPOOL):
        _dot(thread, core, pipe, word, phase, 4 if pools else 8)
    elif opcode == op.GMPOOL:
        _maximum(thread, core, pipe, word)
    else:
        return refuse(thread, word, AT_ALL)
    counters.end_math(core, pipe, word >> 1 if pools and core.blackhole else word)
    sources.release(core, bits(word, 23, 22), setting(core, pipe, settings.KEEPS_SOURCES))
    return RUNNING
