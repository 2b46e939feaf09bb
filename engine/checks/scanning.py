"""Puts a launch's cores and buffers into tables, and runs the loops over its actions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from engine.checks.loops import cells, conflicts, ledger, order, places, transfers
from engine.checks.loops.compiling import Runner, compiled
from engine.checks.loops.rows import BANK, EXTENT, NOTE, RING, ROLE_COUNT
from engine.events.log import Events, Thread
from engine.events.states import CircularBuffer
from engine.events.tables import ACTION, CALL, NONE
from engine.hardware.addresses import NODE_COUNT, NODE_SHIFT, chip_of, is_dram
from engine.hardware.chips import SEMAPHORES, WORMHOLE, Chip
from engine.hardware.cores import CoreCoord
from engine.hardware.formats import FORMATS, INT32, UINT32
from engine.placement.allocator import Buffer, Line
from engine.program import ROLES

_FIRST_CLOCKS = 4096


@dataclass(eq=False)
class Scan:
    """The notes, and how many of them are of each kind, so that a clean launch is never searched."""

    notes: np.ndarray
    views: np.ndarray
    clocks: np.ndarray
    written: list[Buffer]
    strays: int
    breaches: int
    rivals: int
    endless_transfers: int

    def known(self, row: int, other: int) -> int:
        """The latest action of the agent of the row `other` that must have come before the action `row`."""
        return order.known(self.notes, self.views, self.clocks, row, other)


def scan(events: Events, chip: Chip, buffers: Sequence[Buffer], run: Runner) -> Scan:
    actions, (node_numbers, banks, number_of) = np.ascontiguousarray(events.actions), _numbering(chip)
    count, agent_count = len(actions), len(number_of) * ROLE_COUNT
    agents = np.array([number_of[thread.core] * ROLE_COUNT + ROLES.index(thread.role) for thread in events.threads])
    layout_of, layouts, semaphores = _cores(events, number_of)
    buffers = sorted((buffer for buffer in buffers if buffer.size), key=_start)
    extents, written = np.array([_extent(buffer, chip) for buffer in buffers], EXTENT), np.zeros(len(buffers), bool)

    notes = np.empty(count, NOTE)
    endless = run(transfers.start_notes)(actions, np.ascontiguousarray(events.calls), agents, notes)
    common = (actions, notes, node_numbers)
    strays = run(places.note_strays)(
        *common, banks, layout_of, layouts, semaphores, extents, written, chip.l1_base, chip.dram_alignment
    )
    sides = np.zeros((len(layout_of), layouts.shape[1], 2), ledger.SIDE)
    breaches = run(ledger.note_breaches)(*common, layout_of, layouts, sides, np.empty(count, ledger.LINK), events.steps)
    cell_count = run(cells.note_cells)(actions, notes, len(node_numbers))
    views, trails = np.empty((count + 1, order.CLOCK + 1), np.int32), np.empty(count, order.TRAIL)
    clocks = np.empty((min(count + 1, _FIRST_CLOCKS), agent_count), np.int32)
    while not run(order.note_views)(*common, cell_count, views, clocks, trails, events.steps):
        clocks, notes["witness"] = np.empty((8 * len(clocks), agent_count), np.int32), NONE
    rivals = run(conflicts.note_rivals)(*common, cell_count, views, clocks, chip.l1_base)
    return Scan(notes, views, clocks, [buffers[n] for n in np.flatnonzero(written)], strays, breaches, rivals, endless)


def compile_loops() -> None:
    """By scanning a launch of one action."""
    events = Events(threads=[Thread(WORMHOLE.cores[0], ROLES[0], "", Line("", 0))])
    events.calls, events.actions = np.zeros(1, CALL), np.zeros(1, ACTION)
    scan(events, WORMHOLE, [], compiled)


@lru_cache(maxsize=8)
def _numbering(chip: Chip) -> tuple[np.ndarray, np.ndarray, dict[CoreCoord, int]]:
    """The number of each NoC node; the bank of each number; and the number of each core."""
    cores, dram = chip.on_every_chip(chip.l1_nodes), chip.on_every_chip(chip.dram_nodes)
    numbers = np.full(NODE_COUNT << (chip.count - 1).bit_length(), NONE, np.int64)
    numbers[cores + dram] = np.arange(len(cores + dram))
    banks = [(_space(node), n % (len(kind) // chip.count)) for kind in (cores, dram) for n, node in enumerate(kind)]
    return numbers, np.array(banks, BANK), {chip.core_at[node]: number for number, node in enumerate(cores)}


def _cores(events: Events, number_of: dict[CoreCoord, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each core's layout of CBs, of which the first is empty; the layouts; and each core's semaphore addresses."""
    layout_of, semaphores = np.zeros(len(number_of), np.int64), np.zeros((len(number_of), SEMAPHORES), np.int64)
    numbers: dict[tuple[int, ...], int] = {(): 0}
    rings: list[list[tuple[int, ...]]] = [[]]
    for place, core in events.cores.items():
        key = tuple(map(id, core.cbs.values()))
        if key not in numbers:
            numbers[key] = len(rings)
            rings.append([_ring(cb) for cb in core.cbs.values()])
        layout_of[number_of[place]] = numbers[key]
        if core.semaphores:
            semaphores[number_of[place], : len(core.semaphores)] = list(core.semaphores.values())
    layouts = np.zeros((len(rings), max(map(len, rings))), RING)
    for layout, own in zip(layouts, rings, strict=True):
        layout[: len(own)] = own
    return layout_of, layouts, semaphores


def _ring(cb: CircularBuffer) -> tuple[int, ...]:
    format_number = NONE if cb.foreign_format else FORMATS.index(cb.dtype)
    twin = FORMATS.index(INT32) if cb.dtype is UINT32 else format_number
    return cb.index, cb.address, cb.end, max(cb.page_size, 1), format_number, twin, int(cb.aliased)


def _space(node: int) -> int:
    return (2 * chip_of(node) + is_dram(node)) << NODE_SHIFT + 1


def _start(buffer: Buffer) -> int:
    return _space(buffer.pages.nodes[0]) + buffer.address


def _extent(buffer: Buffer, chip: Chip) -> tuple[int, ...]:
    start, pages = _start(buffer), buffer.pages
    # If the device was opened on a part of the recording's grid, its cores had other banks.
    is_interleaved = not pages.shard and (pages.in_dram or len(pages.nodes) == len(chip.cores))
    return start, start + buffer.size, pages.pitch, buffer.page_count, len(pages.nodes) if is_interleaved else 0
