"""What a router shows its worker: slots for packets, a doorbell, credits and a handshake. No router's code runs.

A packet arrives as the doorbell rings. The events leave the routers out, so its bytes come straight from the worker's.
"""

from engine.events.tables import NONE
from engine.hardware.addresses import CHIP_SHIFT, NODE_COUNT, NODE_SHIFT, OFFSET_MASK, ROUTERS_A_CHIP
from engine.machine.compiled import packets, rows
from engine.machine.compiled.first_reads import note_read, note_written
from engine.machine.compiled.records.router import DIRECTIONS, MOST_PARTS, NORTH, ROUTER_BYTES, Router, router_at
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.records.world import World, world_at
from engine.machine.compiled.state import NO_ROUTE, OVERSIZED_PACKET, fail
from engine.machine.compiled.transfers import WRITE, is_unrecorded, perform, place_of
from engine.native.compiling import compiled, inlined
from engine.native.pointers import copy, read8, read16, read32, write32

# The record of a router's worker: where it takes credits, where it is told of a close, its place, and packets taken.
_CREDITS, _CLOSED, _COORDINATES, TAKEN = 0, 16, 32, 48
_CLOSE = 2
_DELIVERS, _FORWARDS = 1, 2  # A route along a line has two bits for each hop.
_DELIVERS_IN_2D = 32  # A route across a mesh has a byte for each row and column, with a bit for each way on.
_MOST_HOPS, _DIRECTION_COUNT = 32, len(DIRECTIONS)


@inlined
def _router(world: World, number: int) -> Router:
    return router_at(world.routers + number * ROUTER_BYTES)


@inlined
def _number_of(node: int) -> int:
    return (node >> CHIP_SHIFT) * ROUTERS_A_CHIP + (node & 63)


@inlined
def is_up(world: World, node: int) -> bool:
    return world.routers != 0 and _router(world, _number_of(node)).slot_count != 0


@inlined
def _worker_field(world: World, router: Router, field: int) -> int:
    place = world.memory_of[router.node] + router.worker + field
    note_read(world, place, 4)
    return read32(place)


@compiled
def _worker_word(world: World, router: Router, field: int) -> int:
    """The address of a word that the worker has named; or zero if it has never connected."""
    coordinates, offset = _worker_field(world, router, _COORDINATES), _worker_field(world, router, field)
    node = world.endpoints[(coordinates >> 16 << 6 | coordinates & 63) & NODE_COUNT - 1]
    return (router.node & -NODE_COUNT | node) << NODE_SHIFT | offset if node != NONE and offset < world.l1_size else 0


@compiled
def write(thread: Thread, route: int, transaction: int, source: int, target: int, size: int, value: int) -> None:
    """Without a source, `value` is what is written."""
    world = world_at(thread.world)
    router, place, offset = (
        _router(world, _number_of(target >> NODE_SHIFT)),
        place_of(world, target),
        target & OFFSET_MASK,
    )
    if source:
        origin = place_of(world, source)
        note_read(world, origin, size)
        copy(place, origin, size)
        copy(place + world.marks_shift, origin + world.marks_shift, size)
    else:
        write32(place, value)
    note_written(world, place, size)
    world.progress += 1
    thread.polls = 0
    if source and 0 <= offset - router.slots < router.slot_count * router.slot_bytes:
        action = rows.add_action(thread, WRITE, source, target, size, 0)
        action.noc, action.transaction = route, transaction
        if router.part_count < MOST_PARTS:
            part = router.parts[router.part_count]
            part[0], part[1], part[3] = offset, size, rows.write_count(world)
            part[2] = 0 if is_unrecorded(world, source) else source
            router.part_count += 1
    elif offset == router.handshake and read32(place) == _CLOSE:
        write32(place, 0)
        closed = _worker_word(world, router, _CLOSED)
        if closed:
            perform(thread, WRITE, thread.open_call, 0, closed, 4, 1)


@compiled
def ring(thread: Thread, node: int) -> bool:
    """Sends the next slot. Returns whether the packet has signalled anything."""
    world = world_at(thread.world)
    router = _router(world, _number_of(node))
    taken = _worker_field(world, router, TAKEN)
    slot = router.slots + taken % router.slot_count * router.slot_bytes
    header = world.memory_of[node] + slot
    note_read(world, header, world.header_bytes)
    size = read16(header + packets.SIZE)
    if world.header_bytes + size > router.slot_bytes:
        fail(thread, OVERSIZED_PACKET, size, router.slot_bytes - world.header_bytes)
        return False
    note_read(world, header, world.header_bytes + size)
    has_signalled = _travel(thread, router, slot)
    router.part_count = 0
    write32(world.memory_of[node] + router.worker + TAKEN, taken + 1)
    credits = _worker_word(world, router, _CREDITS)
    if credits:
        write32(place_of(world, credits), taken + 1)
    world.progress += 1
    thread.polls = 0
    return has_signalled


@compiled
def _travel(thread: Thread, first: Router, slot: int) -> bool:
    world = world_at(thread.world)
    header = world.memory_of[first.node] + slot
    route, has_signalled, deliveries = read32(header + packets.ROUTE), False, 0
    world.hops[0], next_hop, count = _number_of(first.node), 0, 1
    while next_hop < count and not world.fault:
        arrival = _router(world, _router(world, world.hops[next_hop]).peer)
        next_hop += 1
        if world.has_2d_routes:
            action = read8(header + packets.ACTIONS + arrival.row) if arrival.direction >= NORTH else 0
            action = action or read8(header + packets.ACTIONS + arrival.rows + arrival.column)
            delivers, ways = action & _DELIVERS_IN_2D, action & 15 & ~(1 << arrival.direction)
        else:
            delivers, ways, route = route & _DELIVERS, 1 if route & _FORWARDS else 0, route >> 2
        is_lost = not (delivers or ways)
        if delivers:
            has_signalled |= packets.deliver(thread, first, slot, arrival.node & -NODE_COUNT, deliveries)
            deliveries += 1
        for direction in range(_DIRECTION_COUNT):
            if ways >> direction & 1:
                onward = arrival.turns[direction] if world.has_2d_routes else arrival.downstream
                is_lost |= onward == NONE or count == _MOST_HOPS
                if not is_lost:
                    world.hops[count] = onward
                    count += 1
        if is_lost:
            fail(thread, NO_ROUTE, ways, arrival.node >> CHIP_SHIFT)
    return has_signalled
