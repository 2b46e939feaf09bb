"""The calls that the machine answers itself: the API's waits, and the services of our own start-up code."""

from engine.events.tables import NONE, Act
from engine.machine.compiled import hooks, remarks, rows, scalars, steps, tallying
from engine.machine.compiled.first_reads import note_read
from engine.machine.compiled.records.core import core_at
from engine.machine.compiled.records.thread import LOCAL_BYTES, Thread
from engine.machine.compiled.records.world import world_at
from engine.machine.compiled.state import (
    A0,
    A1,
    A2,
    A3,
    BLOCKED,
    BOOTED,
    CB_INTERFACE_BYTES,
    FAILED_ASSERT,
    FINISHED,
    LOCAL_BASE,
    MISSING_ARGUMENT,
    PRINTS,
    RUNNING,
    WILD_ADDRESS,
    WORD,
    fail,
    signed,
)
from engine.native.compiling import compiled
from engine.native.pointers import read8, read32, write8, write64

# The services of cpp/print.h.
READY, EXIT, PRINT_VALUE, PRINT_FORMAT, ASSERTION, _INDEX_PAST_ARRAY, _MARK_ZONE = range(7)
PRINT_HEADER_WORDS = 4
_WAIT, _RESERVE, _EQUAL, _AT_LEAST = map(int, (Act.WAIT, Act.RESERVE, Act.AWAIT_EQUAL, Act.AWAIT_AT_LEAST))
_LONGEST_ZONE_NAME = 120
_CAPACITY_OFFSET = 12


@compiled
def run_hook(thread: Thread, pc: int, hook: int) -> int:
    core, first, wanted = core_at(thread.core), thread.x[A0] & WORD, thread.x[A1] & WORD
    if hook in (hooks.OWN_ARGUMENT, hooks.COMMON_ARGUMENT):
        given = thread.own_arguments if hook == hooks.OWN_ARGUMENT else thread.common_arguments
        return fail(thread, MISSING_ARGUMENT, signed(first, 32), hook) if first >= given else RUNNING
    if hook in (hooks.WAIT_FRONT, hooks.RESERVE_BACK):
        if first >= len(core.received):
            return fail(thread, WILD_ADDRESS, 4, first)
        act, available = _WAIT, core.received[first] - core.acked[first] & 0xFFFF
        if hook == hooks.RESERVE_BACK:
            capacity = read32(thread.local + 2 * (thread.cb_interface + first * CB_INTERFACE_BYTES + _CAPACITY_OFFSET))
            act, available = _RESERVE, capacity - available & 0xFFFF
        thread.wait_act, thread.wait_cb, thread.wait_value = act, first, signed(wanted, 32)
        if available < thread.wait_value:
            return BLOCKED
        steps.note_effect(thread, pc, False)
        rows.add_cb_action(thread, act, first, thread.wait_value)
    else:
        if first > world_at(thread.world).l1_size - 4:
            return fail(thread, WILD_ADDRESS, 4, first)
        note_read(world_at(thread.world), core.l1 + first, 4)
        act, held = _EQUAL if hook == hooks.WAIT_EQUAL else _AT_LEAST, read32(core.l1 + first)
        thread.wait_act, thread.wait_cb, thread.wait_address, thread.wait_value = act, NONE, first, wanted
        if held < wanted or (held > wanted and act == _EQUAL):
            return BLOCKED
        steps.note_effect(thread, pc, False)
        rows.flush(thread)
        rows.add_action(thread, act, rows.own_address(thread, first), 0, 4, wanted)
    thread.wait_act, thread.packed_end = NONE, 0
    return RUNNING


@compiled
def serve(thread: Thread, pc: int) -> int:
    """An ecall, which only our own start-up code and DPRINT make."""
    service, place, size = thread.x[A0] & WORD, thread.x[A2] & WORD, thread.x[A3] & WORD
    if service == READY:
        thread.booting = 0
        for kind in range(len(thread.tallies)):
            thread.tallies[kind] = 0
        return BOOTED
    if service == _INDEX_PAST_ARRAY:
        steps.note_effect(thread, pc, False)
        remarks.add_once(thread, remarks.PAST_ARRAY, pc, signed(thread.x[A1], 32), place)
        return RUNNING
    if service == _MARK_ZONE:
        steps.note_effect(thread, pc, False)
        size = min(size, _LONGEST_ZONE_NAME) if LOCAL_BASE <= place <= LOCAL_BASE + LOCAL_BYTES - size else 0
        tallying.note_zone(thread, thread.x[A1] & WORD, place - LOCAL_BASE, size)
        return RUNNING
    if service == EXIT:
        for noc in range(2):
            if thread.open_links[noc, 0]:
                remarks.add(thread, remarks.LINK_LEFT_OPEN, pc, thread.open_links[noc, 1], 0)
        steps.end_step(thread)
        scalars.note_progress(thread)
        return FINISHED
    world, is_local = world_at(thread.world), LOCAL_BASE <= place <= LOCAL_BASE + LOCAL_BYTES - size
    if not is_local and place + size > world.l1_size:
        return fail(thread, WILD_ADDRESS, size, place)
    steps.note_effect(thread, pc, False)
    kept = rows.take(world, PRINTS, 8 * PRINT_HEADER_WORDS + size)
    for position, word in enumerate((thread.number, service, thread.x[A1] & WORD, size)):
        write64(kept + 8 * position, word)
    for byte in range(size):
        offset = place + byte - LOCAL_BASE
        source = thread.local + 2 * (offset & ~3) + (offset & 3) if is_local else core_at(thread.core).l1 + place + byte
        write8(kept + 8 * PRINT_HEADER_WORDS + byte, read8(source))
    return fail(thread, FAILED_ASSERT, 0, 0) if service == ASSERTION else RUNNING
