"""What the firmware does before a kernel starts."""

from engine.effects.marks import STALE, UNWRITTEN
from engine.events.tables import HOST, NONE
from engine.hardware.chips import SEMAPHORE_PITCH, SEMAPHORES
from engine.machine.compiled import rows
from engine.machine.compiled.first_reads import note_read
from engine.machine.compiled.records.core import CB_BYTES, cb_at, core_at, pipe_at
from engine.machine.compiled.records.thread import LOCAL_BYTES, THREAD, THREAD_BYTES, VARIABLES, Thread, image_at
from engine.machine.compiled.records.world import world_at
from engine.machine.compiled.state import CB_INTERFACE_BYTES, LOCAL_BASE, NOT_COMPUTE, SP
from engine.machine.compiled.tensix import dst
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, copy, fill, write8, write64

_FIRST_CLEARED = THREAD.fields["state"][1]  # type: ignore[index]
_CBS, _OWN_ARGUMENTS, _COMMON_ARGUMENTS, _SEMAPHORES, _X, _Y, _LOGICAL_X = range(7)
_VARIABLE_COUNT = len(VARIABLES)


@inlined
def _clear(array: object, size: int) -> None:
    fill(address_of(array), 0, size)


@compiled
def reset_core(thread: Thread) -> None:
    """The settings of the coprocessor last from launch to launch, as they do on the chip."""
    core, world = core_at(thread.core), world_at(thread.world)
    _clear(core.mail_counts, address_of(core.random_lanes) - address_of(core.mail_counts))
    if core.uses_streams:
        _clear(core.streams, 4 * core.streams.size)
        core.uses_streams = 0
    core.logged_dst = core.logged_settings = NONE
    used = core.used_l1
    for number in range(core.cb_count):
        cb = cb_at(core.cbs + number * CB_BYTES)
        if not cb.aliased:
            stale = min(max(used - cb.address, 0), cb.size)
            fill(core.l1 + world.marks_shift + cb.address, STALE, stale)
            fill(core.l1 + world.marks_shift + cb.address + stale, UNWRITTEN, cb.size - stale)
            core.used_l1 = max(core.used_l1, cb.address + cb.size)
    for number in range(SEMAPHORES):
        if core.declared_semaphores >> number & 1:
            offset = core.semaphore_base + number * SEMAPHORE_PITCH
            write = rows.add_write(world, HOST, rows.STORE_RULE, rows.own_address(thread, offset), 4)
            write.landed = HOST
            note_read(world, core.l1 + offset, 4)
            rows.keep_result(world, write, core.l1 + offset, core.l1 + world.marks_shift + offset)


@inlined
def _set_word(thread: Thread, offset: int, value: int) -> None:
    """A variable that the kernel does not use is not in its binary."""
    if offset >= 0:
        write64(thread.local + 2 * offset, value)


@inlined
def _set_byte(thread: Thread, offset: int, value: int) -> None:
    if offset >= 0:
        write8(thread.local + 2 * (offset & ~3) + (offset & 3), value)


@compiled
def load(thread: Thread) -> None:
    core, image = core_at(thread.core), image_at(thread.image)
    fill(address_of(thread) + _FIRST_CLEARED, 0, THREAD_BYTES - _FIRST_CLEARED)
    _clear(thread.x, 8 * thread.x.size)
    _clear(thread.recent_polls, 8 * thread.recent_polls.size)
    if world_at(thread.world).routers:
        _clear(thread.watched, 8 * thread.watched.size)
    _clear(thread.recent_remarks, 8 * thread.recent_remarks.size)
    _clear(thread.open_links, 8 * thread.open_links.size)
    thread.booting, thread.mailbox, thread.logged_low = 1, thread.part + 1, LOCAL_BYTES
    thread.open_call = thread.line_pc = thread.wait_act = thread.furthest_access = NONE
    thread.pc, thread.code_count = image.start, image.code_count
    thread.starts, thread.entrances = image.starts, image.entrances
    thread.processor, thread.detailed = world_at(thread.world).processor, world_at(thread.world).detailed
    thread.library_start, thread.cb_interface = image.library_start, image.variables[_CBS]
    thread.data_end, thread.x[SP] = LOCAL_BASE + image.data_size, LOCAL_BASE + LOCAL_BYTES
    copy(thread.local, image.data, 2 * image.data_size)
    if thread.part != NOT_COMPUTE:
        pipe = pipe_at(thread.pipe)
        pipe.next_expanded = pipe.expanded_count = 0
    if not thread.part:
        # The start-up code clears SrcA and SrcB.
        dst.wipe(core)
    _set_word(thread, image.variables[_OWN_ARGUMENTS], thread.own_address)
    _set_word(thread, image.variables[_COMMON_ARGUMENTS], thread.common_address)
    _set_word(thread, image.variables[_SEMAPHORES], core.semaphore_base)
    for noc in range(2):
        _set_byte(thread, image.variables[_X] + noc, core.node & 63)
        _set_byte(thread, image.variables[_Y] + noc, core.node >> 6 & 63)
    for variable in range(_LOGICAL_X, _VARIABLE_COUNT):
        _set_byte(thread, image.variables[variable], core.y if variable & 1 else core.x)
    # A compute kernel counts in words of 16 bytes.
    shift = 0 if thread.part == NOT_COMPUTE else 4
    for number in range(core.cb_count if thread.cb_interface >= 0 else 0):
        cb = cb_at(core.cbs + number * CB_BYTES)
        start, size = cb.address >> shift, cb.size >> shift
        for position, word in enumerate(
            (size, start + size, cb.page_size >> shift, cb.size // cb.page_size, start, start)
        ):
            _set_word(thread, thread.cb_interface + cb.index * CB_INTERFACE_BYTES + 4 * position, word)
