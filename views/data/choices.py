"""Which op, tensor, step and core a view is about, when the user names them or does not."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from engine.hardware.cores import CoreCoord
from engine.recording.findings import Finding
from engine.recording.launches import Launch
from engine.recording.model import Op, Recording
from engine.recording.snapshots import Snapshot
from views.data.activity import fills_of
from views.errors import NotApplicable
from views.text import count

_MOST_NAMED = 4


def choose_op(recording: Recording, number: int | None, chip: int | None = None) -> Op:
    """On a mesh, the part of that chip; by default, of the one with a finding."""
    op = _whole_op(recording, number)
    chips = [part.chip for part in op.parts] or [0]
    if chip is not None and chip not in chips:
        raise NotApplicable(f"{op_title(op)} is not on chip {chip}; it is on {', '.join(map(str, sorted(chips)))}.")
    return op.on_chip(next((one.chip for one in findings_of(recording, op)), None) if chip is None else chip)


def _whole_op(recording: Recording, number: int | None) -> Op:
    """By default the first op with a finding, or else the last with kernels."""
    ops = recording.ops
    if not ops:
        reason = f" It ended with: {recording.failure.splitlines()[-1]}" if recording.failure else ""
        raise NotApplicable(f"{recording.title} ran no op.{reason}")
    if number is not None:
        if not -len(ops) <= number < len(ops):
            raise NotApplicable(f"There is no op {number}: {recording.title} has ops 0 to {len(ops) - 1}.")
        return ops[number]
    blamed = [ops[f.op] for f in sorted(recording.findings, key=lambda f: not f.is_error) if f.op is not None]
    with_kernels = (op for op in reversed(ops) if kernel_launches(op))
    return next(chain(blamed, with_kernels, (op for op in reversed(ops) if op.outputs)), ops[-1])


def output_of(op: Op) -> Snapshot | None:
    """For an op that was stopped, the tensor that it was writing; for one that only reads, what it read."""
    return next(iter(written_by(op) + ([] if op.error else op.inputs)), None)


def written_by(op: Op) -> list[Snapshot]:
    """An op that was stopped has no outputs of its own; the tensors that it was writing stand in."""
    return op.outputs or [
        snapshot for launch in op.launches[-1:] for snapshot in launch.outputs if snapshot.chip == op.chip
    ]


def outputs_and_inputs(op: Op) -> dict[tuple[str, int], Snapshot]:
    sides = (("output", written_by(op)), ("input", op.inputs))
    return {(side, number): snapshot for side, snapshots in sides for number, snapshot in enumerate(snapshots)}


def choose_tensor(
    recording: Recording, op: Op, tensor: tuple[str, int] | None, interest: Callable[[Snapshot], int]
) -> tuple[str, Snapshot]:
    """Its name, such as "input 0", and the tensor. By default the first of those with the most interest."""
    known = outputs_and_inputs(op)
    if not known:
        others = ops_that(recording, outputs_and_inputs, "have a tensor")
        raise NotApplicable(f"{op_title(op)} has no tensor{_refusal(op)}. {others}")
    if tensor is None:
        tensor = max(known, key=lambda key: interest(known[key]))
    side, number = tensor
    if (side, number) not in known:
        names = ", ".join(f"{side} {number}" for side, number in known)
        raise NotApplicable(f"{op_title(op)} has no {side} {number}; it has {names}.")
    return f"{side} {number}", known[side, number]


def findings_of(recording: Recording, op: Op) -> list[Finding]:
    """Errors first."""
    return sorted((finding for finding in recording.findings if finding.op == op.index), key=lambda f: not f.is_error)


def kernel_launches(op: Op) -> list[Launch]:
    return [launch for launch in op.launches if launch.events.cores]


def check_place(recording: Recording, op: Op, step: int | None, core: CoreCoord | None) -> None:
    if step is not None and not 0 <= step <= op.last_step:
        raise NotApplicable(f"There is no step {step}: op {op.index}, {op.describe()}, has steps 0 to {op.last_step}.")
    if core is not None and core not in recording.chip.node_of:
        x, y = recording.chip.grid
        raise NotApplicable(f"There is no core {core}: this device has cores (0,0) to ({x - 1},{y - 1}).")


def choose_moment(
    recording: Recording, op: Op, step: int | None, core: CoreCoord | None, chip: int | None
) -> tuple[int, CoreCoord]:
    """By default where the op's finding happened, or else when the CBs of its first core are fullest."""
    finding = next((one for one in findings_of(recording, op) if one.core is not None and one.chip == op.chip), None)
    if finding is not None and finding.core is not None and step in (None, finding.step):
        return finding.step, core or finding.core
    if step is not None:
        return step, core or core_at(op, step, chip)
    launches = [launch for launch in kernel_launches(op) if core is None or core in launch.events.cores]
    if op.error or not launches:
        return op.last_step, core or core_at(op, op.last_step, chip)
    launch = max(launches, key=lambda launch: launch.steps)
    core = core or first_core(launch, op.chip, chip)
    return _fullest_step(launch, core), core


