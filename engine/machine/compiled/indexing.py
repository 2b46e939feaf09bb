"""Notes the accesses whose address was worked out from a loaded value, so that a why-chain can follow an index."""

from engine.events import tables
from engine.machine.compiled import rows
from engine.machine.compiled.records.thread import (
    LOAD_ADDRESS,
    LOAD_BEFORE,
    LOAD_NUMBER,
    LOAD_SIZE,
    RECENT_LOADS,
    Thread,
)
from engine.machine.compiled.records.world import world_at
from engine.machine.compiled.state import INDICES, ORIGIN_SHIFT
from engine.native.compiling import compiled, inlined
from engine.native.pointers import viewer

_index_at, _INDEX_BYTES = viewer(tables.INDEX), tables.INDEX.itemsize


@compiled
def note_access(thread: Thread, tagged_address: int, place: int, size: int) -> None:
    world, number = world_at(thread.world), tagged_address >> ORIGIN_SHIFT
    load = thread.loads[number % RECENT_LOADS]
    if number and load[LOAD_NUMBER] == number and rows.row_count(world, INDICES, 1) < world.most_bytes:
        row = _index_at(rows.take(world, INDICES, _INDEX_BYTES))
        row.call, row.place, row.size, row.at = thread.open_call, place, size, rows.write_count(world)
        row.address, row.width = rows.own_address(thread, load[LOAD_ADDRESS]), load[LOAD_SIZE]
        row.before = load[LOAD_BEFORE]


@inlined
def note_transfer(thread: Thread, source: int, target: int, size: int) -> None:
    """A request that has no source keeps its target in the first of its two addresses."""
    note_access(thread, thread.request_tags[0], source or target, size)
    if source:
        note_access(thread, thread.request_tags[1], target, size)
