"""A launch's values, arguments and locals are many times the size of the rest, so they come from running it again."""

import mmap
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from engine.events.code import InnerValue
from engine.events.log import Events
from engine.events.states import DstState
from engine.machine.compiled import lane_history, state, tabulating
from engine.machine.compiled.board import Board
from engine.machine.compiled.changes import KEYS, changes_of
from engine.machine.compiled.hardware import Hardware, LastingState, reserve
from engine.machine.compiled.plan import Plan
from engine.machine.compiled.rows import WORDS_A_CALL
from engine.machine.compiled.tensix.vector import watch

_KEPT_BYTES = 512 << 20
Detail = dict[str, np.ndarray]
Run = tuple[Plan, LastingState, np.ndarray, int]  # With the first reads, and the number of steps.


class Rerunner:
    """A second chip, which no host sees. It keeps the detail that was asked for last."""

    def __init__(self, board: Board) -> None:
        self._board, self._lock = board, threading.Lock()
        self._restored_bytes = 0
        self._kept: OrderedDict[object, Detail] = OrderedDict()

    @cached_property
    def _memory(self) -> mmap.mmap:
        return reserve(len(self._board.mapped))

    @cached_property
    def _hardware(self) -> Hardware:
        hardware = Hardware(replace(self._board, mapped=np.frombuffer(self._memory, np.uint8)))
        hardware.world["detailed"] = hardware.world["timed"] = True
        return hardware

    def detail_of(self, key: object, run: Run) -> Detail:
        with self._lock:
            if key not in self._kept:
                self._run(*run)
                self._kept[key] = tabulating.detail(self._hardware)
                sizes = [sum(table.nbytes for table in detail.values()) for detail in self._kept.values()]
                # A why-chain goes back and forth between two launches.
                while len(sizes) > 2 and sum(sizes) > _KEPT_BYTES:
                    self._kept.popitem(last=False)
                    del sizes[0]
            self._kept.move_to_end(key)
            return self._kept[key]

    def lend_results(self, run: Run, store: Callable[[np.ndarray], object]) -> Detail:
        """It gives the rest of the detail."""
        with self._lock:
            self._run(*run)
            store(self._hardware.table(*tabulating.DETAIL["results"]))
            return tabulating.detail(self._hardware, but="results")

    def log_of_lane(self, run: Run, thread: int, begun_call: int, lane: int) -> np.ndarray:
        with self._lock:
            world, log = self._hardware.world, np.zeros(watch.MOST_OPERATIONS, watch.OPERATION)
            world["watched_thread"], world["watched_call"] = self._hardware.threads[thread:].ctypes.data, begun_call
            world["watched_lane"], world["watch_rows"], world["watch_count"] = lane, log.ctypes.data, 0
            try:
                self._run(*run)
            finally:
                world["watched_thread"] = 0
            return log[: world["watch_count"]]

    def _run(self, plan: Plan, start: LastingState, first_reads: np.ndarray, steps: int) -> None:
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
        self._rerunner, self._run = rerunner, (plan, start, first_reads, self.steps)
        self._detail = partial(rerunner.detail_of, object(), self._run)
        for name in tabulating.DETAIL:
            delattr(self, name)

    def run_again(self, store: Callable[[np.ndarray], object]) -> Detail:
        return {} if "results" in vars(self) else self._rerunner.lend_results(self._run, store)

    def restore(self, hardware: Hardware) -> None:
        plan, start, first_reads, _ = self._run
        hardware.restore(plan.cores, start, first_reads)

    def inside(self, call: int, place: int) -> list[InnerValue] | None:
        thread, begun = int(self.calls["thread"][call]), int(self.calls["words"][call]) // WORDS_A_CALL
        log = self._rerunner.log_of_lane(self._run, thread, begun, lane_history.lane_of(place))
        return lane_history.inner_values(log, place, self._run[0].images[thread].vector_line)

    def __getattr__(self, name: str) -> Any:
        if name not in tabulating.DETAIL:
            raise AttributeError(name)
        return self._detail()[name]
