"""Every write to an element or a range of bytes: who, when, and the value before and after."""

from collections.abc import Iterator
from dataclasses import dataclass

from engine.effects import marks
from engine.effects.moves import EXPIRE
from engine.events.tables import HOST
from engine.explain.places import Element, number_text, value_of
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Line
from engine.recording.footprints import touches
from engine.recording.model import Recording
from engine.recording.replay import Moment, Replay
from engine.recording.writes import Write


@dataclass(frozen=True)
class Author:
    """Who made a write. The host has no core."""

    op: int
    step: int  # of the call that asked for it; a transfer lands later, at its barrier
    role: str
    call: str
    line: Line
    core: CoreCoord | None

    def __str__(self) -> str:
        return f"{self.call} at {self.line}" + (f", {self.role} on {self.core}" if self.core else "")


@dataclass(frozen=True)
class Change:
    author: Author
    step: int  # at which the bytes changed
    old: float
    new: float
    old_mark: int
    new_mark: int

    @property
    def old_text(self) -> str:
        return marks.describe(self.old_mark) if self.old_mark & marks.UNWRITTEN else number_text(self.old)


def author_of(recording: Recording, write: Write) -> Author:
    launch, call = write.launch, int(write.row["issued"])
    if call == HOST:
        op = recording.ops[launch.op]
        return Author(launch.op, write.step, "host", op.name, op.line, None)
    thread, site = launch.events.thread_of(call), launch.events.site_of(call)
    step = launch.step_showing(call)
    # A step that only runs a line of C++ has no name.
    return Author(launch.op, step, thread.role, site.name or thread.name, site.line, thread.core)


def writes_to(replay: Replay, address: int, size: int, ops: range | None = None) -> Iterator[Write]:
    """In the order of `ops`, which may run backwards; by default the whole run, oldest first."""
    ops = range(len(replay.recording.ops)) if ops is None else ops
    for number in ops:
        for launch in replay.recording.ops[number].launches[:: ops.step]:
            if touches(launch.footprint, address, size):
                index = replay.index(launch)
                writes = map(index.write, index.overlapping(address, size)[:: ops.step])
                yield from (write for write in writes if write.rule != EXPIRE)


def change_of(replay: Replay, write: Write, element: Element) -> Change:
    (old, old_mark), (new, new_mark) = (
        value_of(replay, Moment(write.launch, before=write.number + after), element) for after in (0, 1)
    )
    return Change(author_of(replay.recording, write), write.step, old, new, old_mark, new_mark)


def history(replay: Replay, element: Element, ops: range | None = None) -> Iterator[Change]:
    for write in writes_to(replay, element.address, element.dtype.itemsize, ops):
        yield change_of(replay, write, element)
