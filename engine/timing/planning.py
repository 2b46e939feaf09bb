"""Turns a launch's actions and work into tasks. It goes through them once, in the order in which they happened."""

from typing import Any, NamedTuple

import numpy as np

from engine.events import work
from engine.events.tables import NONE, Act
from engine.hardware.addresses import NODE_COUNT
from engine.native.compiling import compiled, inlined, with_arrays
from engine.timing import tasks as kinds
from engine.timing.costs import PARTS, Costs
from engine.timing.floor_plan import FloorPlan, hops
from engine.timing.transfers import Ends

_RESERVE, _PUSH, _WAIT, _POP, _READ, _WRITE, _INCREMENT = range(Act.RESERVE, Act.READ_BARRIER)
_READ_BARRIER, _WRITE_BARRIER, _FLUSH, _ATOMIC_BARRIER, _LOAD, _STORE = range(Act.READ_BARRIER, Act.UNPACK)
_EQUAL, _AT_LEAST = int(Act.AWAIT_EQUAL), int(Act.AWAIT_AT_LEAST)
_PART_OF = np.repeat(np.arange(len(PARTS)), [len(own) for own in PARTS.values()])
WORD_BYTES = 4

# A core's signals, each a series of tasks of which the latest are kept.
_HANDED, _RELEASED, _POSTS, _GETS, _MAIL = 0, 2, 4, 12, 20
SIGNAL_COUNT, SIGNALS_KEPT = _MAIL + work.RING_COUNT, 16
SIGNAL = np.dtype([("count", "i8"), ("awaited", "i8"), ("tasks", "i8", SIGNALS_KEPT)])

THREAD = np.dtype(
    [
        ("core", "i8"),
        ("computes", "i8"),
        ("last", "i8", kinds.LANES_A_THREAD),  # The latest task of each lane.
        ("open", "i8", (2, 4)),  # On each NoC, the latest milestone that each kind of barrier has yet to wait for.
        ("call", "i8"),
        ("cold", "f8"),  # How many more instructions of this call are not in the cache.
        ("slack", "f8"),  # Cycles in which its unit is still moving bytes, and settings cost nothing.
        ("issued", "i8"),  # Instructions given to the coprocessor.
        ("queued", "i8"),  # The latest task of its queue that the processor has had to wait for.
        ("send", "i8"),  # Its last action, if that was a transfer.
        ("overlapped", "i8"),  # The act of the transfers whose barrier it has gone past, in a cure.
    ]
)
# A CB's pushes, or its pops, are a list of actions. So are the writes to a word that no wait has yet seen.
SERIES = np.dtype([("total", "i8"), ("last", "i8"), ("cursor", "i8"), ("seen", "i8")])
ENTRY = np.dtype([("total", "i8"), ("task", "i4"), ("previous", "i4"), ("next", "i4")], align=True)


class Given(NamedTuple):
    actions: np.ndarray
    ends: Ends
    work: np.ndarray
    call_threads: np.ndarray
    call_sites: np.ndarray
    words: np.ndarray  # The addresses that are waited on, in order.
    capacities: np.ndarray  # Of each core's CBs.
    floor: FloorPlan
    costs: Costs
    weights: np.ndarray
    overlaps: bool  # A barrier holds up only the push or pop that follows it.
    merged_bytes: int  # Transfers that follow one another are made as one, up to this size.


class Plan(NamedTuple):
    tasks: np.ndarray
    packets: np.ndarray
    counts: np.ndarray  # Of those two.
    threads: np.ndarray
    signals: np.ndarray  # For each core.
    cbs: np.ndarray  # For each core and CB, the series of its pushes and that of its pops.
    words: np.ndarray
    entries: np.ndarray  # For each action.
    seen_sites: np.ndarray  # For each thread.


@inlined
def _new_task(plan: Plan, lane: int, kind: int, call: int, cycles: float, needs: int, detail: int) -> int:
    number = plan.counts[0]
    plan.counts[0] += 1
    task = plan.tasks[number]
    task.lane, task.kind, task.call, task.cycles = lane, kind, call, cycles
    task.needs, task.detail, task.next = needs, detail, NONE
    return number


