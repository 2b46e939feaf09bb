"""Breakpoints and watchpoints. Each names the steps of an op at which it hits, so all work in both directions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from engine.events.log import Events
from engine.events.tables import Act
from engine.explain.history import writes_to
from engine.placement.allocator import Line
from engine.recording.model import Op, Recording
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stepping import Scope, threads_in_scope

CB_EVENTS = {"push": Act.PUSH, "pop": Act.POP, "reserve": Act.RESERVE, "wait": Act.WAIT}


def _steps_of_calls(scene: Scene, op: Op, scope: Scope, find: Callable[[Events], np.ndarray]) -> Iterator[int]:
    """`find` gives calls of any core."""
    for launch in op.launches:
        events, calls = launch.events, find(launch.events)
        calls = calls[calls < events.steps]
        threads = threads_in_scope(scene, launch, Scope.ALL if scope is Scope.ALL else Scope.CORE)
        yield from launch.step_of_call(calls[np.isin(events.calls["thread"][calls], threads)]).tolist()


@dataclass(frozen=True)
class LineBreak:
    line: Line

    def __str__(self) -> str:
        return f"line {self.line}"

    def steps(self, scene: Scene, op: Op, scope: Scope) -> Iterable[int]:
        return [0] if op.line == self.line else _steps_of_calls(scene, op, scope, self._calls)

    def _calls(self, events: Events) -> np.ndarray:
        sites = [number for number, site in enumerate(events.sites) if site.line == self.line]
        return np.flatnonzero(np.isin(events.calls["site"], sites))


@dataclass(frozen=True)
class CbBreak:
    cb: int
    event: str  # A key of CB_EVENTS.

    def __str__(self) -> str:
        return f"{self.event} on CB {self.cb}"

    def steps(self, scene: Scene, op: Op, scope: Scope) -> Iterable[int]:
        return _steps_of_calls(scene, op, scope, self._calls)

    def _calls(self, events: Events) -> np.ndarray:
        actions = events.actions
        return actions["call"][(actions["act"] == CB_EVENTS[self.event]) & (actions["cb"] == self.cb)]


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
