"""Decides which thread runs next. It is deterministic, with or without a seed, and it always ends."""

from engine.events.tables import NONE, Act
from engine.machine.compiled import booting, first_reads, noc, rows, transfers
from engine.machine.compiled.records.core import core_at, pipe_at
from engine.machine.compiled.records.thread import LOCAL_BYTES, LOCAL_PART_BYTES, THREAD_BYTES, Thread, thread_at
from engine.machine.compiled.records.world import World, world_at
from engine.machine.compiled.riscv import decoding
from engine.machine.compiled.state import (
    AT_BARRIER,
    BLOCKED,
    CALLS,
    ENDLESS,
    FINISHED,
    FIRST_READS,
    LOCAL_BASE,
    RUNNING,
    SPINNING,
    TOO_MANY_EVENTS,
    fail,
)
from engine.machine.compiled.tensix.requests import RESUME
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, call, fill, read64

BOOT, RUN, FINISH, RESTORE = range(4)
PAUSED, ENDED = range(2)

_PACK = 2  # A compute kernel's last thread.
_SLICE = 20_000  # Instructions, after which another thread of the core gets its turn.
_TURN = 1_000_000  # The same for another core.
_BETWEEN_PAUSES = 30_000_000
# With nothing changing anywhere, these many mean a deadlock if all are polling, and else a loop without end.
_POLLING_IN_VAIN, _COMPUTING_IN_VAIN = 5_000_000, 500_000_000
_AWAIT_CHANGE, _AWAIT_COMPUTE = int(Act.AWAIT_CHANGE), int(Act.AWAIT_COMPUTE)


@inlined
def _thread(world: World, number: int) -> Thread:
    return thread_at(world.threads + number * THREAD_BYTES)


@inlined
def _draw(world: World, bound: int) -> int:
    world.random = world.random * 6364136223846793005 + 1442695040888963407 | 1
    return (world.random >> 33 & 0x7FFFFFFF) % bound


@compiled
def _keep_within_limits(world: World, thread: Thread) -> None:
    size = 0
    for table in range(FIRST_READS):
        size += rows.row_count(world, table, 1)
    # Once there are too many to run the launch again, it no longer matters which bytes it has read.
    if rows.row_count(world, FIRST_READS, 1) > 2 * world.most_bytes:
        world.table_end[FIRST_READS] = world.table_start[FIRST_READS] + 2 * world.most_bytes
    if size > 2 * world.most_bytes:
        fail(thread, TOO_MANY_EVENTS, 0, 0)
    elif thread.by_user and (thread.call_count > world.most_calls or world.instructions > world.most_instructions):
        fail(thread, ENDLESS, thread.call_count, 0)


@compiled
def _advance(world: World, thread: Thread) -> None:
    if thread.state >= FINISHED or (thread.state == AT_BARRIER and not thread.released):
        return
    if thread.pipe and pipe_at(thread.pipe).next_expanded < pipe_at(thread.pipe).expanded_count:
        thread.state = call(world.coprocessor, address_of(thread), 0, RESUME)
        if thread.state != RUNNING:
            rows.flush(thread)
            return
    node, before = core_at(thread.core).node, world.progress
    # A mux would poll for most of the launch. It sleeps until its core has changed, or until all else is still.
    may_sleep = world.routers != 0 and thread.state == SPINNING and not world.idle_instructions
    if may_sleep and thread.changes_seen == world.changes_at[node]:
        return
    fuel = _SLICE >> 2 * _draw(world, 6) if world.random else _SLICE
    thread.state = call(world.processor, address_of(thread), decoding.RUN, fuel)
    if world.routers:
        world.changes_at[node] += world.progress != before
        thread.changes_seen = world.changes_at[node]
    if not world.fault:
        _keep_within_limits(world, thread)


@compiled
def _run_core(world: World, first: int, end: int) -> None:
    """Barriers end and writes land only when nothing else here can run: the latest time, and so the most telling."""
    began = world.instructions
    while not world.fault and world.instructions - began < _TURN:
        before, start = world.progress, _draw(world, end - first) if world.random else 0
        for position in range(end - first):
            thread = _thread(world, first + (start + position) % (end - first))
            thread.released |= world.random and _draw(world, 2)
            _advance(world, thread)
            if thread.part == _PACK and not (world.fault or world.has_signalled):
                # On a chip, an unpacker that waits for a push sees it long before a writer can pop the same pages.
                _advance(world, _thread(world, thread.number - _PACK))
            if world.fault or world.has_signalled:
                world.has_signalled = 0
                return
        if world.random and not _draw(world, 4):
            return
        if world.progress != before:
            continue
        waiting = NONE
        for number in range(end - 1, first - 1, -1):
            waiting = number if _thread(world, number).state == AT_BARRIER else waiting
        if waiting != NONE and not _thread(world, waiting).polls:
            _thread(world, waiting).released = 1
            continue
        for number in range(first, end):
            thread = _thread(world, number)
            thread.released |= thread.state == AT_BARRIER
            if thread.in_flight_count and thread.state != RUNNING:
                call(world.noc, address_of(thread), noc.LAND, transfers.WRITES)
        if world.progress == before:
            return


