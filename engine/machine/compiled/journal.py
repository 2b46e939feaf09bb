"""Logs what the running thread has gathered: runs of accesses to L1, changed DST slots, and the core's settings."""

from engine.events.tables import NONE, Act
from engine.hardware.addresses import DST_BASE, DST_SLOT_BYTES, DST_SLOTS
from engine.hardware.formats import FLOAT32, FORMATS, INT32
from engine.machine.compiled import rows
from engine.machine.compiled.records.core import core_at
from engine.machine.compiled.records.thread import Thread, thread_at
from engine.machine.compiled.records.world import LOAD_RUNS, World, world_at
from engine.machine.compiled.rows import add_action, add_source, add_write, keep_result, own_address, take
from engine.machine.compiled.state import RESULTS, STATUSES
from engine.machine.compiled.tensix import dst, status
from engine.native.compiling import compiled
from engine.native.pointers import address_of, differ, read8, read32
from engine.native.vectors import load_row8, store_row32

LOAD, STORE, UNPACK, PACK = map(int, (Act.LOAD, Act.STORE, Act.UNPACK, Act.PACK))
_FLOAT_RULE, _INTEGER_RULE = (rows.FIRST_LINKED_RULE + FORMATS.index(dtype) for dtype in (FLOAT32, INT32))
_BYTES_FORMAT = [dtype.label for dtype in FORMATS].index("uint8")
_STATUS_BYTES = rows.STATUS.itemsize


@compiled
def log_stores(world: World, thread: Thread) -> None:
    start, size = world.store_start, world.store_end - world.store_start
    if size:
        target, place = own_address(thread, start), core_at(thread.core).l1 + start
        add_action(thread, STORE, 0, target, size, read32(place) if size == 4 else 0)
        write = add_write(world, thread.open_call, world.store_rule, target, size)
        if world.store_rule != rows.STORE_RULE:
            add_source(
                world, write, own_address(thread, world.store_source), world.store_source_size, world.store_before
            )
        if world.store_rule != rows.COPY_RULE:
            keep_result(world, write, place, place + world.marks_shift)
        world.store_start = world.store_end = 0


@compiled
def log_loads(world: World, thread: Thread, run: int) -> None:
    start, end = world.load_runs[run, 0], world.load_runs[run, 1]
    if end:
        add_action(thread, LOAD, own_address(thread, start), 0, end - start, 0)
        world.load_runs[run, 0] = world.load_runs[run, 1] = 0


@compiled
def log_unpacked(world: World, thread: Thread, unpacker: int) -> None:
    start, end = world.unpack_runs[unpacker, 0], world.unpack_runs[unpacker, 1]
    if end:
        add_action(thread, UNPACK, own_address(thread, start), 0, end - start, world.unpack_runs[unpacker, 2])
        world.unpack_runs[unpacker, 0] = world.unpack_runs[unpacker, 1] = 0


@compiled
def _log_packed(world: World, thread: Thread) -> None:
    """The four packers each write a run of their own, and those that meet are joined."""
    runs, count = world.pack_runs, world.pack_run_count
    for position in range(1, count):
        while position and runs[position - 1, 0] > runs[position, 0]:
            for column in range(3):
                runs[position - 1, column], runs[position, column] = runs[position, column], runs[position - 1, column]
            position -= 1
    position = 0
    while position < count:
        start, end, dtype = runs[position, 0], runs[position, 1], runs[position, 2]
        while position < count and runs[position, 0] <= end and runs[position, 2] == dtype:
            end = max(end, runs[position, 1])
            position += 1
        target, place = own_address(thread, start), core_at(thread.core).l1 + start
        add_action(thread, PACK, 0, target, end - start, dtype)
        thread.packed_start, thread.packed_end = thread.packed_start if start == thread.packed_end else start, end
        rule = rows.FIRST_LINKED_RULE + (_BYTES_FORMAT if dtype == NONE else dtype)
        keep_result(
            world, add_write(world, thread.open_call, rule, target, end - start), place, place + world.marks_shift
        )
    world.pack_run_count = 0


@compiled
def _log_slot(world: World, thread: Thread, slot: int) -> None:
    core = core_at(thread.core)
    kind, first_row = core.slot_kinds[slot], slot * dst.ROWS_A_SLOT
    rule = _INTEGER_RULE if kind & dst.INTEGER else _FLOAT_RULE
    write = add_write(
        world, thread.open_call, rule, own_address(thread, DST_BASE + slot * DST_SLOT_BYTES), DST_SLOT_BYTES
    )
    kept = take(world, RESULTS, DST_SLOT_BYTES)
    write.result = kept - world.table_start[RESULTS]
    for row in range(dst.ROWS_A_SLOT if world.detailed else 0):
        store_row32(kept + 64 * row, dst.read_as(core, first_row + row, kind))
    marks = address_of(core.dst_marks) + 16 * first_row
    write.marks = -1 - read8(marks)
    if differ(marks, marks + 1, 16 * dst.ROWS_A_SLOT - 1):
        kept = take(world, RESULTS, DST_SLOT_BYTES)
        write.marks = kept - world.table_start[RESULTS]
        for row in range(dst.ROWS_A_SLOT if world.detailed else 0):
            store_row32(kept + 64 * row, load_row8(marks + 16 * row) * 0x01010101)


@compiled
def _log_status(world: World, thread: Thread) -> None:
    core = core_at(thread.core)
    bank, core.config_start = core.config_start, 0
    held, settings = status.dst_word(core), status.settings_word(core)
    core.config_start = bank
    if held != core.logged_dst or settings != core.logged_settings:
        row = rows.status_at(take(world, STATUSES, _STATUS_BYTES))
        row.call, row.dst, row.settings = thread.open_call, held, settings
        core.logged_dst, core.logged_settings = held, settings


def entry(thread_address: int, _: int, __: int) -> int:
    thread = thread_at(thread_address)
    world = world_at(thread.world)
    for run in range(LOAD_RUNS):
        log_loads(world, thread, run)
    log_stores(world, thread)
    for unpacker in range(2):
        log_unpacked(world, thread, unpacker)
    if world.pack_run_count:
        _log_packed(world, thread)
    for slot in range(DST_SLOTS if world.changed_slots else 0):
        if world.changed_slots >> slot & 1:
            _log_slot(world, thread, slot)
    if world.status_changed:
        _log_status(world, thread)
    world.pending = world.changed_slots = world.status_changed = 0
    return 0
