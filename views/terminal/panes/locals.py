"""The locals of the C++ frame at the cursor."""

from typing import NamedTuple

from engine.events.stacks import stack_at
from engine.events.tables import NONE
from views import palette
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stack import frame_rows, shown_call, shown_role
from views.terminal.sheet import Row, flowed


class Local(NamedTuple):
    name: str
    text: str
    is_new: bool  # The thread's step before this one had another value for it, or none.


def locals_of(scene: Scene) -> list[Local]:
    state = scene.threads.get(shown_role(scene))
    if state is None or scene.launch is None:
        return []
    events, call = scene.launch.events, shown_call(scene, state)
    level = len(frame_rows(events, call)) - scene.cursor.frame
    if level < 1:
        return []

    def frame_of(call: int) -> tuple[str, list[tuple[str, str]]]:
        stack = scene.remembered(("stack", scene.launch, call), lambda: stack_at(events, call))
        frame = stack[-min(level, len(stack))]
        return frame.function, [(name, text) for name, text, _ in frame.locals]

    calls = events.calls_by_thread[state.number]
    position = int(calls.searchsorted(call))
    earlier = int(calls[position - 1]) if position else NONE
    function, now = frame_of(call)
    old_function, before = frame_of(earlier) if earlier != NONE else ("", [])
    return [Local(name, text, old_function == function and (name, text) not in before) for name, text in now]


def local_row(local: Local, scheme: ColourScheme, equals: str = " = ") -> Row:
    """A value that has just changed has a star."""
    row = Row(local.name + equals, scheme.dim)
    return row.add(f"{local.text}*", scheme.of(palette.ORANGE, True)) if local.is_new else row.add(local.text)


def locals_in_brief(scene: Scene, width: int, scheme: ColourScheme) -> list[Row]:
    """Those declared last come first, as they are the nearest."""
    return flowed((local_row(local, scheme, "=") for local in reversed(locals_of(scene))), width, " ")
