"""The matrix unit's instructions that move, transpose or clear rows."""

from engine.events import links
from engine.machine.compiled import rows
from engine.machine.compiled.records.core import Core, Pipe, core_at, pipe_at
from engine.machine.compiled.records.thread import Thread, thread_at
from engine.machine.compiled.records.world import world_at
from engine.machine.compiled.rows import add_link
from engine.machine.compiled.state import BLOCKED, RUNNING, bits
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix import counters, dst, sources
from engine.machine.compiled.tensix import opcodes as op
from engine.machine.compiled.tensix.config import config, is_float, setting
from engine.machine.compiled.tensix.marking import is_zero
from engine.machine.compiled.tensix.requests import AT_ALL, FORMAT, refuse
from engine.machine.compiled.tensix.sources import A, B
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, copy, fill, read8, read32
from engine.native.vectors import load_row8, load_row32, row_of, store_row8, store_row32, where

_TRANSPOSED_ROW = 16  # TRNSPSRCB works on the face that starts here.


@inlined
def _can_move(code: int) -> bool:
    return is_float(code) or settings.INT32 <= code <= settings.INT16


@compiled
def _to_dst(thread: Thread, core: Core, pipe: Pipe, word: int, source: int) -> int:
    if not sources.is_ready(core, source):
        return BLOCKED
    code, kept = sources.format_of(core, pipe, A, source), -1
    if not _can_move(code):
        return refuse(thread, word, FORMAT)
    mode = bits(word, 13, 11) if core.blackhole and source == B else bits(word, 14 if source == B else 13, 12)
    count, flags = 8 if mode & 2 else 4 if mode & 4 else 1, 0
    if source == B:
        kept, flags = (
            sources.kept_bits_of(core, pipe, B),
            mode & (links.SAME_COLUMN | links.SAME_ROW),
        )
    first_row = bits(word, 22, 17) + pipe.counters[source]
    first = sources.math_row(core, source, first_row if flags & links.SAME_ROW else first_row & -count)
    target, low_half = counters.dst_row(core, pipe, word) & -count, word >> 23 & 1
    wide = low_half or core.narrow_is_high or code == settings.TF32
    flushes = not config(core, settings.KEEPS_SUBNORMALS)
    for row in range(count):
        number = first if flags & links.SAME_ROW else first + row
        values, marks = load_row32(sources.values_at(core, number)), load_row8(sources.marks_at(core, number))
        if flags & links.SAME_COLUMN:
            values, marks = (
                row_of(read32(sources.values_at(core, number))),
                row_of(read8(sources.marks_at(core, number))),
            )
        values = where(is_zero(values) & flushes, 0, values & kept)
        if low_half:
            values = dst.read(core, target + row, 1) & -0x10000 | dst.shuffled(values >> 16)
        dst.write(core, target + row, wide, values)
        store_row8(dst.marks_at(core, target + row), marks)
    add_link(thread, links.MOVE, dst.place(target), sources.place(first), 0, 16 * count, flags)
    dst.note_change(thread, target, wide, not is_float(code))
    return RUNNING


@compiled
def _from_dst(thread: Thread, core: Core, pipe: Pipe, word: int, source: int) -> int:
    code, count = sources.format_of(core, pipe, A, source), 4 if word >> 13 & 1 else 1
    if not _can_move(code):
        return refuse(thread, word, FORMAT)
    wide = config(core, settings.WIDE_DST) or config(core, settings.INTEGER_MATH)
    first = counters.dst_row(core, pipe, word) & -count
    target = sources.math_row(core, source, bits(word, 22, 17) + pipe.counters[source] & -count)
    for row in range(count):
        values = dst.read(core, first + row, wide)
        if word >> 23 & 1:
            values = dst.unshuffled(values & 0xFFFF) << 16
        store_row32(sources.values_at(core, target + row), values & sources.kept_bits(code))
    copy(sources.marks_at(core, target), dst.marks_at(core, first), 16 * count)
    add_link(thread, links.MOVE, sources.place(target), dst.place(first), 0, 16 * count, 0)
    return RUNNING


@inlined
def _between_sources(thread: Thread, core: Core, pipe: Pipe, word: int) -> int:
    if not sources.is_ready(core, B):
        return BLOCKED
    count, flushes = 4 if word >> 13 & 1 else 1, not config(core, settings.KEEPS_SUBNORMALS)
    first = sources.math_row(core, B, word + pipe.counters[B] & -count)
    target = sources.math_row(core, A, bits(word, 22, 17) + pipe.counters[A] & -count)
    for row in range(count):
        values = load_row32(sources.values_at(core, first + row))
        store_row32(sources.values_at(core, target + row), where(is_zero(values) & flushes, 0, values))
    copy(sources.marks_at(core, target), sources.marks_at(core, first), 16 * count)
    add_link(thread, links.MOVE, sources.place(target), sources.place(first), 0, 16 * count, 0)
    return RUNNING


