"""Stepping by lines of source: into calls, over them and out of them, in either direction.

A level counts frames from the outermost, which is level 1. At a level, the stops are the first step of each visit to
a line there, so that stepping back retraces stepping forwards.
"""

from collections.abc import Iterator
from enum import Enum

import numpy as np

from engine.events.log import Events
from engine.events.tables import NONE
from engine.placement.allocator import Line
from engine.recording.model import Op
from views.terminal.navigation.cursor import SCRIPT
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stack import frame_chains, frame_rows, repeats, shown_call, shown_role, stack_of
from views.terminal.navigation.stepping import Scope, arrive, op_start

_INNERMOST = 1 << 20
_FIRST_WINDOW = 256


class Stride(Enum):
    INTO, OVER, OUT = range(3)


def step_line(scene: Scene, stride: Stride, direction: int, follow: bool) -> Scene | None:
    """None if the kernel, or the script, has no such line."""
    stack = stack_of(scene)
    frame = min(scene.cursor.frame, len(stack) - 1)
    if stride is Stride.INTO and frame and direction > 0:
        return scene.but(frame=frame - 1)
    if stack[frame].in_script:
        return _in_script(scene, stride, direction, len(stack) - frame, follow)
    own = sum(1 for level in stack if not level.in_script) - frame
    if stride is Stride.OUT and own == 1:
        return scene.but(step=scene.op.last_step if direction > 0 else 0, role=SCRIPT, target=None)
    level = {Stride.INTO: _INNERMOST, Stride.OVER: own, Stride.OUT: own - 1}[stride]
    return _in_kernel(scene.but(role=shown_role(scene)), level, direction, follow, stride is Stride.OUT)


def _in_kernel(scene: Scene, level: int, direction: int, follow: bool, is_leaving: bool) -> Scene | None:
    launch, state = scene.launch, scene.threads[scene.cursor.role]
    assert launch is not None
    events, start = launch.events, shown_call(scene, state)
    calls = events.calls_by_thread[state.number]
    # A helper's first step may be the first of the line that called it, and then going back out takes no step.
    is_behind = start != state.last_call or is_leaving or state.last_call != scene.call
    position = state.made if direction > 0 else state.made - (1 if is_behind else 2)
    if (stop := next(_stops(events, calls, position, direction, level), None)) is None:
        return None
    there = arrive(scene, scene.op.index, launch.step_of_call(stop), Scope.KERNEL, follow)
    before, after = (frame_rows(events, call)[::-1] for call in (start, stop))
    if level != _INNERMOST:
        # Once the function has returned, the stop is shown in the caller that both stacks still share.
        level = min(level, 1 + sum(1 for old, new in zip(before, after, strict=False) if old == new))
    return there.but(frame=max(len(after) - level, 0))


def _stops(events: Events, calls: np.ndarray, position: int, direction: int, level: int) -> Iterator[int]:
    """From one of a thread's calls on. Only the calls that are passed are looked at."""
    size = _FIRST_WINDOW
    while 0 <= position < len(calls):
        first = position if direction > 0 else max(position - size + 1, 0)
        end = min(position + size, len(calls)) if direction > 0 else position + 1
        if not len(events.frames):
            yield from calls[first:end][::direction].tolist()
        else:
            yield from _stops_among(events, calls, range(first, end), direction, level)
        position, size = end if direction > 0 else first - 1, size * 4


def _stops_among(events: Events, calls: np.ndarray, window: range, direction: int, level: int) -> Iterator[int]:
    # Each call is set beside the one before it, and the thread's first beside itself.
    passed = calls[np.arange(window.start - 1, window.stop).clip(min=0)]
    rows = _rows_at(events, passed, level)
    is_sure = repeats(events, passed, rows) | (np.diff(events.frames["parent"][rows]) != 0) | (np.diff(passed) == 0)
    for at in np.flatnonzero(is_sure | (np.diff(rows) != 0))[::direction].tolist():
        if is_sure[at] or _line(events, rows[at]) != _line(events, rows[at + 1]):
            yield int(passed[at + 1])


def _rows_at(events: Events, calls: np.ndarray, level: int) -> np.ndarray:
    """Each call's frame at a level, or its innermost if it is not that deep."""
    rows = frame_chains(events, calls)
    return rows[np.maximum((rows != NONE).sum(axis=0) - level, 0), np.arange(len(calls))]


def _line(events: Events, row: int) -> Line:
    return events.scopes[int(events.frames["scope"][row])].line


def _in_script(scene: Scene, stride: Stride, direction: int, level: int, follow: bool) -> Scene | None:
    if stride is Stride.INTO and scene.threads and direction > 0 and scene.step < scene.op.last_step:
        return _in_kernel(scene.but(role=next(iter(scene.threads))), _INNERMOST, direction, follow, False)
    level = {Stride.INTO: _INNERMOST, Stride.OVER: level, Stride.OUT: level - 1}[stride]
    ops, number = scene.ops, scene.op.index + direction
    while level and 0 <= number < len(ops):
        if stride is Stride.INTO or not number or _visit(ops[number], level) != _visit(ops[number - 1], level):
            shared = zip(_visit(scene.op, level), _visit(ops[number], level), strict=False)
            level = min(level, 1 + sum(1 for old, new in shared if old == new)) if stride is not Stride.INTO else level
            return op_start(scene, number).but(role=SCRIPT, frame=max(len(ops[number].stack) - level, 0))
        number += direction
    return None


def _visit(op: Op, level: int) -> tuple[object, ...]:
    return op.stack[::-1][:level] or (op.line,)
