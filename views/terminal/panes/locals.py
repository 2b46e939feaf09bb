"""The locals of the C++ frame at the cursor, and the names of the buffers that they and a call's arguments point to."""

from functools import partial
from typing import NamedTuple

from engine.events.code import Call
from engine.events.stacks import stack_at
from engine.events.tables import NONE
from engine.explain.call_text import call_text
from engine.explain.float_bits import with_float
from engine.explain.places import locate
from engine.hardware.addresses import DST_BASE, is_dram, noc_address, node_on_chip, split_address
from views import palette
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.cursor import tensor_for, tensors_of
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stack import frame_rows, shown_call, shown_role
from views.terminal.sheet import Row, flowed


class Local(NamedTuple):
    name: str
    text: str
    is_new: bool  # The thread's step before this one had another value for it, or none.


def buffer_name(scene: Scene, address: int) -> str:
    """A word with no core or bank in it is where a tensor starts, or else a place in this core's L1."""
    if scene.launch is None or scene.state is None:
        return ""
    node, offset = split_address(address)
    if not node:
        starts = (one for one in tensors_of(scene.op) if one.snapshot.buffer and one.snapshot.buffer.address == offset)
        semaphores = scene.launch.events.cores[scene.core].semaphores
        if named := [*map(str, starts), *(f"semaphore {n}" for n, at in semaphores.items() if at == offset)]:
            return named[0]
        node = scene.chip.node_of[scene.core]
    node, on_first = node_on_chip(node, scene.core.chip), node_on_chip(node, 0)
    is_on_chip = node in scene.chip.core_at or on_first in scene.chip.dram_nodes
    if not is_on_chip or (offset >= DST_BASE and not is_dram(node)):
        return ""
    place = locate(scene.chip, scene.launch, noc_address(node, offset))
    if place.tensor is not None:
        return f"page {place.slot} of {tensor_for(scene.op, place.tensor, False)}"
    return "" if place.cb is None else place.label


def named_call_text(scene: Scene, call: Call) -> str:
    """A C++ kernel's addresses are bare words, so each is followed by what lies there."""
    if scene.launch is None or not len(scene.launch.events.frames):
        return call_text(scene.chip, call)
    return call_text(scene.chip, call, partial(buffer_name, scene))


def locals_of(scene: Scene) -> list[Local]:
    state = scene.threads.get(shown_role(scene))
    if state is None or scene.launch is None:
        return []
    events, call = scene.launch.events, shown_call(scene, state)
    level = len(frame_rows(events, call)) - scene.cursor.frame
    if level < 1:
        return []

    def named(text: str, number: int | None) -> str:
        if number is not None and text == str(number):
            return with_float(number)
        holder = buffer_name(scene, number) if number and text == hex(number) else ""
        return f"{text} <{holder}>" if holder else text

    def frame_of(call: int) -> tuple[str, list[tuple[str, str]]]:
        stack = scene.remembered(("stack", scene.launch, call), lambda: stack_at(events, call))
        frame = stack[-min(level, len(stack))]
        return frame.function, [(name, named(text, number)) for name, text, number in frame.locals]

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
