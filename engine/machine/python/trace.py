"""What the machine keeps of a launch: far less than its events, which `expansion` makes from it when they are read.

Cores that make the same calls form a gang, and a tick is one call made by a whole gang. The user sees a tick as one
step for each of those cores, in turn.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from engine.effects.effect import Effect
from engine.events.states import DST, CBState, CircularBuffer, DstState
from engine.hardware.cores import CoreCoord
from engine.machine.python.actions import ActionLog
from engine.placement.allocator import Line

_BYTES_A_CALL, _BYTES_AN_ENTRY, _BYTES_AN_ADDRESS = 300, 900, 32


class TracedCall(NamedTuple):
    """An argument that differs between cores, or within a burst, is a 2-D array."""

    name: str
    file: str
    line: int
    arguments: tuple[Any, ...]

    @property
    def place(self) -> Line:
        return Line(self.file, self.line)


@dataclass(eq=False)
class GangThread:
    """One kernel on one gang."""

    role: str  # "reader", "compute" or "writer"
    name: str
    home: Line
    gang: int
    calls: list[TracedCall]  # those made, then the one that it was stuck on, if any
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


@dataclass(eq=False)
class Trace:
    gangs: list[Gang] = field(default_factory=list)
    threads: list[GangThread] = field(default_factory=list)
    ticks: list[int] = field(default_factory=list)  # The thread of each.
    effects: list[Effect] = field(default_factory=list)
    actions: ActionLog = field(default_factory=ActionLog)
    # If cores took turns: for each call, counted tick by tick, its number among the events.
    call_numbers: np.ndarray | None = None

    @cached_property
    def first_calls(self) -> list[int]:
        """For each tick, the number of its first core's call, counted tick by tick. Ask only once the run is over."""
        widths = [len(self.gangs[thread.gang].cores) for thread in self.threads]
        return list(accumulate((widths[thread] for thread in self.ticks), initial=0))

    @cached_property
    def last_ticks(self) -> dict[int, int]:
        """Of each thread that made a call. Ask only once the run is over."""
        return {thread: tick for tick, thread in enumerate(self.ticks)}

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        entries = len(self.effects) + len(self.actions.entries)
        addresses = sum(effect.target.addresses.size for effect in self.effects)
        given = {id(e.immediate): e.immediate.nbytes for e in self.effects if e.immediate is not None}
        overhead = len(self.ticks) * _BYTES_A_CALL + entries * _BYTES_AN_ENTRY + addresses * _BYTES_AN_ADDRESS
        return overhead + sum(given.values())
