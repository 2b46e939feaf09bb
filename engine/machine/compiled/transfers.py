"""When a transfer's bytes move.

A library's transfers happen at once, as on the vendor's simulator. Those of the user's own kernels happen as late as
the chip allows, so that a missing barrier gives wrong data.
"""

from engine.events.tables import NONE, Act
from engine.hardware.addresses import DRAM_ROW, NODE_SHIFT, OFFSET_MASK, ROUTER_ROW
from engine.hardware.chips import L1_ALIGNMENT
from engine.machine.compiled import indexing, rows
from engine.machine.compiled.first_reads import note_read, note_written
from engine.machine.compiled.records.thread import TRANSFER_BYTES, Thread, transfer_at
from engine.machine.compiled.records.world import World, world_at
from engine.machine.compiled.state import MOST_IN_FLIGHT
from engine.native.compiling import compiled, inlined
from engine.native.pointers import copy, differ, fill, read32, write32

READ, WRITE, INCREMENT = map(int, (Act.READ, Act.WRITE, Act.INCREMENT))
_POLLED_BYTES = 4  # A read of one word may be waiting for it to change.
READS, WRITES = 1 << READ, 1 << WRITE | 1 << INCREMENT


@inlined
def place_of(world: World, address: int) -> int:
    return world.memory_of[address >> NODE_SHIFT] + (address & OFFSET_MASK)


@inlined
def bank_in_channel(world: World, node: int, offset: int) -> tuple[int, int]:
    """A channel of DRAM may hold two banks. This gives the node of the one with this offset, and the offset there."""
    if world.dram_size <= offset < 2 * world.dram_size and world.memory_of[node + 1]:
        return node + 1, offset - world.dram_size
    return node, offset


@inlined
def grid_row_of(node: int) -> int:
    return node >> 6 & 63


@inlined
def is_unrecorded(world: World, address: int) -> bool:
    """A router's memory, the firmware's zeros and the semaphores are in no recording."""
    row = grid_row_of(address >> NODE_SHIFT)
    return row == ROUTER_ROW or (row != DRAM_ROW and address & OFFSET_MASK < world.l1_base)


@compiled
def perform(thread: Thread, act: int, issued: int, source: int, target: int, size: int, value: int) -> None:
    """Without a source, `value` is what is written or added."""
    world = world_at(thread.world)
    place, rule = place_of(world, target), rows.COPY_RULE
    if size <= _POLLED_BYTES:
        note_read(world, place, size)
    if act == INCREMENT:
        rule, value = rows.INCREMENT_RULE, read32(place) + value
    if not source:
        write32(place, value)
        fill(place + world.marks_shift, 0, size)
        rule, changed = max(rule, rows.STORE_RULE), True
    else:
        origin = place_of(world, source)
        note_read(world, origin, size)
        changed = size > _POLLED_BYTES or differ(place, origin, size)
        copy(place, origin, size)
        copy(place + world.marks_shift, origin + world.marks_shift, size)
        if is_unrecorded(world, source):
            rule = rows.STORE_RULE
    note_written(world, place, size)
    if changed or act != READ:
        world.progress += 1
        thread.polls = 0
        if world.routers:
            world.changes_at[target >> NODE_SHIFT] += 1
    before = rows.write_count(world)
    write = rows.add_write(world, issued, rule, target, size)
    if rule != rows.STORE_RULE:
        rows.add_source(world, write, source or target, size, before)
    if rule != rows.COPY_RULE:
        rows.keep_result(world, write, place, place + world.marks_shift)


@compiled
def land(thread: Thread, acts: int, noc: int, transaction: int, only_count: bool) -> int:
    """The transfers in flight of these kinds, oldest first. NONE stands for any NoC or transaction."""
    left = 0
    for number in range(thread.in_flight_count):
        place = thread.in_flight + number * TRANSFER_BYTES
        one = transfer_at(place)
        if not (acts >> one.act & 1 and noc in (NONE, one.noc) and transaction in (NONE, one.transaction)):
            if not only_count:
                copy(thread.in_flight + left * TRANSFER_BYTES, place, TRANSFER_BYTES)
            left += 1
        elif not only_count:
            perform(thread, one.act, one.call, one.source, one.target, one.size, one.value)
    landed = thread.in_flight_count - left
    if not only_count:
        thread.in_flight_count = left
    return landed


@compiled
def start_transfer(
    thread: Thread, act: int, route: int, transaction: int, source: int, target: int, size: int, value: int
) -> None:
    """`route` is as an action's column `noc`."""
    world, noc, word_source = world_at(thread.world), route & 1, 0
    if source and size == 4:
        note_read(world, place_of(world, source), size)
    word = value if not source else read32(place_of(world, source)) if act == WRITE and size == 4 else 0
    action = rows.add_action(thread, act, source, target, size, word)
    action.noc, action.transaction = route, transaction
    if world.detailed:
        indexing.note_transfer(thread, source, target, size)
    alignment = world.dram_alignment if grid_row_of(source >> NODE_SHIFT) == DRAM_ROW else L1_ALIGNMENT
    if source and size == 4 and act == WRITE and thread.by_user:
        # One word leaves at once, which is what lets a kernel reset a semaphore that it has just sent.
        source, value, word_source = 0, word, source
    elif source and (source - target) % alignment:
        # The NoC moves whole aligned words, so the bytes come from the target's place in the source's word.
        source += target % alignment - source % alignment
    if not thread.by_user:
        perform(thread, act, thread.open_call, source, target, size, value)
        return
    if thread.in_flight_count == MOST_IN_FLIGHT:
        land(thread, READS | WRITES, NONE, NONE, False)
    one = transfer_at(thread.in_flight + thread.in_flight_count * TRANSFER_BYTES)
    one.act, one.noc, one.transaction, one.call = act, noc, transaction, thread.open_call
    one.source, one.target, one.size, one.value, one.word_source = source, target, size, value, word_source
    thread.in_flight_count += 1
