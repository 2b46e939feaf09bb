"""The two unpackers, which convert rows of L1 into SrcA, SrcB or DST."""

from typing import Any

from engine.effects.marks import UNSET
from engine.events import links, work
from engine.machine.compiled import journal
from engine.machine.compiled.first_reads import note_read
from engine.machine.compiled.records.core import Core, Pipe, core_at, pipe_at
from engine.machine.compiled.records.thread import Thread, thread_at
from engine.machine.compiled.records.world import World, world_at
from engine.machine.compiled.rows import add_link
from engine.machine.compiled.state import BLOCKED, RUNNING, WILD_ADDRESS, bits, fail
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix import dst, sources
from engine.machine.compiled.tensix import opcodes as op
from engine.machine.compiled.tensix.config import config, element_bits, setting, unpacker_config
from engine.machine.compiled.tensix.counters import INPUT, OUTPUT, W, X, Y, Z, step_position
from engine.machine.compiled.tensix.requests import FORMAT, MODE, refuse
from engine.machine.compiled.tensix.sources import A
from engine.machine.compiled.tensix.status import POSITIONS
from engine.machine.compiled.tensix.unpack_formats import converted, element_marks, elements_at
from engine.native.compiling import compiled, inlined
from engine.native.pointers import read8
from engine.native.vectors import (
    load_row8,
    load_row32,
    row_columns,
    store_row8,
    store_row32,
    where,
)

Row = Any
_SKIPPED_ELEMENTS = 64  # The first unpacker's addresses start four rows before its register does.
_UNMODELLED_BITS, _NAMES_CONTEXT, _HANDS_OVER, _WRITES_ZEROS = 0x232E, 0x80, 0x40, 0x10


@inlined
def _gather_read(thread: Thread, unpacker: int, start: int, end: int, dtype: int) -> None:
    world = world_at(thread.world)
    run = world.unpack_runs[unpacker]
    if run[1] and (start > run[1] or end < run[0] or dtype != run[2]):
        journal.log_unpacked(world, thread, unpacker)
    run[0], run[1], run[2], world.pending = min(run[0], start) if run[1] else start, max(run[1], end), dtype, 1


@inlined
def _first_row(core: Core, pipe: Pipe, unpacker: int, context: int, to_dst: int) -> int:
    position, apart = pipe.positions[unpacker, OUTPUT], 2 * unpacker
    offset = position[Y] * config(core, settings.UNPACK_Y_STRIDE, apart) + position[Z] * config(
        core, settings.UNPACK_Z_STRIDE, apart
    )
    element = offset // max(element_bits(unpacker_config(core, unpacker, settings.UNPACK_OUTPUT_FORMAT)) // 8, 1)
    if unpacker == A:
        element = element if to_dst or config(core, settings.ADDS_OUTPUT_COUNTER) else 0
        element += (config(core, settings.OUTPUT_STARTS) >> 16 * context & 0xFFFF) - _SKIPPED_ELEMENTS
    return element >> 4


@inlined
def _locate(core: Core, pipe: Pipe, unpacker: int, context: int, code: int) -> tuple[int, int, int]:
    """The addresses of the tile and of its elements, and the number of the first element to read."""
    units = unpacker_config(core, unpacker, settings.UNPACK_ADDRESS, context) + 1
    tile = (units + unpacker_config(core, unpacker, settings.UNPACK_OFFSET, context) & 0xFFFFFFF) << 4
    width = unpacker_config(core, unpacker, settings.TILE_X)
    if unpacker == A:
        width = config(core, settings.TILE_XS) >> 16 * context & 0xFFFF
    height, depth = (
        unpacker_config(core, unpacker, settings.TILE_Y),
        max(unpacker_config(core, unpacker, settings.TILE_Z), 1),
    )
    has_exponents = settings.BFLOAT8 <= code <= settings.BFLOAT4 and not unpacker_config(
        core, unpacker, settings.FORCES_EXPONENT
    )
    position = pipe.positions[unpacker, INPUT]
    first = position[X] + width * (position[Y] + height * (position[Z] + depth * position[W]))
    return tile, tile + (width * height * depth + 255 >> 8 << 4 if has_exponents else 0), first


@inlined
def _put_row(core: Core, number: int, values: Row, marks: Row) -> None:
    store_row32(sources.values_at(core, number), values & -0x2000)
    store_row8(sources.marks_at(core, number), marks)


