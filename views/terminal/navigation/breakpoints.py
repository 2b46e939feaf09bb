"""Breakpoints and watchpoints. Each names the steps of an op at which it hits, so all work in both directions."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from engine.events.tables import Act
from engine.explain.history import writes_to
from engine.hardware.addresses import DST_SLOT_BYTES, DST_SLOTS
from engine.placement.allocator import Line
from engine.recording.model import Op, Recording
from views.terminal.navigation.conditions import BadCondition
from views.terminal.navigation.cursor import DstSlot
from views.terminal.navigation.line_breaks import LineBreak
from views.terminal.navigation.locations import cell_name
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stepping import Scope, threads_in_scope

CB_EVENTS = {"push": Act.PUSH, "pop": Act.POP, "reserve": Act.RESERVE, "wait": Act.WAIT}


@dataclass(frozen=True)
class CbBreak:
    cb: int
    event: str  # A key of CB_EVENTS.

    def __str__(self) -> str:
        return f"{self.event} on CB {self.cb}"

    def steps(self, scene: Scene, op: Op, scope: Scope) -> np.ndarray:
        found = [np.zeros(0, np.int64)]
        for launch in op.launches:
            events, actions = launch.events, launch.events.actions
            calls = actions["call"][(actions["act"] == CB_EVENTS[self.event]) & (actions["cb"] == self.cb)]
            threads = threads_in_scope(scene, launch, Scope.ALL if scope is Scope.ALL else Scope.CORE)
            is_hit = (calls < events.steps) & np.isin(events.calls["thread"][calls], threads)
            found.append(launch.step_of_call(calls[is_hit]))
        return np.concatenate(found)


@dataclass(frozen=True)
class FindingBreak:
    kind: str | None = None

    def __str__(self) -> str:
        return f"{self.kind or 'any'} finding"

    def steps(self, scene: Scene, op: Op, scope: Scope) -> list[int]:
        return [f.step for f in scene.recording.findings if f.op == op.index and self.kind in (None, f.kind)]


@dataclass(frozen=True)
class Watch:
    address: int
    size: int
    name: str = field(compare=False)
    twin: int | None = None  # A kernel's slot of DST lies in either half.

    def __str__(self) -> str:
        return f"write to {self.name}"

    def steps(self, scene: Scene, op: Op, scope: Scope) -> list[int]:
        addresses, ops = filter(None, (self.address, self.twin)), range(op.index, op.index + 1)
        return [write.step for address in addresses for write in writes_to(scene.replay, address, self.size, ops)]


def watch_on_cell(scene: Scene) -> Watch | None:
    if (element := scene.element) is None:
        return None
    addresses: list[int] = [element.address]
    if isinstance(scene.target, DstSlot) and scene.state:
        other, number = scene.target.slot ^ DST_SLOTS // 2, scene.state.kernel_slot(scene.target.slot)
        is_twin = scene.state.kernel_slot(other) == number
        addresses += [element.address + (other - scene.target.slot) * DST_SLOT_BYTES] * is_twin
    first, *twin = sorted(addresses)
    return Watch(first, element.dtype.itemsize, cell_name(scene), *twin)


Breakpoint = LineBreak | CbBreak | FindingBreak | Watch


def carried_over(breakpoint: Breakpoint, old: Recording, new: Recording) -> Breakpoint:
    """A breakpoint stays with its line when an edit moves the line."""
    if not isinstance(breakpoint, LineBreak):
        return breakpoint
    file, number = breakpoint.line
    before, after = (recording.source(file).split("\n") for recording in (old, new))
    for _, start, end, new_start, _ in SequenceMatcher(None, before, after).get_opcodes() if before != after else ():
        if start < number <= end and file in new.sources:
            return replace(breakpoint, line=Line(file, new_start + number - start))
    return breakpoint


class Hit(NamedTuple):
    op: int
    step: int
    breakpoint: Breakpoint
    problem: str = ""  # Why the breakpoint's condition could not be worked out there.


def next_hit(scene: Scene, breakpoints: Iterable[Breakpoint], scope: Scope, direction: int) -> Hit | None:
    for op in scene.ops[scene.op.index :: direction]:
        if hits := [hit for one in breakpoints if (hit := _first_hit(scene, op, one, scope, direction))]:
            return min(hits, key=lambda hit: hit.step * direction)
    return None


def _first_hit(scene: Scene, op: Op, breakpoint: Breakpoint, scope: Scope, direction: int) -> Hit | None:
    steps = np.sort(np.asarray(breakpoint.steps(scene, op, scope), np.int64))[::direction]
    for step in map(int, steps[(steps - scene.step) * direction > 0] if op.index == scene.op.index else steps):
        try:
            if not isinstance(breakpoint, LineBreak) or breakpoint.holds(op, step):
                return Hit(op.index, step, breakpoint)
        except BadCondition as problem:
            return Hit(op.index, step, breakpoint, str(problem))
    return None
