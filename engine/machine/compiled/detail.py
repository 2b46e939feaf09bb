"""A launch's values, arguments and locals are many times the size of the rest, so they come from running it again."""

import mmap
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from engine.events.log import Events
from engine.events.states import DstState
from engine.machine.compiled import state, tabulating
from engine.machine.compiled.board import Board
from engine.machine.compiled.changes import KEYS, changes_of
from engine.machine.compiled.hardware import Hardware, LastingState, reserve
from engine.machine.compiled.plan import Plan
from engine.machine.memory import SharedMemory

_KEPT_BYTES = 512 << 20
Detail = dict[str, np.ndarray]


class Rerunner:
    """A second chip, which no host sees. It keeps the detail that was asked for last."""

    def __init__(self, board: Board) -> None:
        self._board, self._lock = board, threading.Lock()
        self._memory, self._restored_bytes = reserve(2 * SharedMemory.size(board.chip)), 0
        self._kept: OrderedDict[object, Detail] = OrderedDict()

    @cached_property
    def _hardware(self) -> Hardware:
        chip, size = self._board.chip, SharedMemory.size(self._board.chip)
        memory, marks = (SharedMemory(chip, np.frombuffer(self._memory, np.uint8, size, at)) for at in (0, size))
        hardware = Hardware(replace(self._board, memory=memory, marks=marks))
        hardware.world["detailed"] = hardware.world["timed"] = True
        return hardware

    def detail_of(self, key: object, plan: Plan, start: LastingState, first_reads: np.ndarray, steps: int) -> Detail:
        with self._lock:
            if key not in self._kept:
                self._kept[key] = self._run(plan, start, first_reads, steps)
                sizes = [sum(table.nbytes for table in detail.values()) for detail in self._kept.values()]
                # A why-chain goes back and forth between two launches.
                while len(sizes) > 2 and sum(sizes) > _KEPT_BYTES:
                    self._kept.popitem(last=False)
                    del sizes[0]
            self._kept.move_to_end(key)
            return self._kept[key]

    def _run(self, plan: Plan, start: LastingState, first_reads: np.ndarray, steps: int) -> Detail:
        hardware = self._hardware
        self._restored_bytes += first_reads.nbytes + sum(known.pages.nbytes for known in plan.known)
        if self._restored_bytes > _KEPT_BYTES // 4:
            self._memory.madvise(mmap.MADV_DONTNEED)
            self._restored_bytes = 0
        hardware.restore(plan.cores, start, first_reads)
        for _ in hardware.run(plan):
            hardware.empty_table(state.PRINTS)
        if hardware.world["steps"] != steps:
            raise RuntimeError("tilescope ran a launch again to show its values, and it took another course")
        return tabulating.detail(hardware)


class EventsWithDetail(Events):
    """The changes to DST and the settings, too, are worked out only when they are wanted."""

    statuses: np.ndarray

    @cached_property
    def _changes_and_values(self) -> tuple[np.ndarray, Sequence[DstState | str]]:
        return changes_of(self, self.statuses)

    changes = cached_property(lambda self: self._changes_and_values[0])
    values = cached_property(lambda self: self._changes_and_values[1])

    def leave_changes_for_later(self) -> None:
        if len(self.statuses):
            self.keys = KEYS
            del self.changes, self.values

    def leave_detail_to(self, rerunner: Rerunner, plan: Plan, start: LastingState, first_reads: np.ndarray) -> None:
        self._first_reads = first_reads  # As an attribute, it counts towards `nbytes`.
        self._detail = partial(rerunner.detail_of, object(), plan, start, first_reads, self.steps)
        for name in tabulating.DETAIL:
            delattr(self, name)

    def __getattr__(self, name: str) -> Any:
        if name not in tabulating.DETAIL:
            raise AttributeError(name)
        return self._detail()[name]
