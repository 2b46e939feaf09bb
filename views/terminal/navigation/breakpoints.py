"""Breakpoints and watchpoints. Each names the steps of an op at which it hits, so all work in both directions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import NamedTuple

from engine.explain.history import writes_to
from engine.placement.allocator import Line
from engine.recording.launches import Call
from engine.recording.model import Op, Recording
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stepping import Scope, seat_in

CB_EVENTS = {"push": "cb_push_back", "pop": "cb_pop_front", "reserve": "cb_reserve_back", "wait": "cb_wait_front"}


def _steps_of_calls(scene: Scene, op: Op, scope: Scope, matches: Callable[[Call], bool]) -> Iterator[int]:
    for launch in op.launches:
        if not launch.ticks:
            continue
        own_gang, own_lane = launch.seats[seat_in(launch, scene.core)]
        for thread, ticks in zip(launch.threads, launch.thread_ticks, strict=True):
            if scope is Scope.ALL or thread.gang == own_gang:
                lanes = range(len(launch.gangs[thread.gang].cores)) if scope is Scope.ALL else [own_lane]
                hits = (tick for tick, call in zip(ticks, thread.calls, strict=False) if matches(call))
                yield from (launch.step_of(tick, lane) for tick in hits for lane in lanes)


@dataclass(frozen=True)
class LineBreak:
    line: Line

    def __str__(self) -> str:
        return f"line {self.line}"

    def steps(self, scene: Scene, op: Op, scope: Scope) -> Iterable[int]:
        return [0] if op.line == self.line else _steps_of_calls(scene, op, scope, lambda call: call[1:3] == self.line)


@dataclass(frozen=True)
class CbBreak:
    cb: int
    event: str  # a key of CB_EVENTS

    def __str__(self) -> str:
        return f"{self.event} on CB {self.cb}"

    def steps(self, scene: Scene, op: Op, scope: Scope) -> Iterable[int]:
        name = CB_EVENTS[self.event]
        return _steps_of_calls(scene, op, scope, lambda call: call[0] == name and call[3][0] == self.cb)


@dataclass(frozen=True)
class FindingBreak:
    kind: str | None = None

    def __str__(self) -> str:
        return f"{self.kind or 'any'} finding"

    def steps(self, scene: Scene, op: Op, scope: Scope) -> Iterable[int]:
        return [f.step for f in scene.recording.findings if f.op == op.index and self.kind in (None, f.kind)]


@dataclass(frozen=True)
class Watch:
    address: int
    size: int
    name: str = field(compare=False)

    def __str__(self) -> str:
        return f"write to {self.name}"

    def steps(self, scene: Scene, op: Op, scope: Scope) -> Iterable[int]:
        return (write.step for write in writes_to(scene.replay, self.address, self.size, range(op.index, op.index + 1)))


Breakpoint = LineBreak | CbBreak | FindingBreak | Watch


def carried_over(breakpoint: Breakpoint, old: Recording, new: Recording) -> Breakpoint:
    """A breakpoint stays with its line when an edit moves the line."""
    if not isinstance(breakpoint, LineBreak):
        return breakpoint
    file, number = breakpoint.line
    before, after = (recording.sources.get(file, "").split("\n") for recording in (old, new))
    for _, start, end, new_start, _ in SequenceMatcher(None, before, after).get_opcodes() if before != after else ():
        if start < number <= end and file in new.sources:
            return LineBreak(Line(file, new_start + number - start))
    return breakpoint


class Hit(NamedTuple):
    op: int
    step: int
    breakpoint: Breakpoint


def next_hit(scene: Scene, breakpoints: Iterable[Breakpoint], scope: Scope, direction: int) -> Hit | None:
    for op in scene.ops[scene.op.index :: direction]:
        hits = [
            Hit(op.index, step, breakpoint)
            for breakpoint in breakpoints
            for step in breakpoint.steps(scene, op, scope)
            if op is not scene.op or (step - scene.step) * direction > 0
        ]
        if hits:
            return min(hits, key=lambda hit: hit.step * direction)
    return None
