"""One run of one program. Steps count from the start of the op, whose step 0 comes before any call."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from weakref import ref

import numpy as np

from engine.effects.moves import STORE
from engine.events import tables
from engine.events.log import Events
from engine.events.states import CircularBuffer
from engine.events.tables import HOST
from engine.hardware.addresses import Word
from engine.hardware.cores import CoreCoord
from engine.recording.deferred import DeferredWrites
from engine.recording.footprints import Footprint, footprint_of
from engine.recording.snapshots import Snapshot

_KEPT_EVENT_BYTES = 256 << 20


@dataclass(frozen=True)
class Wait:
    """An edge of the wait-for graph at a deadlock. Its threads are those of the events."""

    thread: int
    resource: str
    ledger: str
    on: tuple[int, ...]  # The threads that could end the wait.
    is_root: bool


@dataclass(eq=False)
class Launch:
    """A write from the host is a launch with one step, and no thread or call."""

    name: str
    op: int
    first_step: int  # The step before its first.
    inputs: list[Snapshot] = field(default_factory=list)  # Every operand, as it was at the start.
    outputs: list[Snapshot] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    steps: int = 0
    by_user: bool = False  # Its kernels are the user's own.
    checked: bool = False  # Its kernels were not trusted to keep to their own CBs and tensors.
    # Called when the events are read. A machine that has them ready assigns `events` instead.
    make_events: Callable[[], Events] | None = None
    held_bytes: int = 0  # What `make_events` keeps in memory.
    deferred: DeferredWrites | None = None  # Works out the results that its events do not hold.

    @cached_property
    def events(self) -> Events:
        if self.make_events is None:
            return Events()
        events = self.make_events()
        _made.add(self, events.nbytes)
        return events

    def keep_events(self) -> None:
        """From now on they are never forgotten."""
        if self.make_events is not None:
            self.events, self.make_events = vars(self).get("events") or self.make_events(), None

    @cached_property
    def footprint(self) -> Footprint:
        if self.deferred is not None:
            return footprint_of(*self.deferred.targets())
        writes = self.events.writes
        return footprint_of(writes["target"], writes["size"])

    @property
    def last_step(self) -> int:
        return self.first_step + self.steps

    def step_of_call(self, call: Word) -> Word:
        return self.first_step + 1 + call

    def step_showing(self, call: int) -> int:
        """A call that never ended is no step, so it is shown at the last one."""
        return min(self.step_of_call(call), self.last_step)

    def call_of(self, step: Word) -> Word:
        """The call that a step is; -1 for the step before the first."""
        return step - self.first_step - 1

    def step_of_write(self, call: Word) -> Word:
        """As `step_of_call`, but a write from the host that is a launch of its own is that launch's step."""
        return self.step_of_call(call) if self.events.threads else self.last_step + 0 * call

    def cbs_on(self, core: CoreCoord | None) -> Mapping[int, CircularBuffer]:
        """Empty for a core that takes no part."""
        cores = self.events.cores
        return cores[core].cbs if core in cores else {}


def host_events(targets: np.ndarray, sizes: Word, raw: np.ndarray) -> Events:
    """The events of a write from the host: runs of bytes at NoC addresses, which `raw` holds one after another."""
    writes = np.zeros(len(targets), tables.WRITE)
    writes["target"], writes["size"] = targets, sizes
    writes["issued"] = writes["landed"] = HOST
    writes["result"] = writes["size"].cumsum() - writes["size"]
    writes["marks"] = tables.same_marks(0)
    return Events(rules=[STORE], writes=writes, results=raw.reshape(-1))


class _MadeEvents:
    """Events that can be made again are forgotten, oldest first, so that looking through a long run fills no memory."""

    def __init__(self) -> None:
        self._launches: deque[tuple[ref[Launch], int]] = deque()
        self._total = 0

    def add(self, launch: Launch, size: int) -> None:
        while len(self._launches) > 1 and self._total + size > _KEPT_EVENT_BYTES:
            reference, freed = self._launches.popleft()
            self._total -= freed
            if (oldest := reference()) is not None and oldest.make_events is not None:
                vars(oldest).pop("events", None)
        self._launches.append((ref(launch), size))
        self._total += size


_made = _MadeEvents()