@inlined
def _transpose(thread: Thread, core: Core) -> int:
    if not sources.is_ready(core, B):
        return BLOCKED
    face = sources.math_row(core, B, _TRANSPOSED_ROW)
    sources.transpose_face(core, face)
    add_link(thread, links.TRANSPOSE, sources.place(face), sources.place(face), 0, 256, 0)
    return RUNNING


@compiled
def _clear_rows(thread: Thread, core: Core, first: int, count: int, wide: int) -> None:
    for row in range(first, first + count):
        core.dst_valid[dst.physical(row, wide)] = 0
        fill(dst.marks_at(core, row), 0, 16)
    add_link(thread, links.ZERO, dst.place(first), 0, 0, 16 * count, 0)
    kind = core.slot_kinds[(first & dst.ROWS - 1) // dst.ROWS_A_SLOT]
    if kind:
        dst.note_change(thread, first, kind & dst.WIDE, kind & dst.INTEGER)


@compiled
def _clear_slots(thread: Thread, core: Core, first: int, count: int) -> None:
    """A slot without a kind is shown as zeros, so this needs no write."""
    rows.flush(thread)
    fill(address_of(core.dst_valid) + first, 0, count)
    for slot in range(first // dst.ROWS_A_SLOT, (first + count) // dst.ROWS_A_SLOT):
        if core.slot_kinds[slot]:
            core.slot_kinds[slot] = 0
            fill(dst.marks_at(core, slot * dst.ROWS_A_SLOT), 0, 16 * dst.ROWS_A_SLOT)
    if not thread.booting:
        add_link(thread, links.ZERO, dst.place(first), 0, 0, 16 * count, 0)
        world_at(thread.world).status_changed = world_at(thread.world).pending = 1


@inlined
def _clear_dst(thread: Thread, core: Core, pipe: Pipe, word: int) -> None:
    mode, wide, which = bits(word, 20, 19), word >> (18 if core.blackhole else 21) & 1, word & 1023
    if mode >= 2:
        half = dst.ROWS // 2
        _clear_slots(thread, core, (which & 1) * half if mode == 2 else 0, half if mode == 2 else dst.ROWS)
        return
    if mode == 0:
        _clear_rows(thread, core, counters.dst_row(core, pipe, word), 1, config(core, settings.WIDE_DST))
    else:
        offset = setting(core, pipe, settings.DST_OFFSET) + pipe.counters[counters.DST]
        if core.blackhole and not config(core, settings.CLEARS_ABSOLUTE_TILES) and offset & (768 if wide else 512):
            which += (16 if offset & 256 else 32) if wide else 32
        if core.blackhole and word >> 17 & 1:
            for row in range(16 * which, 16 * which + 16):
                core.dst_valid[dst.physical(row, wide)] = 1
        else:
            _clear_rows(thread, core, 16 * which, 16, wide)
    counters.end_math(core, pipe, word)


@inlined
def _clear_sources(thread: Thread, core: Core, word: int) -> None:
    for source in range(2):
        for bank in range(2):
            chosen = core.math_bank[source] if word & 8 else core.unpack_bank[source]
            if word >> source & 1 and (word & 4 or bank == chosen):
                sources.clear(core, source, bank, 0xFF if word & 16 and source == A else 0)
                if not thread.booting:
                    add_link(thread, links.ZERO, sources.place(sources.row_number(source, bank, 0)), 0, 0, 1024, 0)


def entry(thread_address: int, word: int, _: int) -> int:
    thread = thread_at(thread_address)
    core, pipe, opcode = core_at(thread.core), pipe_at(thread.pipe), word >> 24
    if opcode == op.TRNSPSRCB:
        return _transpose(thread, core)
    if opcode == op.ZEROACC:
        _clear_dst(thread, core, pipe, word)
        return RUNNING
    if opcode == op.ZEROSRC:
        _clear_sources(thread, core, word)
        return RUNNING
    if op.MOVA2D <= opcode <= op.MOVB2D:
        state = _to_dst(thread, core, pipe, word, opcode - op.MOVA2D)
    elif opcode in (op.MOVD2A, op.MOVD2B):
        state = _from_dst(thread, core, pipe, word, int(opcode == op.MOVD2B))
    elif opcode == op.MOVB2A:
        state = _between_sources(thread, core, pipe, word)
    else:
        return refuse(thread, word, AT_ALL)
    if state == RUNNING:
        counters.end_math(core, pipe, word)
    return state