@compiled
def _start_together(world: World) -> None:
    """A card's cores start at once. ttnn counts on that where a receiver clears a semaphore as its first act."""
    for number in range(world.thread_count):
        thread = _thread(world, number)
        may_receive = core_at(thread.core).declared_semaphores and not (thread.pipe or thread.by_user)
        if may_receive and not (thread.call_count or world.fault):
            _advance(world, thread)


@compiled
def _run(world: World) -> int:
    began = world.instructions
    _start_together(world)
    while not world.fault and world.instructions - began < _BETWEEN_PAUSES:
        before, instructions, first = world.progress, world.instructions, 0
        while first < world.thread_count:
            end = first + 1
            while end < world.thread_count and _thread(world, end).core == _thread(world, first).core:
                end += 1
            _run_core(world, first, end)
            first = end
        if world.progress != before or world.fault:
            world.idle_instructions = 0
            continue
        computing, polling, landed = NONE, False, 0
        for number in range(world.thread_count):
            thread = _thread(world, number)
            computing = number if thread.state == RUNNING and computing == NONE else computing
            polling |= thread.state in (SPINNING, AT_BARRIER)
            if thread.state in (BLOCKED, SPINNING, FINISHED):
                landed += call(world.noc, address_of(thread), noc.LAND, transfers.READS | transfers.WRITES)
        world.idle_instructions += max(world.instructions - instructions, 1)
        if computing != NONE and world.idle_instructions > _COMPUTING_IN_VAIN:
            fail(_thread(world, computing), ENDLESS, 0, 0)
        elif computing == NONE and (world.idle_instructions > _POLLING_IN_VAIN if polling else not landed):
            return ENDED
    return ENDED if world.fault else PAUSED


@compiled
def _finish(world: World, thread: Thread) -> None:
    """A thread that did not end is left in a call that says what it waits for. One at fault makes a last step."""
    at_fault = world.fault and world.fault_thread == thread.number
    if thread.state != FINISHED and thread.depth and (at_fault or not world.fault):
        call(world.processor, address_of(thread), decoding.STOP, 0)
        if not at_fault:
            act, polls_l1 = thread.wait_act, thread.wait_address < world.l1_size
            if act == NONE:
                act = _AWAIT_CHANGE if thread.state != BLOCKED and (polls_l1 or not thread.pipe) else _AWAIT_COMPUTE
                thread.wait_cb, thread.wait_value = NONE, 0
            source = rows.own_address(thread, thread.wait_address) if thread.wait_cb == NONE and polls_l1 else 0
            rows.add_action(thread, act, source, 0, 4 if source else 0, thread.wait_value).cb = thread.wait_cb
    if at_fault and thread.open_call != NONE:
        rows.flush(thread)
        rows.call_at(world.table_start[CALLS] + thread.open_call * rows.CALL_BYTES).step = world.steps
        world.steps += 1
    # What a later launch finds in its variables must not depend on this one.
    fill(thread.local, 0, 2 * (thread.data_end - LOCAL_BASE))
    for part in range(len(thread.written_parts)):
        if thread.written_parts[part]:
            fill(thread.local + 2 * LOCAL_PART_BYTES * part, 0, 2 * LOCAL_PART_BYTES)
            thread.written_parts[part] = 0
    fill(thread.logged + 2 * thread.logged_low, 0, 2 * (LOCAL_BYTES - thread.logged_low))


def entry(world_address: int, request: int, kept: int) -> int:
    """RESTORE puts back the first reads, which are `kept` after a word that holds their size."""
    world = world_at(world_address)
    if request == RESTORE:
        first_reads.restore(world, kept + 8, kept + 8 + read64(kept))
        return ENDED
    if request == RUN:
        return _run(world)
    for number in range(world.thread_count):
        thread = _thread(world, number)
        if request == FINISH:
            _finish(world, thread)
        elif not world.fault:
            if not number or thread.core != _thread(world, number - 1).core:
                booting.reset_core(thread)
            booting.load(thread)
            # Every processor is set up before any kernel starts, since they share the NoC's counters.
            call(world.processor, address_of(thread), decoding.RUN, _TURN)
    return ENDED
