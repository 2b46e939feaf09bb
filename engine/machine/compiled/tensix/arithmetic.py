"""The matrix unit's instructions that calculate. The first fidelity phase also passes on marks and leaves a link."""

from engine.effects.marks import DATA, PAD, SPOILED, UNSET
from engine.events import links
from engine.hardware import matrix_unit
from engine.hardware.matrix_unit import ROW_BYTES, WEIGHT_BYTES, WORK_BYTES
from engine.machine.compiled.records.core import Core, Pipe, core_at, pipe_at
from engine.machine.compiled.records.thread import Thread, thread_at
from engine.machine.compiled.records.world import World, world_at
from engine.machine.compiled.rows import add_link
from engine.machine.compiled.state import BLOCKED, RUNNING, bits
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix import counters, dst, marking, sources
from engine.machine.compiled.tensix import opcodes as op
from engine.machine.compiled.tensix.config import config, is_float, setting
from engine.machine.compiled.tensix.elementwise import run_elementwise
from engine.machine.compiled.tensix.marking import counts, is_zero, order
from engine.machine.compiled.tensix.requests import AT_ALL, FORMAT, MODE, STOCHASTIC, refuse
from engine.machine.compiled.tensix.sources import A, B
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, copy, differ, read8, read32
from engine.native.vectors import bits_of, load_row8, load_row32, maximum, row_of, store_row8, where

_FACE_BYTES = 16 * ROW_BYTES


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
    target, kept_b = counters.dst_row(core, pipe, word) & -count, sources.kept_bits_of(core, pipe, B)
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
        _weights(world, sources.values_at(core, face), face, sources.kept_bits_of(core, pipe, A), phase),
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
        sources.kept_bits_of(core, pipe, A),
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
    # Unless integer math is on, the unit takes the bits of a wide integer for a float.
    passes_for_float = is_float(code) or code == settings.INT32 or code == settings.INT16
    if not (adds if config(core, settings.INTEGER_MATH) else passes_for_float):
        return refuse(thread, word, FORMAT)
    if config(core, settings.STOCHASTIC_ROUNDING) & 1:
        return refuse(thread, word, STOCHASTIC)
    world_at(thread.world).used_matrix_unit = 1
    phase = pipe.fidelity + setting(core, pipe, settings.FIRST_PHASE) & 3
    pools = opcode in (op.GMPOOL, op.GAPOOL)
    if (pools and word >> 14 & 1) or (opcode == op.MVMUL and word >> 19 & 1):
        return refuse(thread, word, MODE)
    if adds or opcode == op.ELWMUL:
        run_elementwise(thread, core, pipe, word, 0 if adds else phase)
    elif opcode in (op.MVMUL, op.GAPOOL):
        _dot(thread, core, pipe, word, phase, 4 if pools else 8)
    elif opcode == op.GMPOOL:
        _maximum(thread, core, pipe, word)
    else:
        return refuse(thread, word, AT_ALL)
    counters.end_math(core, pipe, word >> 1 if pools and core.blackhole else word)
    sources.release(core, bits(word, 23, 22), setting(core, pipe, settings.KEEPS_SOURCES))
    return RUNNING