@compiled
def _add(plan: Plan, lane: int, kind: int, call: int, cycles: float, needs: int, detail: int) -> int:
    number, last = _new_task(plan, lane, kind, call, cycles, needs, detail), plan.threads[lane >> 1].last
    plan.tasks[last[lane & 1]].next = number
    last[lane & 1] = number
    return number


@inlined
def _signal(signal: Any, task: int) -> None:
    signal.tasks[signal.count % SIGNALS_KEPT] = task
    signal.count += 1


@inlined
def _signalled(signal: Any, number: int) -> int:
    """The task that gave it for that time, counting from 1."""
    return (
        signal.tasks[(number - 1) % SIGNALS_KEPT]
        if max(signal.count - SIGNALS_KEPT, 0) < number <= signal.count
        else NONE
    )


@compiled
def _await_bank(plan: Plan, thread: int, call: int, source: int, fills: bool) -> None:
    """SrcA and SrcB each have two banks, which go back and forth between the unpacker and the matrix unit."""
    own = plan.threads[thread]
    handed, released = plan.signals[own.core, _HANDED + source], plan.signals[own.core, _RELEASED + source]
    signal, number = (released, handed.count - 1) if fills else (handed, released.count + 1)
    if signal.awaited < number <= signal.count:
        signal.awaited = number
        _add(plan, 2 * thread + 1, kinds.JOIN, call, 0.0, own.last[0], 0)
        kind = kinds.FOR_SOURCES if fills else kinds.FOR_OPERANDS
        _add(plan, 2 * thread + 1, kind, call, 0.0, _signalled(signal, number), source)


@inlined
def _oldest_in_the_way(plan: Plan, own: Any, depth: float) -> int:
    """The task that must leave the queue before the processor can go on. A unit's task has `issued` as detail."""
    needs, following = NONE, plan.tasks[own.queued].next
    while following != NONE:
        task = plan.tasks[following]
        if task.kind <= kinds.PACKER:
            if task.detail > own.issued - depth:
                break
            needs = following
        own.queued, following = following, task.next
    return needs


@inlined
def _overlap(own: Any, costs: Costs, amounts: np.ndarray, parts: np.ndarray) -> None:
    """Stores, delays and the units' bytes go on while other instructions are issued, so the slower side counts."""
    least = amounts[work.L1_STORES] * costs.l1_store + amounts[work.DELAY]
    parts[kinds.PROCESSOR] = max(parts[kinds.PROCESSOR], least)
    hidden = min(own.slack, parts[kinds.SETTINGS])
    own.slack, parts[kinds.SETTINGS] = own.slack - hidden, parts[kinds.SETTINGS] - hidden
    unpacking = (amounts[work.BYTES_TO_A] + amounts[work.BYTES_TO_B]) * costs.unpacked_byte
    unit = kinds.UNPACKER if unpacking else kinds.PACKER
    moving = unpacking + amounts[work.PACKED_BYTES] * costs.packed_byte
    if moving:
        own.slack = max(moving - parts[unit] - parts[kinds.SETTINGS], 0.0)
        parts[unit] += own.slack


@compiled
def _add_work(given: Given, plan: Plan, call: int, amounts: np.ndarray, parts: np.ndarray) -> None:
    thread, costs = given.call_threads[call], given.costs
    own, instructions = plan.threads[thread], amounts[work.KERNEL_INSTRUCTIONS] + amounts[work.API_INSTRUCTIONS]
    if own.call != call:
        own.call, own.cold = call, 0.0 if plan.seen_sites[thread, given.call_sites[call]] else costs.cold_instructions
        plan.seen_sites[thread, given.call_sites[call]] = True
    _overlap(own, costs, amounts, parts)
    if amounts[work.VECTOR_OPERATIONS]:
        # Here the processor mostly passes handles about. On a chip it issues the vector instructions, in their shadow.
        parts[kinds.PROCESSOR] = 0.0
        parts[kinds.SFPU] += costs.vector_scalar * instructions
    cold = min(own.cold, instructions + amounts[work.ISSUES] + amounts[work.VECTOR_OPERATIONS])
    own.cold -= cold
    needs = _oldest_in_the_way(plan, own, costs.queue_depth) if own.computes else NONE
    issue = _add(plan, 2 * thread, kinds.PROCESSOR, call, parts[0] + cold * costs.cold_instruction, needs, 0)
    unit, cycles = kinds.SETTINGS, parts[kinds.SETTINGS]
    for part in range(kinds.UNPACKER, len(parts)):
        cycles += parts[part]
        if parts[part] and (unit == kinds.SETTINGS or parts[part] > parts[unit]):
            unit = part
    if not cycles:
        return
    uses_both = amounts[work.SUMS]
    for phase in range(work.FIRST_PHASES, work.SUMS):
        uses_both += amounts[phase]
    for source in range(2):
        if amounts[work.BYTES_TO_A + source]:
            _await_bank(plan, thread, call, source, True)
        if uses_both or amounts[work.MOVES_FROM_A + source]:
            _await_bank(plan, thread, call, source, False)
    own.issued += amounts[work.ISSUES] + amounts[work.VECTOR_OPERATIONS]
    _add(plan, 2 * thread + 1, unit, call, cycles, issue, own.issued)


