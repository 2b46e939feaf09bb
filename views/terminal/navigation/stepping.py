"""Moving through time: the next step in a scope, and what the cursor looks at when it gets there."""

from collections.abc import Iterator
from enum import Enum

import numpy as np

from engine.effects.contractions import Reduce
from engine.effects.moves import Expire
from engine.events.log import MATH, PACK
from engine.events.tables import Act
from engine.explain.places import locate
from engine.hardware.cores import CoreCoord
from engine.recording.launches import Launch
from views.data.choices import first_core
from views.terminal.navigation.cursor import SCRIPT, CbSlot, DstSlot
from views.terminal.navigation.locations import at_place
from views.terminal.navigation.scene import Scene

_WRITES_TRIED = 8


class Scope(Enum):
    CORE = "this core"
    KERNEL = "this kernel"
    ALL = "all cores"


def core_in(launch: Launch, core: CoreCoord) -> CoreCoord:
    """The core itself if it takes part, and otherwise the first of its chip that does."""
    return core if core in launch.events.cores or not launch.events.cores else first_core(launch, core.chip)


def threads_in_scope(scene: Scene, launch: Launch, scope: Scope) -> list[int]:
    events = launch.events
    if scope is Scope.ALL:
        return list(range(len(events.threads)))
    own = events.threads_on.get(core_in(launch, scene.core), [])
    chosen = [number for number in own if events.threads[number].label == scene.cursor.role]
    return chosen if scope is Scope.KERNEL and chosen else own


def next_moment(scene: Scene, scope: Scope, direction: int) -> tuple[int, int] | None:
    """The op and step of one step forwards (1) or back (-1); None at either end of the run."""
    op, step, forwards = scene.op, scene.step, direction > 0
    if step == (op.last_step if forwards else 0):
        number = op.index + direction
        return (number, 0 if forwards else scene.ops[number].last_step) if 0 <= number < len(scene.ops) else None
    launch = op.launch_at(step + 1 if forwards else step)
    if launch is None:
        return op.index, op.last_step if forwards else 0
    if scope is Scope.ALL or not launch.events.steps:
        return op.index, step + direction
    steps = [launch.last_step if forwards else launch.first_step]
    for calls in (launch.events.calls_by_thread[number] for number in threads_in_scope(scene, launch, scope)):
        now = launch.call_of(step)
        position = calls.searchsorted(now, side="right") if forwards else calls.searchsorted(now) - 1
        if 0 <= position < len(calls):
            steps.append(launch.step_of_call(int(calls[position])))
    return op.index, min(steps) if forwards else max(steps)


def arrive(scene: Scene, op: int, step: int, scope: Scope = Scope.ALL, follow: bool = False) -> Scene:
    """Over all cores, the cursor goes to the core that made the call. With `follow`, it goes to the call's data."""
    moved = scene.but(op=op, step=step, target=scene.target if op == scene.op.index else None)
    launch = moved.launch
    if launch is None:
        return moved
    core, role = core_in(launch, moved.core), moved.cursor.role
    if moved.call is not None:
        caller = launch.events.thread_of(moved.call)
        core = caller.core if scope is Scope.ALL else core
        if core == caller.core and (scope is not Scope.KERNEL or role == SCRIPT):
            role = caller.label
    moved = moved.but(core=core, role=role)
    moved = _at_same_dst_number(moved)
    return _at_data(moved) if follow else moved


def _at_same_dst_number(scene: Scene) -> Scene:
    """A kernel's DST 0 lies in one half and then in the other, and the cursor goes with it."""
    if not isinstance(scene.target, DstSlot) or scene.state is None or not (sections := scene.state.dst.sections):
        return scene
    number = scene.state.kernel_slot(scene.target.slot)
    is_left_behind = scene.target.slot - number not in sections
    has_own_section = scene.cursor.role in (MATH, PACK, "compute")
    return scene.but(target=scene.dst_slot(number)) if is_left_behind or has_own_section else scene


def op_start(scene: Scene, op: int) -> Scene:
    """An op without kernels has nothing to step through, so it is shown done."""
    begun = scene.but(op=op, step=0, target=None)
    return _on_a_working_core(arrive(begun.but(target=None), begun.op.index, 0)) if begun.has_kernels else op_end(begun)


def _on_a_working_core(scene: Scene) -> Scene:
    """ttnn loads its kernels on cores that have no work too."""
    if scene.launch is None or not len((events := scene.launch.events).calls):
        return scene
    if any(len(events.calls_by_thread[thread]) for thread in events.threads_on.get(scene.core, ())):
        return scene
    working = (
        (int(calls[0]), thread.core)
        for calls, thread in zip(events.calls_by_thread, events.threads, strict=True)
        if len(calls)
    )
    return scene.but(
        core=min(working, key=lambda one: (one[1].chip != scene.core.chip, one[0]), default=(0, scene.core))[1]
    )


def op_end(scene: Scene) -> Scene:
    return scene.but(step=scene.op.last_step, target=None)


def _at_data(scene: Scene) -> Scene:
    if scene.step in (0, scene.op.last_step):
        return scene.but(target=None)
    if scene.launch is None or scene.call is None or scene.running is None:
        return scene
    for address in _touched(scene, scene.launch):
        place = locate(scene.chip, scene.launch, address, scene.call)
        is_own_tensor = place.tensor is not None and place.tensor.chip == scene.core.chip
        if is_own_tensor or (place.core == scene.core and (place.dst or place.cb is not None)):
            return at_place(scene, place, keep_cell=True)
    actions = scene.launch.events.actions[scene.launch.events.actions_of(scene.call)]
    waited = actions["cb"][actions["act"] == Act.WAIT]
    return scene.but(target=pointed_slot(scene, int(waited[0]), reading=True)) if len(waited) else scene


def _touched(scene: Scene, launch: Launch) -> Iterator[int]:
    """The addresses that this step wrote; for a reduction, those that it read, as the result hides the terms."""
    index = scene.replay.index(launch)
    for write in map(index.write, np.flatnonzero(index.steps == scene.step)[:_WRITES_TRIED]):
        if isinstance(write.rule, Reduce):
            yield write.sources[0].address
        elif not isinstance(write.rule, Expire):
            yield write.address


def pointed_slot(scene: Scene, index: int, reading: bool) -> CbSlot | None:
    """The slot at a CB's read pointer or write pointer."""
    if scene.state is None or index not in scene.state.cbs:
        return None
    cb, state = scene.state.layout[index], scene.state.cbs[index]
    pointer = state.read_pointer if reading else state.write_pointer
    return CbSlot(index, cb.slot_at(pointer) % max(cb.capacity, 1))
