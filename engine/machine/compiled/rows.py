"""Adding rows to the launch's tables. A row names its call by the order in which calls began, until the launch ends."""

from typing import Any

import numpy as np

from engine.effects.moves import COPY, INCREMENT, SCALAR_STORE, STORE
from engine.events import tables, work
from engine.events.links import Linked
from engine.events.tables import NONE
from engine.hardware.addresses import NODE_SHIFT
from engine.hardware.formats import FORMATS
from engine.machine.compiled.records.core import core_at
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.records.world import World, world_at
from engine.machine.compiled.state import ACTIONS, LINKS, RESULTS, SOURCES, WORK, WRITES
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, call, copy, differ, read8, viewer

RULES = (COPY, STORE, SCALAR_STORE, INCREMENT, *map(Linked, FORMATS))
COPY_RULE, STORE_RULE, SCALAR_RULE, INCREMENT_RULE, FIRST_LINKED_RULE = range(5)

# A call as it begins; `step` is filled in when it ends.
BEGUN_CALL = np.dtype([("thread", "i4"), ("site", "i4"), ("frame", "i4"), ("step", "i4")])
SITE = np.dtype([("thread", "i4"), ("pc", "i4"), ("callee", "i4")])
STATUS = np.dtype([("call", "i8"), ("dst", "i8"), ("settings", "i8")])
# In place of a callee.
LOAD_SITE, STORE_SITE, LINE_SITE = -1, -2, -3
WORDS_A_CALL = 9  # The CB that it acted on, then the eight argument registers.

CALL_BYTES = BEGUN_CALL.itemsize
call_at, site_at, status_at = map(viewer, (BEGUN_CALL, SITE, STATUS))
action_at, write_at, source_at, link_at = map(viewer, (tables.ACTION, tables.WRITE, tables.SOURCE, tables.LINK))
_ACTION_BYTES, _WRITE_BYTES, _SOURCE_BYTES, _LINK_BYTES = (
    row.itemsize for row in (tables.ACTION, tables.WRITE, tables.SOURCE, tables.LINK)
)
_work_at, _WORK_BYTES = viewer(tables.WORK), tables.WORK.itemsize


@inlined
def take(world: World, table: int, size: int) -> int:
    """The address of that many fresh bytes at the end of a table."""
    address = world.table_end[table]
    world.table_end[table] = address + size
    return address


@inlined
def row_count(world: World, table: int, size: int) -> int:
    return (world.table_end[table] - world.table_start[table]) // size


@inlined
def write_count(world: World) -> int:
    return row_count(world, WRITES, _WRITE_BYTES)


@inlined
def own_address(thread: Thread, offset: int) -> int:
    return (core_at(thread.core).node << NODE_SHIFT) + offset


@inlined
def flush(thread: Thread) -> None:
    """Log the accesses that are still being gathered into runs, since what comes next must follow them."""
    world = world_at(thread.world)
    if world.pending:
        call(world.journal, address_of(thread), 0, 0)


@inlined
def _add_work_row(world: World, thread: Thread, kind: int, amount: int) -> None:
    if thread.open_call != NONE and row_count(world, WORK, 1) < world.most_bytes:
        row = _work_at(take(world, WORK, _WORK_BYTES))
        row.call, row.before = thread.open_call, row_count(world, ACTIONS, _ACTION_BYTES)
        row.kind, row.amount = kind, amount


@compiled
def log_tallies(thread: Thread) -> None:
    for kind in range(work.TALLY_COUNT):
        if thread.tallies[kind]:
            _add_work_row(world_at(thread.world), thread, kind, thread.tallies[kind])
            thread.tallies[kind] = 0


@compiled
def add_work(thread: Thread, kind: int, amount: int) -> None:
    """A single event, after all that has been counted so far."""
    if world_at(thread.world).timed:
        log_tallies(thread)
        _add_work_row(world_at(thread.world), thread, kind, amount)


@inlined
def add_action(thread: Thread, act: int, source: int, target: int, size: int, value: int) -> Any:
    if world_at(thread.world).timed:
        log_tallies(thread)
    row = action_at(take(world_at(thread.world), ACTIONS, _ACTION_BYTES))
    row.act, row.noc, row.transaction, row.cb, row.call = act, 0, NONE, NONE, thread.open_call
    row.size, row.source, row.target, row.value = size, source, target, value
    return row


@compiled
def add_cb_action(thread: Thread, act: int, cb: int, pages: int) -> None:
    flush(thread)
    add_action(thread, act, 0, 0, 0, pages).cb = cb
    thread.call_cb = cb


@inlined
def add_write(world: World, issued: int, rule: int, target: int, size: int) -> Any:
    row = write_at(take(world, WRITES, _WRITE_BYTES))
    row.target, row.size, row.issued, row.landed, row.rule, row.item = target, size, issued, world.steps, rule, 0
    row.source_count, row.sources, row.result, row.marks = 0, row_count(world, SOURCES, _SOURCE_BYTES), NONE, NONE
    return row


@inlined
def add_source(world: World, write: Any, address: int, size: int, before: int) -> None:
    row = source_at(take(world, SOURCES, _SOURCE_BYTES))
    row.address, row.size, row.operand, row.before = address, size, write.source_count, before
    write.source_count += 1


@inlined
def keep(world: World, place: int, size: int) -> int:
    """Copy bytes to the launch's results, and say where they start there."""
    kept = take(world, RESULTS, size)
    if world.detailed:
        copy(kept, place, size)
    return kept - world.table_start[RESULTS]


@compiled
def keep_result(world: World, write: Any, place: int, marks: int) -> None:
    write.result = keep(world, place, write.size)
    write.marks = keep(world, marks, write.size) if differ(marks, marks + 1, write.size - 1) else -1 - read8(marks)


@inlined
def add_link(thread: Thread, pattern: int, target: int, first: int, second: int, count: int, detail: int) -> None:
    world = world_at(thread.world)
    row = link_at(take(world, LINKS, _LINK_BYTES))
    if world.detailed:
        row.call, row.before, row.pattern, row.format = thread.open_call, write_count(world), pattern, detail
        row.target, row.first, row.second, row.count = target, first, second, count
