"""Breakpoints on a line of the script or of a kernel, with or without a condition."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from engine.events.log import Events
from engine.events.stacks import stack_at
from engine.events.tables import NONE
from engine.explain.moments import THREAD_ORDER
from engine.placement.allocator import Line
from engine.recording.model import Op
from views.data.op_search import is_named, lines_of
from views.terminal.navigation import conditions
from views.terminal.navigation.conditions import BadCondition, ThreadName
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stack import frame_chains, repeats
from views.terminal.navigation.stepping import Scope, threads_in_scope

_NAMES_OFFERED = 12


def script_lines(scene: Scene) -> set[Line]:
    """Those that call an op, themselves or through functions."""
    return scene.remembered("script lines", lambda: {line for op in scene.ops for line in lines_of(op)})


def _places(events: Events, thread: int) -> tuple[np.ndarray, dict[int, Line]]:
    """The place of each frame of a thread's calls, with one row a depth and the innermost first, and their lines."""
    calls = events.calls_by_thread[thread]
    if not len(events.frames):
        sites = events.calls["site"][calls]
        return sites[None], {site: events.sites[site].line for site in np.unique(sites).tolist()}
    rows = frame_chains(events, calls)
    scopes = np.where(rows == NONE, NONE, events.frames["scope"][rows])
    return scopes, {scope: events.scopes[scope].line for scope in np.unique(scopes[scopes != NONE]).tolist()}


def kernel_lines(scene: Scene) -> set[Line]:
    """Those at which this core's kernels have a step in this op."""
    own = [(launch.events, n) for launch in scene.op.launches for n in threads_in_scope(scene, launch, Scope.CORE)]
    return scene.remembered(
        ("kernel lines", scene.op.index, scene.core),
        lambda: {line for events, thread in own for line in _places(events, thread)[1].values()},
    )


def nearest_stop(scene: Scene, line: Line) -> Line:
    """The line itself, or else the next of its file that has a step here."""
    if line in script_lines(scene):
        return line
    return min((one for one in kernel_lines(scene) if one.file == line.file and one >= line), default=line)


def line_named(scene: Scene, file: str, number: int) -> Line | None:
    """Of files with that name, one that has a step there."""
    named = [line for line in (Line(path, number) for path in scene.recording.sources) if is_named(line, file, number)]
    return next((line for line in named if line in script_lines(scene)), named[0] if named else None)


@dataclass(frozen=True)
class LineBreak:
    line: Line
    condition: str = ""

    def __str__(self) -> str:
        return f"line {self.line} if {self.condition}" if self.condition else f"line {self.line}"

    def steps(self, scene: Scene, op: Op, scope: Scope) -> np.ndarray:
        """A condition that names the core is tried on every core."""
        if self.line in script_lines(scene):
            return np.zeros(1 if self._begins(scene, op) else 0, np.int64)
        scope = Scope.ALL if scope is Scope.ALL or re.search(r"\bcore\b", self.condition) else Scope.CORE
        found = [np.zeros(0, np.int64)]
        for launch in op.launches:
            events, threads = launch.events, threads_in_scope(scene, launch, scope)
            if not re.search(r"\bthread\b", self.condition):
                threads = self._without_idle(events, threads)
            found += [launch.step_of_call(self._calls(events, thread)) for thread in threads]
        return np.concatenate(found)

    def _without_idle(self, events: Events, threads: list[int]) -> list[int]:
        """All three threads of a compute kernel pass each line, but a call does its work on only some of them."""
        parts = [thread for thread in threads if events.threads[thread].part]
        working = {thread for thread in parts if self._has_effect(events, thread)}
        busy_cores = {events.threads[thread].core for thread in working}
        idle = {thread for thread in parts if thread not in working and events.threads[thread].core in busy_cores}
        return [thread for thread in threads if thread not in idle]

    def _has_effect(self, events: Events, thread: int) -> bool:
        calls = events.calls_by_thread[thread][self._is_there(events, thread).any(axis=0)]
        return any(events.sites[site].name for site in np.unique(events.calls["site"][calls]).tolist())

    def _is_there(self, events: Events, thread: int) -> np.ndarray:
        """For each frame of each of a thread's calls."""
        places, lines = _places(events, thread)
        return np.isin(places, [place for place, line in lines.items() if line == self.line])

    def _begins(self, scene: Scene, op: Op) -> bool:
        """A line that calls a function is hit by the first op of each such call."""
        lines = lines_of(op)
        if self.line not in lines[1:]:
            return self.line == lines[0]
        outer = len(lines) - lines.index(self.line)
        return not op.index or scene.ops[op.index - 1].stack[-outer:] != op.stack[-outer:]

    def _calls(self, events: Events, thread: int) -> np.ndarray:
        """The first of each visit to the line."""
        calls, is_there = events.calls_by_thread[thread], self._is_there(events, thread)
        hits = np.flatnonzero(is_there.any(axis=0))
        if not len(events.frames) or not len(hits):
            return calls[hits]
        rows = frame_chains(events, calls[hits])[is_there.argmax(axis=0)[hits], np.arange(len(hits))]
        is_new = (
            (np.diff(hits) > 1) | (np.diff(events.frames["parent"][rows]) != 0) | repeats(events, calls[hits], rows)
        )
        return calls[hits[np.append(True, is_new)]]

    def holds(self, op: Op, step: int) -> bool:
        if not self.condition:
            return True
        names: dict[str, Any] = {}
        known = cache(partial(self._names, op, step))
        launch = op.launch_at(step)
        if step and launch is not None:
            thread = launch.events.thread_of(launch.call_of(step))
            core = thread.core
            names |= {"core": tuple(core), "core.x": core.x, "core.y": core.y, "thread": ThreadName(thread.label)}

        def value_of(name: str) -> Any:
            if name in names or name in known():
                return names[name] if name in names else known()[name]
            if name.lower() in THREAD_ORDER:
                return ThreadName(name.lower())
            offered = ", ".join([*known(), *names][:_NAMES_OFFERED]) or "none"
            raise BadCondition(f"No number named {name} is known here; those known: {offered}.")

        return conditions.holds(self.condition, value_of)

    def _names(self, op: Op, step: int) -> dict[str, Any]:
        """In a kernel, its locals and the call's arguments; in the script, the whole numbers that its loops count."""
        launch = op.launch_at(step)
        if not step or launch is None:
            values = " ".join(loop.values for frame in reversed(op.stack) for loop in frame.loops)
            return {name: int(text) for name, text in re.findall(r"(\w+)=(-?\d+)(?: |$)", values)} | {"op": op.index}
        events, call = launch.events, launch.call_of(step)
        frames: Iterator[Any] = (frame for frame in stack_at(events, call) if frame.line == self.line)
        found = {name: first for name, _, first, _ in events.call(call).arguments if isinstance(first, int)}
        return found | {name: n for frame in frames for name, _, n in frame.locals if n is not None}
