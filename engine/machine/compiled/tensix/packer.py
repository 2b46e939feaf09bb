"""The packers, which convert rows of DST into L1. Wormhole has four; Blackhole has one that reads four rows at once."""

from engine.events import links, work
from engine.hardware.matrix_unit import INFINITY, SIGN, exponent_of
from engine.machine.compiled import rows
from engine.machine.compiled.first_reads import note_read, note_written
from engine.machine.compiled.records.core import Core, Pipe, core_at, pipe_at
from engine.machine.compiled.records.thread import Thread, thread_at
from engine.machine.compiled.records.world import MOST_RUNS, world_at
from engine.machine.compiled.state import RUNNING, WILD_ADDRESS, bits, fail
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix import dst, marking
from engine.machine.compiled.tensix.config import PACKER_OFFSETS, config, element_bits, is_float, setting
from engine.machine.compiled.tensix.counters import INPUT, OUTPUT, PACKER, W, X, Y, Z, step_position
from engine.machine.compiled.tensix.pack_formats import (
    added,
    block_codes,
    crushed,
    narrowed,
    put_elements,
    rectified,
)
from engine.machine.compiled.tensix.requests import FORMAT, MODE, STOCHASTIC, refuse
from engine.machine.compiled.tensix.status import POSITIONS
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, copy, fill, write8
from engine.native.vectors import (
    largest,
    load_row8,
    load_row16,
    load_row32,
    row_columns,
    store_row8,
    where,
)

_LAST, _FLUSH, _WRITES_ZEROS, _STRIDED = 1, 2, 1 << 12, 1 << 17
_UNMODELLED_BITS = 0x7C608C
# The columns of a packer's state.
_DATA_ADDRESS, _EXPONENT_ADDRESS, _ELEMENTS_PACKED = range(3)


@compiled
def _gather_written(thread: Thread, start: int, end: int, dtype: int) -> None:
    world = world_at(thread.world)
    if world.pack_run_count == MOST_RUNS:
        rows.flush(thread)
    world.pending = 1
    for number in range(max(world.pack_run_count - 8, 0), world.pack_run_count):
        if world.pack_runs[number, 1] == start and world.pack_runs[number, 2] == dtype:
            world.pack_runs[number, 1] = end
            return
    run = world.pack_runs[world.pack_run_count]
    run[0], run[1], run[2] = start, end, dtype
    world.pack_run_count += 1


@inlined
def _row_set(core: Core, packer: int) -> int:
    """Two bits for each row of a face, which choose its edge mask."""
    return config(core, settings.EDGE_ROW_SETS, config(core, settings.EDGE_ROW_SET_CHOICE) >> 2 * packer & 3)


@inlined
def _has_edges(core: Core, packer: int) -> bool:
    return _row_set(core, packer) != 0 or config(core, settings.EDGE_MASKS) != 0xFFFF


@inlined
def _kept_columns(core: Core, packer: int, rows_on: int) -> int:
    row = (core.packers[packer, _ELEMENTS_PACKED] // 16 + rows_on) % max(
        config(core, settings.PACK_ROWS_A_FACE), 1
    ) & 15
    return config(core, settings.EDGE_MASKS, _row_set(core, packer) >> 2 * row & 3)


