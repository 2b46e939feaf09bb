"""Tells a kernel that spins on memory from one that works, so that the others get their turn and a hang is seen."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum

from engine import limits
from engine.machine.python.execution import Execution
from engine.machine.python.tracer import Tracer

_REPEATS_A_TURN = 16
_PATIENCE = 1000  # A loop over a list of equal items may look the same for a while, and still end.
# A kernel that makes only these calls between its loads can do nothing for another.
_PASSIVE = ("l1_load", "noc_async_read", "noc_async_read_one_packet", "noc_async_read_barrier", "print")


class Stall(Enum):
    """Why a call cannot finish yet. The scheduler ends all but the first in this order, when nothing else can run."""

    BLOCKED = 0
    READ_BARRIER = 1
    WRITE_BARRIER = 2
    SIGNALLING = 3
    POLLING = 4


@dataclass
class Polls:
    """A repeat is a load that gives what it gave before. It is idle if nothing has happened since the last."""

    repeats: int = 0
    _seen: dict[bytes, bytes] = field(default_factory=dict)
    _idle: int = 0
    _states: set[Hashable] = field(default_factory=set)
    _position: int = 0
    _changes: int = 0

    def stall(
        self, execution: Execution, tracer: Tracer, position: int, place: bytes, value: bytes, released: bool
    ) -> Stall | None:
        """Judges the load at this position of the trace, and counts it if it may go ahead."""
        is_repeat = self._seen.get(place) == value
        is_idle = is_repeat and self._changes == execution.changes
        is_idle = is_idle and all(call.name in _PASSIVE for call in tracer.calls[self._position : position])
        state = tracer.state() if is_idle and self._idle >= _PATIENCE else None
        if is_idle and (state in self._states or execution.idle_loads >= limits.MAX_IDLE_LOADS):
            return Stall.BLOCKED
        if is_repeat and not self.repeats % _REPEATS_A_TURN and not released:
            return Stall.POLLING
        self._seen[place], self._position, self._changes = value, position, execution.changes
        self.repeats = self.repeats + 1 if is_repeat else 0
        self._idle = self._idle + 1 if is_idle else 0
        execution.idle_loads = execution.idle_loads + 1 if is_idle else 0
        if state is not None:
            self._states.add(state)
        elif self._states:
            self._states.clear()
        return None
