"""Moving through time: the next step in a scope, and what the cursor looks at when it gets there."""

from bisect import bisect_left, bisect_right
from enum import Enum

from engine.effects.contractions import Reduce
from engine.effects.moves import Expire
from engine.explain.places import Place, locate
from engine.hardware.cores import CoreCoord
from engine.recording.launches import Launch
from views.terminal.navigation.cursor import SCRIPT, CbSlot
from views.terminal.navigation.linking import at_place
from views.terminal.navigation.scene import Scene


class Scope(Enum):
    CORE = "this core"
    KERNEL = "this kernel"
    ALL = "all cores"


def seat_in(launch: Launch, core: CoreCoord) -> CoreCoord:
    """The core itself if it takes part, and otherwise the first that does."""
    return core if core in launch.seats or not launch.seats else next(iter(launch.seats))


def next_moment(scene: Scene, scope: Scope, direction: int) -> tuple[int, int] | None:
    """The op and step of one step forwards (1) or back (-1); None at either end of the run."""
    op, step, forwards = scene.op, scene.step, direction > 0
    if step == (op.last_step if forwards else 0):
        number = op.index + direction
        return (number, 0 if forwards else scene.ops[number].last_step) if 0 <= number < len(scene.ops) else None
    launch = op.launch_at(step + forwards)
    if launch is None:
        return op.index, op.last_step if forwards else 0
    if scope is Scope.ALL or not launch.ticks:
        return op.index, step + direction
    gang, lane = launch.seats[seat_in(launch, scene.core)]
    own = [number for number, thread in enumerate(launch.threads) if thread.gang == gang]
    if scope is Scope.KERNEL:
        own = [number for number in own if launch.threads[number].role == scene.cursor.role] or own
    steps = [launch.last_step if forwards else launch.first_step]
    for ticks in (launch.thread_ticks[number] for number in own):
        search = bisect_right if forwards else bisect_left
        position = search(ticks, step, key=lambda tick: launch.step_of(tick, lane)) - (not forwards)
        if 0 <= position < len(ticks):
            steps.append(launch.step_of(ticks[position], lane))
    return op.index, min(steps) if forwards else max(steps)


def arrive(scene: Scene, op: int, step: int, scope: Scope = Scope.ALL, follow: bool = False) -> Scene:
    """Over all cores, the cursor goes to the core that made the call. With `follow`, it goes to the call's data."""
    moved = scene.but(op=op, step=step, target=scene.target if op == scene.op.index else None)
    launch = moved.launch
    if launch is None:
        return moved
    core, role = seat_in(launch, moved.core), moved.cursor.role
    if moved.tick is not None:
        caller = launch.core_of(*moved.tick)
        core = caller if scope is Scope.ALL else core
        if core == caller and (scope is not Scope.KERNEL or role == SCRIPT):
            role = launch.threads[launch.ticks[moved.tick[0]]].role
    moved = moved.but(core=core, role=role)
    return _at_data(moved) if follow else moved


def op_start(scene: Scene, op: int) -> Scene:
    """An op without kernels has nothing to step through, so it is shown done."""
    begun = scene.but(op=op, step=0, target=None)
    return arrive(begun.but(target=None), begun.op.index, 0) if begun.has_kernels else op_end(begun)


def op_end(scene: Scene) -> Scene:
    return scene.but(step=scene.op.last_step, target=None)


def _at_data(scene: Scene) -> Scene:
    if scene.step in (0, scene.op.last_step):
        return scene.but(target=None)
    if (place := touched(scene)) is not None:
        return at_place(scene, place, keep_cell=True)
    call = scene.running.last_call if scene.running else None
    if call and call[0] == "cb_wait_front":
        return scene.but(target=pointed_slot(scene, call[3][0], reading=True))
    return scene


def touched(scene: Scene) -> Place | None:
    """What this step wrote; for a reduction, what it read, as the result hides the terms."""
    launch = scene.launch
    if launch is None or scene.tick is None or scene.running is None:
        return None
    tick, lane = scene.tick
    first, last = (search(launch.effects, tick, key=lambda e: e.tick) for search in (bisect_left, bisect_right))
    for effect in launch.effects[first:last]:
        lanes = list(range(len(effect.target.addresses)) if effect.lanes is None else effect.lanes)
        if lane in lanes and not isinstance(effect.rule, Expire):
            region = effect.sources[0] if isinstance(effect.rule, Reduce) else effect.target
            place = locate(scene.chip, launch, int(region.addresses[lanes.index(lane), 0]))
            if place.tensor is not None or (place.core == scene.core and (place.dst or place.cb is not None)):
                return place
    return None


def pointed_slot(scene: Scene, index: int, reading: bool) -> CbSlot | None:
    """The slot at a CB's read pointer or write pointer."""
    if scene.state is None or index not in scene.state.cbs:
        return None
    cb, state = scene.state.gang.cbs[index], scene.state.cbs[index]
    pointer = state.read_pointer if reading else state.write_pointer
    return CbSlot(index, cb.slot_at(pointer) % max(cb.capacity, 1))
