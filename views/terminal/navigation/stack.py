"""The call stack at the cursor: the frames of the thread that is shown, and outside them those of the script."""

from typing import NamedTuple

import numpy as np

from engine.events.log import COMPUTE_PARTS, Events
from engine.events.tables import NONE
from engine.explain.moments import ThreadState
from engine.placement.allocator import Line
from views.terminal.navigation.cursor import SCRIPT
from views.terminal.navigation.scene import Scene


class Level(NamedTuple):
    function: str
    line: Line
    in_script: bool = False
    rounds: str = ""


def shown_role(scene: Scene) -> str:
    """A compute kernel is one thread in one op and three in another."""
    role = scene.cursor.role
    kernel = "compute" if role in COMPUTE_PARTS else role
    alike = [label for label, state in scene.threads.items() if state.thread.role == kernel]
    return role if role in (*scene.threads, SCRIPT) else next(iter([*alike, *scene.threads]), SCRIPT)


def shown_call(scene: Scene, state: ThreadState) -> int:
    """The call that this step made, even if the next one blocks; otherwise the one that the thread is at."""
    return state.last_call if state is scene.running and not scene.is_deadlocked else state.current_call


def frame_rows(events: Events, call: int) -> list[int]:
    """Innermost first; none for a Python kernel."""
    rows, row = [], NONE if call == NONE else int(events.calls["frame"][call])
    while row != NONE:
        rows.append(row)
        row = int(events.frames["parent"][row])
    return rows


def frame_chains(events: Events, calls: np.ndarray) -> np.ndarray:
    """The same for many calls, each in a column that NONE fills up."""
    chain = [events.calls["frame"][calls]]
    while (chain[-1] != NONE).any():
        chain.append(np.where(chain[-1] == NONE, NONE, events.frames["parent"][chain[-1]]))
    return np.stack(chain)


def repeats(events: Events, calls: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each call but the first, whether its frame among `rows` is at the very place of the one before, anew.

    That is another round of a loop. A frame is at a site if it is its call's innermost, and otherwise in a scope.
    """
    own = events.calls[calls]
    places = np.where(own["frame"] == rows, -1 - own["site"], events.frames["scope"][rows])
    return (np.diff(places) == 0) & (np.diff(rows) != 0)


def thread_line(scene: Scene, state: ThreadState) -> Line:
    """Before its first call, a Python kernel is at its `def`, and a C++ kernel at that call."""
    assert scene.launch is not None
    events, call = scene.launch.events, shown_call(scene, state)
    call = state.next_call if call == NONE and len(events.frames) else call
    if call != NONE:
        return events.site_of(call).line
    # A C++ kernel that returns at once would otherwise show its licence.
    home = state.thread.home
    source = scene.source(home.file) if len(events.frames) else ""
    before, main, _ = source.partition("void kernel_main(")
    return Line(home.file, before.count("\n") + 1) if main else home


def stack_of(scene: Scene) -> list[Level]:
    """Innermost first. The cursor's `frame` is a position here."""
    levels = [Level(frame.function, frame.line, True, frame.rounds) for frame in scene.op.stack]
    levels = levels or [Level("", scene.op.line, True)]
    if (state := scene.threads.get(shown_role(scene))) is None or scene.launch is None:
        return levels
    events = scene.launch.events
    scopes = [events.scopes[int(events.frames["scope"][row])] for row in frame_rows(events, shown_call(scene, state))]
    own = [Level(scope.function, scope.line) for scope in scopes]
    return (own or [Level(state.thread.name, thread_line(scene, state))]) + levels


def shown_level(scene: Scene) -> Level:
    """The innermost frame of a kernel is found without reading its scopes, which are slow to work out."""
    if not scene.cursor.frame and (state := scene.threads.get(shown_role(scene))):
        return Level("", thread_line(scene, state))
    stack = stack_of(scene)
    return stack[min(scene.cursor.frame, len(stack) - 1)]
