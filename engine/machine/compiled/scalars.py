"""A processor's own loads and stores in L1. A value carries its marks and origin through registers and stack."""

from engine.machine.compiled import indexing, journal, remarks, rows
from engine.machine.compiled.first_reads import note_read
from engine.machine.compiled.records.core import core_at
from engine.machine.compiled.records.thread import (
    LOAD_ADDRESS,
    LOAD_BEFORE,
    LOAD_MARKS,
    LOAD_NUMBER,
    LOAD_SIZE,
    LOAD_VALUE,
    RECENT_LOADS,
    RECENT_POLLS,
    TRANSFER_BYTES,
    WATCHED_WORDS,
    Thread,
    transfer_at,
)
from engine.machine.compiled.records.world import LOAD_RUNS, World, world_at
from engine.machine.compiled.state import MARKS, ORIGIN, ORIGIN_SHIFT, WORD
from engine.machine.compiled.steps import note_effect
from engine.native.compiling import compiled, inlined
from engine.native.pointers import read8, read16, read32, write8, write16, write32

_SEMAPHORE_BYTES, _FLAG_BYTES = 256, 16


@inlined
def _read(place: int, size: int) -> int:
    return read32(place) if size == 4 else read16(place) if size == 2 else read8(place)


@inlined
def _write(place: int, size: int, value: int) -> None:
    if size == 4:
        write32(place, value)
    elif size == 2:
        write16(place, value)
    else:
        write8(place, value)


@inlined
def note_progress(thread: Thread) -> None:
    world_at(thread.world).progress += 1
    thread.polls = 0


@inlined
def note_poll(thread: Thread, address: int, value: int) -> None:
    """Count the loads that only see again what a recent one saw. A thread that makes many is waiting for a change."""
    entry = address * 0x9E3779B1 >> 24 & RECENT_POLLS - 1
    if thread.recent_polls[entry, 0] == address and thread.recent_polls[entry, 1] == value:
        thread.polls += 1
        thread.wait_address = address
    else:
        thread.recent_polls[entry, 0], thread.recent_polls[entry, 1], thread.polls = address, value, 0


@inlined
def _is_looking_again(world: World, thread: Thread, address: int) -> bool:
    """As `note_poll`, for a mux, which watches many words. Nothing has happened since the thread last loaded this."""
    entry = thread.watched[address * 0x9E3779B1 >> 25 & WATCHED_WORDS - 1]
    is_recent = entry[1] == world.progress
    if is_recent and entry[0] == address:
        thread.polls += 1
        thread.wait_address = address
        return True
    # Two words may share an entry, and then neither counts.
    entry[0], entry[1], thread.polls = address, world.progress, thread.polls if is_recent else 0
    return False


@inlined
def _is_firmware_area(thread: Thread, address: int) -> bool:
    """Arguments and the firmware's own data are read all the time, and are of no interest."""
    is_semaphore = 0 <= address - core_at(thread.core).semaphore_base < _SEMAPHORE_BYTES
    return address < world_at(thread.world).l1_base and not is_semaphore


@inlined
def is_firmwares_own(thread: Thread, address: int) -> bool:
    """A kernel may change its arguments."""
    is_own = 0 <= address - thread.own_address < 4 * thread.own_arguments
    is_common = 0 <= address - thread.common_address < 4 * thread.common_arguments
    is_fabrics = world_at(thread.world).fabric_start <= address < world_at(thread.world).fabric_end
    return _is_firmware_area(thread, address) and not (is_own or is_common or is_fabrics)


@compiled
def remark_on(thread: Thread, pc: int, address: int, size: int, stores: bool) -> None:
    """After an access by a user's kernel."""
    core = core_at(thread.core)
    if address & size - 1:
        remarks.add_once(thread, remarks.UNALIGNED, pc, size, address)
    if thread.packed_start <= address < thread.packed_end:
        remarks.add_once(thread, remarks.OVERTAKES_PACKER, pc, size, address)
    if not stores:
        overlaps = thread.stored_at - size < address < thread.stored_at + thread.stored_size
        if overlaps and size * thread.stored_size == 8 and not thread.in_call:
            remarks.add_once(thread, remarks.OTHER_WIDTH, pc, size, address)
        return
    if pc < thread.library_start and is_firmwares_own(thread, address):
        remarks.add_once(thread, remarks.IN_FIRMWARE, pc, size, address)
    # Wormhole's NoC fetches one word before the processor can change it, and Blackhole's does not.
    if core.blackhole and 0 <= address - core.semaphore_base < _SEMAPHORE_BYTES:
        for number in range(thread.in_flight_count):
            one = transfer_at(thread.in_flight + number * TRANSFER_BYTES)
            if one.word_source == rows.own_address(thread, address) and one.value != read32(core.l1 + address):
                remarks.add_once(thread, remarks.WORD_REUSED, pc, size, address)


