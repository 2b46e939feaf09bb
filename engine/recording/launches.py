"""One run of one program.

Cores that make the same calls form a gang, and a tick is one call made by a whole gang. The user sees a tick as one
step for each of those cores, in turn. Steps count from the start of the op, whose step 0 comes before any call.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any

from engine.effects.effect import Effect
from engine.events.log import Events
from engine.events.states import DST, CBState, CircularBuffer, DstState
from engine.hardware.addresses import Word
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Line
from engine.recording.snapshots import Snapshot

# (name, file, line, arguments). An argument that differs between cores, or within a burst, is a 2-D array.
Call = tuple[str, str, int, tuple[Any, ...]]


@dataclass(eq=False)
class Thread:
    """One kernel on one gang."""

    role: str  # "reader", "compute" or "writer"
    name: str
    home: Line
    gang: int
    calls: list[Call]  # those made, then the one that it was stuck on, if any
    runtime_args: list[list[int]]  # for each core
    constants: dict[str, str]
    finished: bool = False


@dataclass(eq=False)
class Gang:
    cores: list[CoreCoord]
    cbs: dict[int, CircularBuffer]
    dst_capacity: int = 0
    changes: list[tuple[int, int | str, Any]] = field(default_factory=list)  # (tick, CB index or state key, new value)

    def initial(self, key: int | str) -> Any:
        if isinstance(key, int):
            return CBState(self.cbs[key].address, self.cbs[key].address)
        return DstState() if key == DST else None

    @cached_property
    def changes_by_key(self) -> dict[int | str, list[tuple[int, Any]]]:
        found: dict[int | str, list[tuple[int, Any]]] = defaultdict(list)
        for tick, key, value in self.changes:
            found[key].append((tick, value))
        return dict(found)


@dataclass(frozen=True)
class Wait:
    """An edge of the wait-for graph at a deadlock."""

    thread: int
    resource: str
    ledger: str
    on: tuple[int, ...]  # the threads that could end the wait
    is_root: bool


@dataclass(eq=False)
class Launch:
    """A write from the host is a launch with one step, and no thread or call."""

    name: str
    op: int
    first_step: int  # the step before its first
    inputs: list[Snapshot] = field(default_factory=list)  # every operand, as it was at the start
    outputs: list[Snapshot] = field(default_factory=list)
    gangs: list[Gang] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)
    ticks: list[int] = field(default_factory=list)  # the thread of each
    effects: list[Effect] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    steps: int = 0
    by_user: bool = False  # its kernels are the user's own
    checked: bool = False  # its kernels were not trusted to keep to their own CBs and tensors
    # Called once, when the events are first read. A machine that has them ready assigns `events` instead.
    make_events: Callable[[], Events] = Events

    @cached_property
    def events(self) -> Events:
        return self.make_events()

    @property
    def last_step(self) -> int:
        return self.first_step + self.steps

    def step_of_call(self, call: Word) -> Word:
        return self.first_step + 1 + call

    def call_of(self, step: Word) -> Word:
        """The call that a step is; -1 for the step before the first."""
        return step - self.first_step - 1

    def cbs_on(self, core: CoreCoord | None) -> dict[int, CircularBuffer]:
        """Empty for a core that takes no part."""
        return self.gangs[self.seats[core][0]].cbs if core in self.seats else {}

    @cached_property
    def tick_starts(self) -> list[int]:
        """The step of each tick's first core."""
        widths = [len(self.gangs[thread.gang].cores) for thread in self.threads]
        return list(accumulate((widths[thread] for thread in self.ticks), initial=self.first_step + 1))

    @cached_property
    def thread_ticks(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self.threads]
        for tick, thread in enumerate(self.ticks):
            found[thread].append(tick)
        return found

    @cached_property
    def seats(self) -> dict[CoreCoord, tuple[int, int]]:
        """The gang and lane of each core."""
        return {core: (number, lane) for number, gang in enumerate(self.gangs) for lane, core in enumerate(gang.cores)}

    def step_of(self, tick: int, lane: Word) -> Word:
        """Tick -1 is the host setting up semaphores, before the launch's first step."""
        return self.tick_starts[tick] + lane if tick >= 0 else self.first_step

    def tick_at(self, step: int) -> tuple[int, int]:
        """The tick and lane of a step."""
        tick = bisect_right(self.tick_starts, step) - 1
        return tick, step - self.tick_starts[tick]

    def last_tick(self, step: int, lane: int) -> int:
        """The last tick that has happened for this lane at a step; -1 before any."""
        tick, running = self.tick_at(step)
        return tick - (lane > running) if tick >= 0 else -1

    def call_at(self, tick: int) -> Call:
        thread = self.ticks[tick]
        return self.threads[thread].calls[bisect_right(self.thread_ticks[thread], tick) - 1]

    def core_of(self, tick: int, lane: int) -> CoreCoord:
        return self.gangs[self.threads[self.ticks[tick]].gang].cores[lane]
