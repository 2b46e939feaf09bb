"""Logs what each vector operation of one call leaves in one lane, while a launch is run again for that purpose."""

import numpy as np

from engine.events import tables
from engine.events.tables import NONE
from engine.machine.compiled import rows
from engine.machine.compiled.records.core import core_at, vector_at
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.records.world import world_at
from engine.machine.compiled.state import LINKS, RA, WORD
from engine.machine.compiled.tensix.vector import lanes
from engine.native.compiling import compiled
from engine.native.pointers import read32, viewer

OPERATION = np.dtype(
    [
        # Its own instruction, the address that its function returns to, and the kernel's call to the API.
        *((name, "i8") for name in ("pc", "return_address", "call_pc")),
        *((name, "i8") for name in ("request", "a", "b", "c", "answer")),
        ("stored_at", "i8"),  # The target of its link; NONE unless it is a store.
        ("value", "u4"),
        ("is_enabled", "?"),
        ("is_pending", "?"),  # It is a product that has not been worked out.
        ("registers", "u4", lanes.REGISTER_COUNT),
    ],
    align=True,
)
MOST_OPERATIONS = 1 << 16
_operation_at, _OPERATION_BYTES, _LINK_BYTES = viewer(OPERATION), OPERATION.itemsize, tables.LINK.itemsize


@compiled
def log(thread: Thread, first_operands: int, last_operands: int, answer: int, vector: int, links_end: int) -> None:
    """`vector` is the one that the answer names, and `links_end` is where the LINKS table ended before."""
    world, core = world_at(thread.world), core_at(thread.core)
    lane, has_stored = world.watched_lane, world.table_end[LINKS] != links_end
    if has_stored and thread.open_call != world.watched_call:
        world.watch_count = 0 if thread.open_call < world.watched_call else world.watch_count
        world.watched_thread = world.watched_thread if thread.open_call < world.watched_call else 0
    elif world.watch_count < MOST_OPERATIONS:
        row = _operation_at(world.watch_rows + world.watch_count * _OPERATION_BYTES)
        world.watch_count += 1
        row.pc, row.return_address = thread.vector_pc, thread.x[RA] & WORD
        row.call_pc = thread.call_pc if thread.in_call else NONE
        row.request, row.a, row.answer = first_operands >> 32, first_operands & WORD, answer
        row.b, row.c = last_operands >> 32 & WORD, last_operands & WORD
        row.stored_at = rows.link_at(world.table_end[LINKS] - _LINK_BYTES).target if has_stored else NONE
        row.value, row.is_pending = read32(vector + 4 * lane), vector_at(vector).left != 0
        row.is_enabled = lanes.enabled(core) >> lane & 1 != 0
        for number in range(lanes.REGISTER_COUNT):
            row.registers[number] = read32(lanes.register(core, number) + 4 * lane)