@inlined
def _gather_load(world: World, thread: Thread, address: int, size: int) -> None:
    for run in range(LOAD_RUNS):
        if world.load_runs[run, 0] - size <= address <= world.load_runs[run, 1] and world.load_runs[run, 1]:
            world.load_runs[run, 0] = min(world.load_runs[run, 0], address)
            world.load_runs[run, 1] = max(world.load_runs[run, 1], address + size)
            return
    run = world.last_load_run = (world.last_load_run + 1) % LOAD_RUNS
    journal.log_loads(world, thread, run)
    world.load_runs[run, 0], world.load_runs[run, 1], world.pending = address, address + size, 1


@compiled
def load(thread: Thread, pc: int, address: int, size: int) -> int:
    world, place = world_at(thread.world), core_at(thread.core).l1 + address
    note_read(world, place, size)
    value = _read(place, size)
    if _is_firmware_area(thread, address) or thread.booting:
        return value
    if not (world.routers and _is_looking_again(world, thread, address)):
        note_effect(thread, pc, False)
        if address < world.store_end and world.store_start < address + size:
            journal.log_stores(world, thread)
        if not world.routers:
            note_poll(thread, address, value)
        _gather_load(world, thread, address, size)
    if thread.polls:
        thread.packed_end = 0  # It is waiting for another kernel, which may have seen the packer end.
    if world.detailed:
        indexing.note_access(thread, thread.address_tag, rows.own_address(thread, address), size)
    marks = _read(place + world.marks_shift, size)
    number = thread.load_count = thread.load_count % (ORIGIN >> ORIGIN_SHIFT) + 1
    entry = thread.loads[number % RECENT_LOADS]
    entry[LOAD_NUMBER], entry[LOAD_ADDRESS], entry[LOAD_SIZE] = number, address, size
    entry[LOAD_BEFORE], entry[LOAD_VALUE], entry[LOAD_MARKS] = rows.write_count(world), value, marks
    marks |= marks >> 16
    return value | (marks | marks >> 8) << 32 & MARKS | number << ORIGIN_SHIFT


@compiled
def store(thread: Thread, pc: int, address: int, size: int, tagged: int) -> None:
    world, place = world_at(thread.world), core_at(thread.core).l1 + address
    value = tagged & WORD >> 32 - 8 * size
    if _is_firmware_area(thread, address) and pc >= thread.library_start:
        _write(place, size, value)
        return
    note_effect(thread, pc, True)
    number, marks = tagged >> ORIGIN_SHIFT, (tagged >> 32 & 0xFF) * 0x01010101
    entry, rule = thread.loads[number % RECENT_LOADS], rows.STORE_RULE
    if number and entry[LOAD_NUMBER] == number:
        rule = rows.COPY_RULE if entry[LOAD_SIZE] == size and entry[LOAD_VALUE] == value else rows.SCALAR_RULE
    continues = address == world.store_end and rule == world.store_rule
    if rule == rows.COPY_RULE:
        marks = entry[LOAD_MARKS]
        next_source = world.store_source + world.store_source_size
        continues = continues and entry[LOAD_ADDRESS] == next_source and entry[LOAD_BEFORE] == world.store_before
    elif rule == rows.SCALAR_RULE:
        continues = continues and number == world.store_origin
    if not continues:
        journal.log_stores(world, thread)
        # A mux answers a flag that it has just seen with several stores, all within one call.
        for run in range(LOAD_RUNS if world.routers else 0):
            if world.load_runs[run, 1] - world.load_runs[run, 0] <= _FLAG_BYTES:
                journal.log_loads(world, thread, run)
        world.store_start, world.store_rule, world.store_origin, world.pending = address, rule, number, 1
        world.store_source, world.store_source_size = entry[LOAD_ADDRESS], entry[LOAD_SIZE]
        world.store_before = entry[LOAD_BEFORE]
    elif rule == rows.COPY_RULE:
        world.store_source_size += size
    world.store_end = address + size
    if world.detailed:
        indexing.note_access(thread, thread.address_tag, rows.own_address(thread, address), size)
    # A store that only repeats the last one changes nothing, as in a loop without end.
    if address != thread.stored_at or value != thread.stored_value:
        note_progress(thread)
    thread.stored_at, thread.stored_value, thread.stored_size = address, value, size
    _write(place, size, value)
    _write(place + world.marks_shift, size, marks)
