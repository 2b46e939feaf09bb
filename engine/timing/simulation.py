"""Gives each task its time. Lanes run ahead as far as they can, and packets move link by link in the order of time."""

from typing import Any, NamedTuple

import numpy as np

from engine.events.tables import NONE
from engine.hardware.addresses import NODE_COUNT, chip_of, is_dram
from engine.native.compiling import compiled, inlined, with_arrays
from engine.timing import tasks as kinds
from engine.timing.costs import Costs
from engine.timing.floor_plan import ELSEWHERE, ENTRY, EXIT, FloorPlan, hops, link_number, next_hop

_chip_of, _is_dram = inlined(chip_of), inlined(is_dram)
_AT_SOURCE, _ENTERING, _ON_THE_WAY, _AT_TARGET = range(4)
UNKNOWN = -1.0

TIME = np.dtype(
    [
        ("end", "f8"),
        ("idle", "f4"),  # How long its lane waited before it.
        ("after", "i4"),  # The task whose end let it start.
        ("waiting", "i4"),  # The first lane that waits for it.
    ],
    align=True,
)
LANE = np.dtype([("task", "i4"), ("last", "i4"), ("next", "i4")])  # `next` waits for the same task, or is ready too.
FLIGHT = np.dtype(
    [
        ("in_bank", "f4"),  # The cycles that it spent queueing for a bank, and being served.
        ("in_queues", "f4"),  # Those that it spent queueing for links, and the most for any one.
        ("longest", "f4"),
        ("worst_link", "i4"),
        ("link", "i4"),
        ("router", "i4"),
        ("stage", "i4"),
    ],
    align=True,
)
BANK = np.dtype([("free", "f8"), ("is_reading", "?")], align=True)
EVENT = np.dtype([("time", "f8"), ("packet", "i8")])


class State(NamedTuple):
    tasks: np.ndarray
    packets: np.ndarray
    floor: FloorPlan
    costs: Costs
    times: np.ndarray  # For each task.
    flights: np.ndarray  # For each packet.
    lanes: np.ndarray
    links: np.ndarray  # When each is next free.
    feeders: np.ndarray  # The link from which each had its last packet.
    banks: np.ndarray  # For each node.
    heap: np.ndarray
    counts: np.ndarray  # The size of the heap, and the first lane that is ready.


@inlined
def _is_earlier(time: float, packet: int, other: Any) -> bool:
    return time < other.time or (time == other.time and packet < other.packet)


@compiled
def _schedule(heap: np.ndarray, counts: np.ndarray, time: float, packet: int) -> None:
    at = counts[0]
    counts[0] += 1
    while at and _is_earlier(time, packet, heap[at - 1 >> 1]):
        heap[at], at = heap[at - 1 >> 1], at - 1 >> 1
    heap[at].time, heap[at].packet = time, packet