@compiled
def _add_event(given: Given, plan: Plan, number: int) -> None:
    """One row of the WORK table that is no tally."""
    row = given.work[number]
    thread, kind, amount = given.call_threads[row.call], row.kind, int(row.amount)
    own, semaphore = plan.threads[thread], amount & (1 << work.SEMAPHORE_BITS) - 1
    signals = plan.signals[own.core]
    if kind == work.HAND_OVER or kind == work.RELEASE:
        _await_bank(plan, thread, row.call, amount & 1, kind == work.HAND_OVER)
        _signal(signals[(_HANDED if kind == work.HAND_OVER else _RELEASED) + (amount & 1)], own.last[1])
    elif kind == work.POST or kind == work.GET:
        _signal(signals[(_POSTS if kind == work.POST else _GETS) + semaphore], own.last[own.computes])
    elif kind == work.AWAIT_POST or kind == work.AWAIT_GET:
        signal = signals[(_POSTS if kind == work.AWAIT_POST else _GETS) + semaphore]
        needs = _signalled(signal, signal.count - (amount >> work.SEMAPHORE_BITS))
        _add(plan, 2 * thread + 1, kinds.FOR_RESULTS + kind - work.AWAIT_POST, row.call, 0.0, needs, semaphore)
    elif kind == work.SEND_MAIL:
        _signal(signals[_MAIL + amount % work.RING_COUNT], own.last[0])
    elif kind == work.TAKE_MAIL:
        signal = signals[_MAIL + amount % work.RING_COUNT]
        signal.awaited += 1
        _add(plan, 2 * thread, kinds.FOR_MAIL, row.call, 0.0, _signalled(signal, signal.awaited), 0)
    elif kind == work.BEGIN_ZONE or kind == work.END_ZONE:
        _add(plan, 2 * thread, kinds.ZONE, row.call, 0.0, NONE, number)


@compiled
def _append(plan: Plan, series: Any, number: int, task: int, total: int) -> None:
    entry = plan.entries[number]
    entry.total, entry.task, entry.previous, entry.next = total, task, series.last, NONE
    if series.last != NONE:
        plan.entries[series.last].next = number
    if series.cursor == NONE:
        series.cursor = number
    series.last, series.total = number, total


@inlined
def _reaching(plan: Plan, series: Any, total: int) -> int:
    """The task at which a CB's pushes, or its pops, came to so many pages."""
    if total <= 0 or series.cursor == NONE:
        return NONE
    entry = plan.entries[series.cursor]
    while entry.previous != NONE and plan.entries[entry.previous].total >= total:
        series.cursor = entry.previous
        entry = plan.entries[series.cursor]
    while entry.total < total and entry.next != NONE:
        series.cursor = entry.next
        entry = plan.entries[series.cursor]
    return entry.task


