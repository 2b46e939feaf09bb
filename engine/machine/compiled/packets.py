"""What a packet does on a chip that it is meant for."""

from engine.events.tables import BY_FABRIC, NONE
from engine.hardware.addresses import CHIP_SHIFT, DRAM_ROW, NODE_COUNT, NODE_SHIFT, OFFSET_MASK, ROUTER_ROW
from engine.machine.compiled import rows
from engine.machine.compiled.first_reads import note_written
from engine.machine.compiled.records.router import Router
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.records.world import World, world_at
from engine.machine.compiled.state import STRAY_PACKET, UNMODELLED_PACKET, fail
from engine.machine.compiled.transfers import INCREMENT, WRITE, bank_in_channel, grid_row_of, perform, place_of
from engine.native.compiling import compiled, inlined
from engine.native.pointers import copy, read8, read16, read32, read64

# A header starts with up to four addresses, or with addresses and a value. These are the offsets of the rest.
_COUNTS, _CHUNK_COUNT, _ENCODINGS, SIZE, KIND, ROUTE, ACTIONS = 32, 38, 39, 40, 42, 44, 48
_WRITE, _INLINE, _INCREMENT, _FUSED, _SCATTER, _SPARSE = 0, 1, 2, 3, 4, 8
_MOST_ADDRESSES, _CHUNK_IS_DATA = 4, 1


@compiled
def _resolve(thread: Thread, chip_nodes: int, address: int, size: int) -> int:
    """A header's address in the recording's terms, or zero after a fault."""
    world, coordinate, offset = world_at(thread.world), address >> NODE_SHIFT & NODE_COUNT - 1, address & OFFSET_MASK
    node, limit = world.endpoints[coordinate], world.l1_size
    if node != NONE and grid_row_of(node) == DRAM_ROW:
        limit = world.dram_size
        node, offset = bank_in_channel(world, node, offset)
    if node == NONE or grid_row_of(node) == ROUTER_ROW or offset + size > limit:
        fail(thread, STRAY_PACKET, chip_nodes >> CHIP_SHIFT, coordinate << NODE_SHIFT | offset)
        return 0
    return (chip_nodes | node) << NODE_SHIFT | offset


@compiled
def _add_action(thread: Thread, router: Router, act: int, target: int, size: int, value: int) -> None:
    action = rows.add_action(thread, act, 0, target, size, value)
    action.noc = BY_FABRIC | (router.node & 63) << 1


@compiled
def _signal(thread: Thread, router: Router, chip_nodes: int, act: int, address: int, value: int) -> None:
    target = _resolve(thread, chip_nodes, address, 4)
    if target:
        _add_action(thread, router, act, target, 4, value)
        perform(thread, act, thread.open_call, 0, target, 4, value)


@inlined
def _part_at(router: Router, start: int, end: int) -> tuple[int, int]:
    """The latest part that holds a byte of the slot, or NONE; and how far the bytes go on coming from it."""
    for number in range(router.part_count - 1, -1, -1):
        first, size = router.parts[number, 0], router.parts[number, 1]
        if first <= start < first + size:
            return number, min(end, first + size)
        if start < first:
            end = min(end, first)
    return NONE, end


@compiled
def _write(thread: Thread, router: Router, chip_nodes: int, address: int, start: int, size: int) -> None:
    """`start` is the offset of the bytes in the router."""
    world: World = world_at(thread.world)
    target = _resolve(thread, chip_nodes, address, size) if size > 0 else 0
    if not target:
        return
    place, origin, done = place_of(world, target), world.memory_of[router.node] + start, 0
    _add_action(thread, router, WRITE, target, size, read32(origin) if size == 4 else 0)
    copy(place, origin, size)
    copy(place + world.marks_shift, origin + world.marks_shift, size)
    note_written(world, place, size)
    world.changes_at[target >> NODE_SHIFT] += 1
    while done < size:
        number, end = _part_at(router, start + done, start + size)
        length, source = end - start - done, 0 if number == NONE else router.parts[number, 2]
        row = rows.add_write(
            world, thread.open_call, rows.COPY_RULE if source else rows.STORE_RULE, target + done, length
        )
        if source:
            rows.add_source(
                world, row, source + start + done - router.parts[number, 0], length, router.parts[number, 3]
            )
        else:
            rows.keep_result(world, row, place + done, place + done + world.marks_shift)
        done += length


@compiled
def deliver(thread: Thread, router: Router, slot: int, chip_nodes: int, earlier_deliveries: int) -> bool:
    """The packet lies in that slot of the router that took it. Returns whether it has signalled anything."""
    world = world_at(thread.world)
    header, payload = world.memory_of[router.node] + slot, slot + world.header_bytes
    kind, size = read8(header + KIND), read16(header + SIZE)
    if kind in (_WRITE, _FUSED):
        _write(thread, router, chip_nodes, read64(header), payload, size)
        if kind == _FUSED:
            _signal(thread, router, chip_nodes, INCREMENT, read64(header + 8), read32(header + 16))
        return kind == _FUSED
    if kind in (_INLINE, _INCREMENT):
        _signal(thread, router, chip_nodes, WRITE if kind == _INLINE else INCREMENT, read64(header), read32(header + 8))
        return True
    if kind == _SPARSE and earlier_deliveries < _MOST_ADDRESSES:
        first = 0
        for chip in range(earlier_deliveries):
            first += read8(header + _COUNTS + chip)
        for number in range(first, min(first + read8(header + _COUNTS + earlier_deliveries), _MOST_ADDRESSES)):
            _write(thread, router, chip_nodes, read64(header + 8 * number), payload, size)
        return False
    last = read8(header + _CHUNK_COUNT) - 1
    if kind != _SCATTER or not 0 < last < _MOST_ADDRESSES:
        fail(thread, UNMODELLED_PACKET, kind, 0)
        return False
    for chunk in range(last):
        length = min(read16(header + _COUNTS + 2 * chunk), size)
        _write(thread, router, chip_nodes, read64(header + 8 * chunk), payload, length)
        payload, size = payload + length, size - length
    if read8(header + _ENCODINGS) >> 2 * last & 3 == _CHUNK_IS_DATA:
        _write(thread, router, chip_nodes, read64(header + 8 * last), payload, size)
        return False
    _signal(thread, router, chip_nodes, INCREMENT, read64(header + 8 * last), read16(header + _COUNTS + 2 * last))
    return True