@compiled
def _pack(thread: Thread, core: Core, word: int, packer: int, first_row: int, row_step: int, count: int) -> int:
    world, state, code = world_at(thread.world), core.packers[packer], config(core, settings.PACK_OUTPUT_FORMAT)
    between, width, is_block = (
        config(core, settings.PACK_INPUT_FORMAT),
        element_bits(code),
        settings.BFLOAT8 <= code <= settings.BFLOAT4,
    )
    start, size, adds = state[_DATA_ADDRESS], count * width // 8, config(core, settings.PACK_ACCUMULATES)
    if start + size > world.l1_size or state[_EXPONENT_ADDRESS] + count // 16 > world.l1_size:
        return fail(thread, WILD_ADDRESS, size, start)
    if adds:
        note_read(world, core.l1 + start, size)
    note_written(world, core.l1 + start, size)
    scratch, wide, is_raw = (
        address_of(world.scratch),
        config(core, settings.PACK_READS_WIDE),
        config(core, settings.PACK_READS_RAW),
    )
    relu, relu_threshold = config(core, settings.RELU_MODE), config(core, settings.RELU_THRESHOLD) << 16
    least_exponent = (
        config(core, settings.EXPONENT_THRESHOLD)
        if config(core, settings.EXPONENT_THRESHOLD_ON) and is_float(between)
        else 0
    )
    has_edges, first_place, marks_shift = (
        word & _WRITES_ZEROS or _has_edges(core, packer),
        core.l1 + start,
        world.marks_shift,
    )
    for row in range(count + 15 >> 4):
        number, place = first_row + row * row_step, first_place + row * 2 * width
        bits = rectified(narrowed(core, dst.read(core, number, wide), between, wide, is_raw), relu, relu_threshold)
        marks = load_row8(dst.marks_at(core, number))
        if has_edges:
            kept = (0 if word & _WRITES_ZEROS else _kept_columns(core, packer, row)) >> row_columns() & 1 != 0
            bits = where(kept, bits, INFINITY | SIGN if config(core, settings.EDGE_IS_LOWEST) else 0)
            marks = where(kept, marks, 0)
        if least_exponent:
            bits = where(exponent_of(bits) < least_exponent, 0, bits)
        if adds:
            held = load_row32(place) if width == 32 else load_row16(place) << 16
            held_marks = (load_row32(place + marks_shift) if width == 32 else load_row16(place + marks_shift)) & 0xFF
            bits, marks = added(bits, held, width), marking.of_sum(bits, marks, held, held_marks)
        if is_block:
            exponent, shared = largest(exponent_of(bits)), core.l1 + state[_EXPONENT_ADDRESS] + row
            bits, marks = block_codes(bits, exponent, width), crushed(bits, marks, width)
            write8(shared, exponent)
            store_row8(scratch, marks)
            copy(shared + marks_shift, scratch, 1)
        elif code == settings.BFLOAT16:
            bits >>= 16
        if count >= 16 and width >= 8:
            put_elements(place, place + marks_shift, bits, marks, width)
        else:
            put_elements(scratch, scratch + 64, bits, marks, width)
            copy(place, scratch, min(count, 16) * width // 8)
            copy(place + marks_shift, scratch + 64, min(count, 16) * width // 8)
    state[_ELEMENTS_PACKED] += count
    # A narrow format is read from DST at 16 bits, and a sum goes over L1 twice.
    thread.tallies[work.PACKED_BYTES] += max(size, 2 * count) * (2 if adds else 1)
    if is_block:
        _gather_written(thread, state[_EXPONENT_ADDRESS], state[_EXPONENT_ADDRESS] + count // 16, POSITIONS[code])
        state[_EXPONENT_ADDRESS] += count // 16
    _gather_written(thread, start, start + size, POSITIONS[code])
    if not word & _WRITES_ZEROS:
        rows.add_link(
            thread,
            links.PACK_ADDING if adds else links.PACK,
            start,
            dst.place(first_row),
            64 * row_step,
            count,
            POSITIONS[code],
        )
    state[_DATA_ADDRESS] += size
    return RUNNING


@inlined
def _begin_run(core: Core, pipe: Pipe, packer: int) -> None:
    offset, first = PACKER_OFFSETS[packer], config(core, settings.PACK_ADDRESS) + 1
    units = config(core, settings.PACK_ADDRESS, offset) + 1 - config(core, settings.PACK_HAS_NO_HEADER, offset)
    units += first if packer and first >> 31 & 1 else 0
    units += pipe.positions[PACKER, OUTPUT, Y] * config(core, settings.PACK_OUTPUT_Y_STRIDE) >> 4
    state = core.packers[packer]
    state[_EXPONENT_ADDRESS], state[_ELEMENTS_PACKED] = (units & 0x1FFFF) << 4, 0
    if element_bits(config(core, settings.PACK_OUTPUT_FORMAT)) <= 8:
        units += config(core, settings.EXPONENT_SECTION, offset)
    state[_DATA_ADDRESS] = (units & 0x1FFFF) << 4


@inlined
def _end_run(thread: Thread, core: Core, packer: int) -> None:
    """What was written is filled up to whole 16-byte words."""
    for column in range(2):
        end = core.packers[packer, column]
        if end & 15:
            fill(core.l1 + end, 0, -end & 15)
            fill(core.l1 + world_at(thread.world).marks_shift + end, 0, -end & 15)
            _gather_written(thread, end, end + 15 & -16, POSITIONS[config(core, settings.PACK_OUTPUT_FORMAT)])


@inlined
def _step_positions(pipe: Pipe, steps: int) -> None:
    for channel in range(2):
        along_y, along_z = steps >> 6 * channel, steps >> 12 + 2 * channel
        step_position(pipe, PACKER, channel, Y, 0 if along_y & 32 else along_y & 15, along_y & 16, along_y & 32)
        step_position(pipe, PACKER, channel, Z, 0 if along_z & 2 else along_z & 1, 0, along_z & 2)


def entry(thread_address: int, word: int, _: int) -> int:
    thread = thread_at(thread_address)
    core, pipe = core_at(thread.core), pipe_at(thread.pipe)
    between, code = config(core, settings.PACK_INPUT_FORMAT), config(core, settings.PACK_OUTPUT_FORMAT)
    can_add = code in (settings.FLOAT32, settings.BFLOAT16)
    if POSITIONS[between] < 0 or POSITIONS[code] < 0 or (config(core, settings.PACK_ACCUMULATES) and not can_add):
        return refuse(thread, word, FORMAT)
    if config(core, settings.STOCHASTIC_ROUNDING) & 6:
        return refuse(thread, word, STOCHASTIC)
    if word & _UNMODELLED_BITS or config(core, settings.PACKS_FROM_L1) | config(core, settings.DOWNSAMPLING) | config(
        core, settings.EDGE_BY_FACE
    ):
        return refuse(thread, word, MODE)
    position, chosen = pipe.positions[PACKER, INPUT], bits(word, 11, 8)
    offset = position[Y] * config(core, settings.PACK_Y_STRIDE) + position[Z] * config(core, settings.PACK_Z_STRIDE)
    row = (offset + position[W] * config(core, settings.PACK_W_STRIDE)) // max(element_bits(between) // 8, 1) >> 4
    count, row_step = 0 if word & _FLUSH else pipe.positions[PACKER, OUTPUT, X] - position[X] + 1, 1
    if core.blackhole:
        interfaces = chosen or 15
        count *= (interfaces & 1) + (interfaces >> 1 & 1) + (interfaces >> 2 & 1) + (interfaces >> 3)
        row_step = 16 if word & _STRIDED else 2 if interfaces in (5, 10) else 1
        row, chosen = row + (interfaces == 10), 1
    if position[X] or count < 0 or (count > 16 and count & 15):
        return refuse(thread, word, MODE)
    for packer in range(4):
        if not (chosen or 1) >> packer & 1:
            continue
        if not core.packing_run >> packer & 1:
            _begin_run(core, pipe, packer)
        core.packing_run |= 1 << packer
        if count and _pack(
            thread, core, word, packer, row + config(core, settings.PACK_FIRST_ROW, packer), row_step, count
        ):
            return fail(thread, WILD_ADDRESS, world_at(thread.world).fault_value, world_at(thread.world).fault_address)
        if word & (_LAST | _FLUSH):
            _end_run(thread, core, packer)
    if word & (_LAST | _FLUSH):
        core.packing_run = 0
    _step_positions(pipe, setting(core, pipe, settings.PACK_STEPS, bits(word, 16, 15)))
    return RUNNING