@compiled
def _use_cb(given: Given, plan: Plan, number: int, thread: int) -> None:
    action, own = given.actions[number], plan.threads[thread]
    if not 0 <= action.cb < given.capacities.shape[1]:
        return
    pushes, pops = plan.cbs[own.core, action.cb, 0], plan.cbs[own.core, action.cb, 1]
    if action.act == _WAIT:
        needs = _reaching(plan, pushes, pops.total + action.value)
        _add(plan, 2 * thread, kinds.FOR_PAGES, action.call, given.costs.cb_wait, needs, action.cb)
    elif action.act == _RESERVE:
        needs = _reaching(plan, pops, pushes.total + action.value - given.capacities[own.core, action.cb])
        _add(plan, 2 * thread, kinds.FOR_ROOM, action.call, given.costs.cb_wait, needs, action.cb)
    else:
        task, series = own.last[0], pushes if action.act == _PUSH else pops
        if own.computes or own.overlapped:
            task = _add(plan, 2 * thread + 1, kinds.JOIN, action.call, 0.0, task, 0)
        _append(plan, series, number, task, series.total + action.value)


@inlined
def _word_number(given: Given, address: int) -> int:
    number = int(np.searchsorted(given.words, address))
    return number if number < len(given.words) and given.words[number] == address else NONE


@compiled
def _write_word(given: Given, plan: Plan, number: int, task: int) -> None:
    action = given.actions[number]
    if action.size <= WORD_BYTES and _word_number(given, action.target) != NONE:
        word = plan.words[_word_number(given, action.target)]
        if action.act != _INCREMENT:
            word.cursor, word.total, word.seen = NONE, 0, NONE
        _append(plan, word, number, task, word.total + action.value)


@compiled
def _await_word(given: Given, plan: Plan, number: int, thread: int) -> None:
    """A plain load may be the one that ends a poll, so it too follows the writes that it saw."""
    action = given.actions[number]
    word = plan.words[_word_number(given, action.source)]
    while word.cursor != NONE and not (
        action.act == _AT_LEAST and word.seen != NONE and plan.entries[word.seen].total >= action.value
    ):
        word.seen, word.cursor = word.cursor, plan.entries[word.cursor].next
        _add(plan, 2 * thread, kinds.FOR_SEMAPHORE, action.call, 0.0, plan.entries[word.seen].task, 0)
    if action.act != _LOAD:
        needs = NONE if word.seen == NONE else plan.entries[word.seen].task
        _add(plan, 2 * thread, kinds.FOR_SEMAPHORE, action.call, given.costs.cb_wait, needs, 0)


@inlined
def _reach(given: Given, packet: Any, target: int) -> int:
    routers = given.floor.routers[packet.noc]
    return hops(given.floor, packet.noc, routers[packet.source % NODE_COUNT], routers[target % NODE_COUNT])


@compiled
def _joins_last_transfer(given: Given, plan: Plan, number: int, send: int) -> bool:
    action, packet, target = given.actions[number], plan.packets[plan.tasks[send].detail], given.ends.targets[number]
    if given.ends.repeats[number]:
        packet.is_multicast = True
        if _reach(given, packet, target) > _reach(given, packet, packet.target):
            packet.target = target
        return True
    is_alike = packet.is_read == (action.act == _READ) and min(action.size, packet.size) > WORD_BYTES
    if not is_alike or packet.is_multicast or packet.size + action.size > given.merged_bytes:
        return False
    packet.size += action.size
    between = plan.tasks[send].next
    while between != NONE:
        plan.tasks[between].cycles, between = 0.0, plan.tasks[between].next
    return True


@inlined
def _leave_open(plan: Plan, thread: int, noc: int, barrier: int, milestone: int) -> None:
    latest = plan.threads[thread].open[noc]
    plan.tasks[milestone].next, latest[barrier - _READ_BARRIER] = latest[barrier - _READ_BARRIER], milestone