@inlined
def _transpose_faces(core: Core, unpacker: int, first_row: int, rows_on: int) -> None:
    for face in range(first_row >> 4, min((first_row + rows_on >> 4) + 1, (first_row >> 4) + 4)):
        sources.transpose_face(core, sources.row_number(unpacker, core.unpack_bank[unpacker], 16 * face))


@inlined
def _unpack_usual_rows(
    world: World,
    core: Core,
    code: int,
    output_code: int,
    start: int,
    stride: int,
    unpacker: int,
    first_row: int,
    count: int,
) -> None:
    place, marks_shift, bank = core.l1 + start, world.marks_shift, core.unpack_bank[unpacker]
    for row in range(first_row, first_row + count // 16):
        values = converted(elements_at(place, element_bits(code)), code, output_code, 0, 0)
        _put_row(
            core,
            sources.row_number(unpacker, bank, row),
            values,
            element_marks(place + marks_shift, element_bits(code)),
        )
        place += stride


@compiled
def _unpack(thread: Thread, core: Core, pipe: Pipe, word: int, unpacker: int, context: int) -> int:
    world, bank = world_at(thread.world), core.unpack_bank[unpacker]
    code = unpacker_config(core, unpacker, settings.UNPACK_INPUT_FORMAT)
    output_code = unpacker_config(core, unpacker, settings.UNPACK_OUTPUT_FORMAT)
    if POSITIONS[code] < 0 or POSITIONS[output_code] < 0:
        return refuse(thread, word, FORMAT)
    to_dst = unpacker == A and config(core, settings.UNPACKS_TO_DST) >> context & 1
    transposes, width = unpacker == A and config(core, settings.TRANSPOSES), element_bits(code)
    tile, elements, first = _locate(core, pipe, unpacker, context, code)
    count = pipe.positions[unpacker, OUTPUT, X] - pipe.positions[unpacker, INPUT, X] + 1
    start, row_bytes, pattern = elements + first * width // 8, 2 * width, links.UNPACK
    rows_together, stride, detail = 1, row_bytes, first & 1023
    if unpacker_config(core, unpacker, settings.TILIZES):
        rows_together = 2 if core.blackhole and width > 8 else 1
        stride = detail = 16 * unpacker_config(core, unpacker, settings.ROW_STRIDE)
        pattern = links.UNPACK_ROWS_OF_16 + rows_together - 1
    last_row = count - 1 >> 4
    end = (
        start + last_row // rows_together * stride + (last_row % rows_together * 16 + (count - 1 & 15) + 1) * width // 8
    )
    if word & _WRITES_ZEROS:
        # It reads nothing, so its address may lie past the end of L1.
        tile = elements = start = 0
        end = (last_row + 1) * max(stride, row_bytes)
    if count <= 0 or end > world.l1_size:
        return refuse(thread, word, MODE) if count <= 0 else fail(thread, WILD_ADDRESS, end - start, start)
    thread.tallies[work.BYTES_TO_A + unpacker] += count * width // 8
    first_row, wide = _first_row(core, pipe, unpacker, context, to_dst), element_bits(output_code) == 32
    unsigned = config(core, settings.UNSIGNED_SOURCES) >> unpacker & 1
    exponent = config(core, settings.FORCED_EXPONENT, unpacker * (12 if core.blackhole else 8))
    if elements != tile:
        note_read(world, core.l1 + tile + (first >> 4), last_row + 1)
    note_read(world, core.l1 + start, end - start)
    # To write columns is to write rows between two transposes. The first is needless if a face is written whole.
    if transposes and not to_dst and (count | 16 * first_row) & 255:
        _transpose_faces(core, unpacker, first_row, last_row)
    is_usual = elements == tile and not (to_dst or count & 15 or word & _WRITES_ZEROS or rows_together > 1)
    # With constants for the usual formats, the loop has no branches.
    if is_usual and code == settings.BFLOAT16:
        _unpack_usual_rows(world, core, settings.BFLOAT16, output_code, start, stride, unpacker, first_row, count)
    elif is_usual and code == settings.FLOAT32:
        _unpack_usual_rows(world, core, settings.FLOAT32, output_code, start, stride, unpacker, first_row, count)
    else:
        for row in range(last_row + 1):
            place = core.l1 + start + (row >> rows_together - 1) * stride + (row & rows_together - 1) * row_bytes
            marks = element_marks(place + world.marks_shift, width)
            if elements != tile:
                exponent = read8(core.l1 + tile + (first >> 4) + row)
                marks |= read8(core.l1 + world.marks_shift + tile + (first >> 4) + row) & UNSET
            values = converted(elements_at(place, width), code, output_code, exponent, unsigned)
            if word & _WRITES_ZEROS:
                values, marks = values & 0, marks & 0
            number = sources.row_number(unpacker, bank, first_row + row)
            if to_dst:
                dst.write(core, first_row + row, wide, values)
                store_row8(dst.marks_at(core, first_row + row), marks)
                dst.note_change(thread, first_row + row, wide, code >= settings.INT32)
            else:
                within = row_columns() < count - 16 * row
                held, held_marks = (
                    load_row32(sources.values_at(core, number)),
                    load_row8(sources.marks_at(core, number)),
                )
                _put_row(core, number, where(within, values, held), where(within, marks, held_marks))
    if transposes and not to_dst:
        _transpose_faces(core, unpacker, first_row, last_row)
    target = dst.place(first_row) if to_dst else sources.place(sources.row_number(unpacker, bank, first_row))
    if word & _WRITES_ZEROS:
        add_link(thread, links.ZERO, target, 0, 0, count, 0)
    else:
        add_link(
            thread, links.UNPACK_TRANSPOSED if transposes else pattern, target, start, detail, count, POSITIONS[code]
        )
        _gather_read(thread, unpacker, tile + (first >> 4) if elements != tile else start, end, POSITIONS[code])
    return RUNNING


@inlined
def _clear_or_hand_over(thread: Thread, core: Core, word: int, unpacker: int) -> int:
    """UNPACR_NOP."""
    clears, hands_over, waits_for_own = word & 3 == 1, word >> 8 & 1, word >> 5 & 1
    if not core.blackhole:
        hands_over, waits_for_own = word & 7 == 7, word >> 4 & 1
    if not (clears or hands_over or word & 7 == 2):
        return refuse(thread, word, MODE)
    if clears:
        if core.source_valid[unpacker, core.unpack_bank[unpacker] if waits_for_own else core.math_bank[unpacker]]:
            return BLOCKED
        for bank in range(2):
            if bank == core.unpack_bank[unpacker] or word >> (4 if core.blackhole else 3) & 1:
                sources.clear(core, unpacker, bank, 0xFF if word & 4 else 0)
                add_link(thread, links.ZERO, sources.place(sources.row_number(unpacker, bank, 0)), 0, 0, 1024, 0)
    if hands_over:
        sources.hand_over(core, unpacker, unpacker_config(core, unpacker, settings.UNPACK_OUTPUT_FORMAT))
    return RUNNING


def entry(thread_address: int, word: int, _: int) -> int:
    thread = thread_at(thread_address)
    core, pipe, unpacker = core_at(thread.core), pipe_at(thread.pipe), word >> 23 & 1
    if word >> 24 == op.UNPACR_NOP:
        return _clear_or_hand_over(thread, core, word, unpacker)
    if core.source_valid[unpacker, core.unpack_bank[unpacker]]:
        return BLOCKED
    context = bits(word, 12, 10) + (setting(core, pipe, settings.CONTEXTS) >> 8 * unpacker & 15)
    # The API names a context that it never set up, in an instruction that only writes zeros.
    context &= 1 if word & _WRITES_ZEROS else 15
    is_plain = unpacker_config(core, unpacker, settings.UNCOMPRESSED) >> context & 1
    if (
        word & _UNMODELLED_BITS
        or not (word & _NAMES_CONTEXT and is_plain)
        or unpacker_config(core, unpacker, settings.UPSAMPLING)
    ):
        return refuse(thread, word, MODE)
    state = _unpack(thread, core, pipe, word, unpacker, context)
    for part in range(4):
        step_position(pipe, unpacker, part >> 1, Z - (part & 1), word >> 15 + 2 * part & 3, 0, 0)
    if word & _HANDS_OVER:
        sources.hand_over(core, unpacker, unpacker_config(core, unpacker, settings.UNPACK_OUTPUT_FORMAT))
    return state
