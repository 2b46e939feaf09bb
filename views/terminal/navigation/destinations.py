"""Where the cursor lands for a finding, for a hop of a why-chain, and in another run of the same script."""

from dataclasses import replace

import numpy as np

from engine.events.code import Form
from engine.events.tables import NONE
from engine.explain.places import Element, Place
from engine.explain.stalls import deadlock_waits
from engine.explain.why import why_output
from engine.hardware.cores import CoreCoord
from engine.recording.findings import Finding
from engine.recording.model import Op, Recording
from views.data.result_and_golden import counterpart
from views.terminal.navigation.cursor import CbSlot, DstSlot, OpTensor, tensor_for, tensor_named
from views.terminal.navigation.locations import at_cell, at_place
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stepping import Scope, arrive, core_in, pointed_slot

_CALLS_TRIED = 20


def at_moment(scene: Scene, op: int, step: int, core: CoreCoord | None) -> Scene:
    """With no core given, on the one that made the call; the end of an op belongs to no core in particular."""
    scope = Scope.CORE if core or step == scene.ops[op].last_step else Scope.ALL
    return arrive(scene.but(core=core or scene.core), op, step, scope)


def at_root_wait(scene: Scene) -> Scene:
    """At a deadlock, the kernel whose wait the others are stuck behind."""
    launch = scene.launch
    if launch is None or not scene.is_deadlocked:
        return scene
    return scene.but(role=launch.events.threads[deadlock_waits(launch)[0].thread].label)


def at_value(scene: Scene, place: Place, element: Element | None) -> Scene:
    moved = at_place(scene, place, written=scene.step > 0)
    if element is None or element.dtype.bits >= 8:
        return moved
    # Two such elements share the byte that the place gives.
    return moved.but(cell=(moved.cell[0], moved.cell[1] // 2 * 2 + element.number % 2))


def at_finding(scene: Scene, finding: Finding) -> Scene:
    """The step of the cause, looking at the value or the CB that it is about."""
    if finding.op is None:
        return scene
    if scene.ops[finding.op].parts:
        scene = scene.but(op=finding.op, core=scene.core.on_chip(finding.chip), target=None)
    scene = at_moment(scene, finding.op, finding.step, finding.core)
    scene = at_root_wait(arrive(scene, finding.op, finding.step, Scope.CORE, follow=True))
    op = scene.op
    if finding.index is not None and op.outputs and not op.dropped:
        output = op.outputs[0]
        hops = why_output(scene.replay, op, output, finding.index, one_op=True)
        start = next((n for n, hop in enumerate(hops) if (hop.op, hop.step) == (op.index, finding.step)), 0)
        hop = next((hop for hop in hops[start:] if finding.cb in (None, hop.place.cb)), hops[start])
        if hop.op == op.index and hop.place.tensor is None:
            return at_value(scene, hop.place, hop.element)
        return at_cell(scene.but(target=tensor_for(op, output, True)), output.spec.cell_of(finding.index))
    if finding.cb is not None and not (isinstance(scene.target, CbSlot) and scene.target.cb == finding.cb):
        return scene.but(target=pointed_slot(scene, finding.cb, reading=True), cell=(0, 0))
    return scene


def same_place(old: Scene, recording: Recording) -> Scene:
    """The same call of the same op, though lines have moved and calls and ops have come and gone."""
    number = (counterpart(old.recording, old.op, recording) or old.op).index
    new = Scene.of(recording, replace(old.cursor, op=number, target=None, frame=0))
    step = _same_step(old, new)
    target = old.target
    if isinstance(target, OpTensor):
        target = tensor_named(new.op, target.side, target.number)
    new = new.but(step=step, target=target, cell=old.cell)
    if new.launch is not None and isinstance(target, CbSlot | DstSlot):
        new = new.but(core=core_in(new.launch, new.core), target=target, cell=old.cell)
    if isinstance(new.target, DstSlot) and old.state and new.state and new.state.dst.sections:
        new = new.but(target=new.dst_slot(old.state.kernel_slot(new.target.slot)))
    return new


def _same_step(old: Scene, new: Scene) -> int:
    if old.step == 0 or (old.step == old.op.last_step and not old.op.error):
        return new.op.last_step if old.step else 0
    role = old.running.thread.label if old.running else old.cursor.role
    kinds: dict[tuple[object, ...], int] = {}
    (old_steps, made), (steps, calls) = (_calls(one.recording, one.op, old.core, role, kinds) for one in (old, new))
    made = made[old_steps <= old.step]
    # Failing the same line of source, the same call on the same CB; failing that, the call before.
    for position in range(len(made) - 1, max(len(made) - _CALLS_TRIED, 0) - 1, -1):
        for parts in (3, 2):
            wanted = made[position, :parts]
            if len(alike := steps[(calls[:, :parts] == wanted).all(axis=1)]):
                return int(alike[min((made[:position, :parts] == wanted).all(axis=1).sum(), len(alike) - 1)])
    return old.step


def _calls(
    recording: Recording, op: Op, core: CoreCoord, role: str, kinds: dict[tuple[object, ...], int]
) -> tuple[np.ndarray, np.ndarray]:
    """The steps of one thread, and for each its name, its first CB and its line's text, numbered by `kinds`."""
    steps, marks = [np.zeros(0, np.int64)], [np.zeros((0, 3), np.int64)]
    for launch in op.launches:
        events = launch.events
        for thread in events.threads_on.get(core_in(launch, core), ()):
            if events.threads[thread].label != role:
                continue
            calls = events.calls_by_thread[thread]
            rows, own = events.calls[calls], np.full((len(calls), 3), NONE)
            for number in np.unique(rows["site"]).tolist():
                site, there = events.sites[number], rows["site"] == number
                own[there, 0] = kinds.setdefault(("name", site.name), len(kinds))
                own[there, 2] = kinds.setdefault(
                    ("text", recording.source_line(site.line.file, site.line.number, op.index)), len(kinds)
                )
                forms = [parameter.form for parameter in site.parameters if parameter.form is not Form.TEXT]
                if Form.CB in forms:
                    own[there, 1] = events.words[rows["words"][there] + forms.index(Form.CB) * min(site.rounds, 2)]
            steps.append(launch.step_of_call(calls))
            marks.append(own)
    return np.concatenate(steps), np.concatenate(marks)