@compiled
def _transfer(given: Given, plan: Plan, number: int, thread: int) -> None:
    action, own = given.actions[number], plan.threads[thread]
    if own.send == NONE or not _joins_last_transfer(given, plan, number, own.send):
        own.send = _add(plan, 2 * thread, kinds.SEND, action.call, 0.0, NONE, plan.counts[1])
        packet, noc = plan.packets[plan.counts[1]], action.noc & 1
        plan.counts[1] += 1
        packet.send, packet.size, packet.noc, packet.is_read = own.send, action.size, noc, action.act == _READ
        packet.source, packet.target, packet.is_multicast = (
            given.ends.sources[number],
            given.ends.targets[number],
            False,
        )
        for kind in range(kinds.LEFT, kinds.ANSWERED + 1):
            _new_task(plan, 2 * thread, kind, action.call, 0.0, own.send, action.transaction)
        barrier = _READ_BARRIER if action.act == _READ else _WRITE_BARRIER if action.act == _WRITE else _ATOMIC_BARRIER
        # No barrier waits for what a packet does on another chip.
        if packet.source // NODE_COUNT == packet.target // NODE_COUNT:
            _leave_open(plan, thread, noc, barrier, own.send + kinds.ANSWERED - kinds.SEND)
            if action.act == _WRITE:
                _leave_open(plan, thread, noc, _FLUSH, own.send + kinds.LEFT - kinds.SEND)
    _write_word(given, plan, number, own.send + kinds.LANDED - kinds.SEND)


@compiled
def _barrier(given: Given, plan: Plan, number: int, thread: int) -> None:
    action, own = given.actions[number], plan.threads[thread]
    kind, act = (kinds.FOR_READ, _READ) if action.act == _READ_BARRIER else (kinds.FOR_WRITE, _WRITE)
    lane, latest, later = 2 * thread, own.open[action.noc & 1], NONE
    if given.overlaps and own.overlapped in (0, act):
        lane, own.overlapped = lane + 1, act
    milestone = latest[action.act - _READ_BARRIER]
    while milestone != NONE:
        task = plan.tasks[milestone]
        if action.transaction >= 0 and action.transaction != task.detail:
            later = milestone
        else:
            _add(plan, lane, kind, action.call, 0.0, milestone, 0)
            if later == NONE:
                latest[action.act - _READ_BARRIER] = task.next
            else:
                plan.tasks[later].next = task.next
        milestone = task.next


@compiled
def _add_action(given: Given, plan: Plan, number: int) -> None:
    action, thread = given.actions[number], given.ends.threads[number]
    own, act = plan.threads[thread], action.act
    is_use = _READ <= act <= _INCREMENT or _LOAD <= act <= _STORE
    if own.overlapped and is_use and (act != own.overlapped or action.size <= WORD_BYTES):
        # This may count on the transfers having ended.
        _add(plan, 2 * thread, kinds.JOIN, action.call, 0.0, own.last[1], 0)
        own.overlapped = 0
    if _READ <= act <= _INCREMENT:
        _transfer(given, plan, number, thread)
        return
    own.send = NONE
    if act <= _POP:
        _use_cb(given, plan, number, thread)
    elif act <= _ATOMIC_BARRIER:
        _barrier(given, plan, number, thread)
    elif act == _STORE:
        _write_word(given, plan, number, own.last[0])
    elif act in (_EQUAL, _AT_LEAST) or (act == _LOAD and _word_number(given, action.source) != NONE):
        _await_word(given, plan, number, thread)


@with_arrays
def add_tasks(given: Given, plan: Plan, amounts: np.ndarray, parts: np.ndarray) -> None:
    """The first task of each lane has the lane's number. The last two arguments are zeros to count in."""
    for lane in range(kinds.LANES_A_THREAD * len(plan.threads)):
        own, costs = plan.threads[lane >> 1], given.costs
        cycles = costs.compute_start if own.computes else costs.data_movement_start
        own.last[lane & 1] = own.queued = _new_task(plan, lane, kinds.START, NONE, cycles, NONE, 0)
    rows, action = given.work, 0
    for number in range(len(rows) + 1):
        while action < len(given.actions) and (number == len(rows) or action < rows[number].before):
            _add_action(given, plan, action)
            action += 1
        if number == len(rows):
            break
        row, following = rows[number], rows[min(number + 1, len(rows) - 1)]
        if row.kind >= work.TALLY_COUNT:
            _add_event(given, plan, number)
            continue
        amounts[row.kind] = row.amount
        parts[_PART_OF[row.kind]] += row.amount * given.weights[row.kind]
        if not (
            row.kind < following.kind < work.TALLY_COUNT
            and following.call == row.call
            and following.before == row.before
        ):
            _add_work(given, plan, row.call, amounts, parts)
            for kind in range(len(amounts)):
                amounts[kind] = 0
            for part in range(len(parts)):
                parts[part] = 0.0