def core_at(op: Op, step: int, chip: int | None) -> CoreCoord:
    """The one that makes the step, unless another chip is named."""
    launch = op.launch_at(step)
    if launch is None or not launch.events.cores:
        return CoreCoord(0, 0).on_chip(op.chip)
    events, call = launch.events, launch.call_of(step)
    if 0 <= call < events.steps and chip in (None, (core := events.thread_of(call).core).chip):
        return core
    return first_core(launch, op.chip, chip)


def first_core(launch: Launch, chip: int, named: int | None = None) -> CoreCoord:
    """Of a launch that has any: on that chip, if it takes part. A chip that the user has named is never left."""
    cores = launch.events.cores
    otherwise = next(iter(cores)) if named is None else CoreCoord(0, 0).on_chip(named)
    return next((core for core in cores if core.chip == chip), otherwise)


def _fullest_step(launch: Launch, core: CoreCoord) -> int:
    """The first step at which the most CBs hold a page; among those, the most pages."""
    fills = fills_of(launch, core).values()
    if not any(fill.pages.any() for fill in fills):
        return launch.last_step
    steps = np.unique(np.concatenate([fill.steps for fill in fills]))
    held = np.stack([fill.pages[fill.steps.searchsorted(steps, side="right") - 1] for fill in fills])
    return int(steps[np.lexsort((-held.sum(axis=0), -(held != 0).sum(axis=0)))[0]])


def require_detail(recording: Recording, op: Op) -> None:
    if op.dropped:
        raise NotApplicable(f"{op_title(op)} has no detail. {' '.join(recording.notes)}")


def require_kernels(recording: Recording, op: Op) -> None:
    require_detail(recording, op)
    if not kernel_launches(op):
        instead = " The memory view shows the CBs that it asked for." if op.refused_cbs else ""
        others = ops_that(recording, kernel_launches, "ran kernels")
        raise NotApplicable(f"{op_title(op)} ran no kernel{_refusal(op)}.{instead} {others}")


def no_kernel_at(op: Op, step: int | None, launches: list[Launch]) -> NotApplicable:
    return NotApplicable(f"{op_title(op)} runs no kernel at step {step}; try step {launches[0].first_step + 1}.")


def idle_core(op: Op, launches: list[Launch], core: CoreCoord) -> NotApplicable:
    used = sorted({one for launch in launches for one in launch.events.cores})
    named = ", ".join(map(str, used)) if len(used) <= _MOST_NAMED else f"{used[0]} to {used[-1]}"
    return NotApplicable(
        f"{op_title(op)} runs nothing on core {core} here; it uses {count(len(used), 'core')}: {named}."
    )


def op_title(op: Op) -> str:
    return f"Op {op.index}, {op.describe()},"


def ops_that(recording: Recording, test: Callable[[Op], object], claim: str) -> str:
    """A sentence that names the ops to which a view would apply."""
    found = [op for op in recording.ops if test(op)]
    named = ", ".join(f"{op.index} ({op.name})" for op in found[:_MOST_NAMED]) or "none in this run"
    more = f" and {len(found) - _MOST_NAMED:,} more" if len(found) > _MOST_NAMED else ""
    return f"Ops that {claim}: {named}{more}."


def _refusal(op: Op) -> str:
    return ", because it was refused" if op.error else ""