@compiled
def _replace_first(heap: np.ndarray, size: int, time: float, packet: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _is_earlier(heap[child + 1].time, heap[child + 1].packet, heap[child]):
            child += 1
        if _is_earlier(time, packet, heap[child]):
            break
        heap[at], at = heap[child], child
    heap[at].time, heap[at].packet = time, packet


@inlined
def _finish(state: State, task: int, end: float, after: int) -> None:
    time = state.times[task]
    time.end, time.after = end, after
    while time.waiting != NONE:
        lane, time.waiting = time.waiting, state.lanes[time.waiting].next
        state.lanes[lane].next, state.counts[1] = state.counts[1], lane


@inlined
def _router(state: State, packet: Any, node: int) -> int:
    return state.floor.routers[packet.noc, node % NODE_COUNT]


@inlined
def _way_back(state: State, packet: Any) -> float:
    """For a read's request, or a write's answer. Both are a single flit, which is taken to meet no other."""
    source, target = _router(state, packet, packet.source), _router(state, packet, packet.target)
    return state.costs.hop * hops(state.floor, packet.noc, target, source)


@inlined
def _run_lane(state: State, number: int) -> None:
    lane = state.lanes[number]
    while lane.task != NONE:
        task, after = state.tasks[lane.task], lane.last
        start = free = 0.0 if after == NONE else state.times[after].end
        if task.needs != NONE:
            needed = state.times[task.needs]
            if needed.end == UNKNOWN:
                lane.next, needed.waiting = needed.waiting, number
                return
            if needed.end > start:
                start, after = needed.end, task.needs
        state.times[lane.task].idle = start - free
        _finish(state, lane.task, start + task.cycles, after)
        if task.kind == kinds.SEND:
            packet = state.packets[task.detail]
            delay = _way_back(state, packet) if packet.is_read else 0.0
            _schedule(state.heap, state.counts, start + delay, task.detail)
        lane.last, lane.task = lane.task, task.next


@inlined
def _use_bank(state: State, packet: Any, flight: Any, node: int, now: float) -> float:
    """When the bank has served it."""
    bank, costs = state.banks[node], state.costs
    start = max(now, bank.free)
    turn = costs.bank_turn if bank.is_reading != packet.is_read else 0.0
    if not packet.is_read and packet.size < costs.burst_bytes:
        start += costs.short_write
    bank.free = start + turn + costs.bank_request + packet.size / costs.bank_bytes
    bank.is_reading, flight.in_bank = packet.is_read, bank.free - now
    return bank.free + costs.bank_latency


@inlined
def _move(state: State, number: int, now: float) -> float:
    """Takes a packet one stage on, and says when it is due again, if it is."""
    packet, flight, costs = state.packets[number], state.flights[number], state.costs
    # The way between two chips is not modelled. Such a packet arrives once the core's earlier ones have left it.
    goal, is_abroad = _router(state, packet, packet.target), _chip_of(packet.source) != _chip_of(packet.target)
    length = 1.0 if is_abroad else max(packet.size / costs.link_bytes, 1.0)
    if flight.stage == _AT_SOURCE:
        flight.stage, flight.router = _ENTERING, _router(state, packet, packet.source)
        if _is_dram(packet.source):
            return max(now, _use_bank(state, packet, flight, packet.source, now) - length)
    if flight.stage == _AT_TARGET:
        end = _use_bank(state, packet, flight, packet.target, now) if _is_dram(packet.target) else now + length
        end += costs.transfer + (costs.multicast if packet.is_multicast else 0.0)
        _finish(state, packet.send + kinds.LANDED - kinds.SEND, end, packet.send)
        end += 0.0 if packet.is_read else _way_back(state, packet)
        _finish(state, packet.send + kinds.ANSWERED - kinds.SEND, end, packet.send)
        return UNKNOWN
    way, following = ENTRY, flight.router
    if flight.stage == _ON_THE_WAY:
        way, following = next_hop(state.floor, packet.noc, following, goal)
    link = link_number(state.floor, _chip_of(packet.source), packet.noc, flight.router, way)
    start = max(now, state.links[link])
    if way == ENTRY:
        _finish(state, packet.send + kinds.LEFT - kinds.SEND, start + length, packet.send)
    flight.in_queues += start - now
    if start - now > flight.longest or way == ENTRY:
        flight.longest, flight.worst_link = start - now, link
    # Writes all take one virtual channel, so one that waits to turn into a link holds up those behind it.
    is_held = not packet.is_read and start > now and state.feeders[link] != flight.link
    state.links[link], state.feeders[link] = start + length * (costs.merging_write if is_held else 1.0), flight.link
    has_arrived = way == EXIT or is_abroad or goal == ELSEWHERE
    flight.link, flight.router, flight.stage = link, following, _AT_TARGET if has_arrived else _ON_THE_WAY
    return start + (0.0 if way in (ENTRY, EXIT) else costs.hop)


@with_arrays
def simulate(state: State) -> None:
    heap, counts = state.heap, state.counts
    while counts[1] != NONE or counts[0]:
        if counts[1] != NONE:
            lane, counts[1] = counts[1], state.lanes[counts[1]].next
            _run_lane(state, lane)
            continue
        packet = heap[0].packet
        due = _move(state, packet, heap[0].time)
        if due == UNKNOWN:
            counts[0] -= 1
            due, packet = heap[counts[0]].time, heap[counts[0]].packet
        _replace_first(heap, counts[0], due, packet)


@with_arrays
def path_to(times: np.ndarray, last: int) -> np.ndarray:
    """The chain of tasks, each of which let the next one start."""
    length, task = 0, last
    while task != NONE:
        length, task = length + 1, times[task].after
    path = np.empty(length, np.int64)
    for position in range(length - 1, -1, -1):
        path[position], last = last, times[last].after
    return path
