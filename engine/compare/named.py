"""References that the script names: by `expect`, or by giving them to a check that then fails."""

import re
import traceback
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.compare.measure import counted, error_between, fingerprint, typical_size
from engine.compare.model import own_error
from engine.compare.readings import readings_of, stacked
from engine.explain import causes
from engine.judge.reference import TORCH
from engine.placement.allocator import Line
from engine.recording.agreement import DIVERGENCE, Agreement, ModelComparison, TorchCall, error_text
from engine.recording.model import AGREES, DIFFERS, Op, Recording
from engine.recording.snapshots import Snapshot
from engine.runtime.reading_back import GIVES_VALUES
from engine.runtime.session import Session, current
from engine.torch_bridge import as_numpy, as_torch, load_torch

_CHECKS = re.compile(r"_?(assert|check|verify|comp(are)?)_\w+")
_USUAL_TOLERANCE = 0.05
_ONE_ELEMENT = 8  # A single element may be off by this many times the tolerance of the whole.


@dataclass
class Named:
    op: Op
    call: TorchCall
    error: float
    own: float | None
    agrees: bool


def expect(tensor: Any, value: Any, *, tolerance: float = _USUAL_TOLERANCE) -> bool:
    """Say that a ttnn tensor should hold a torch value. If it does not, that is a finding at the op that made it.

    It reads the tensor back, and returns whether the two agree. `tolerance` is a share of the value's size.
    """
    if not _is_ttnn_tensor(tensor):
        raise TypeError(f"expect takes a ttnn tensor first, not {type(tensor).__module__}.{type(tensor).__name__}")
    if not isinstance(value, np.ndarray | load_torch().Tensor):
        raise TypeError(f"expect takes a torch tensor or a numpy array second, not {type(value).__name__}")
    if not tolerance >= 0:
        raise ValueError(f"expect's tolerance must be 0 or more, not {tolerance}")
    session, shape = current(), tuple(tensor.shape)
    wanted = np.array(value if isinstance(value, np.ndarray) else as_numpy(value), np.float64)
    if session.chip.count > 1 and hasattr(tensor, "device_coords") and len(tensor.device_coords()) > 1:
        return _expect_across_chips(session, tensor, wanted, tolerance)
    if wanted.squeeze().shape != tuple(size for size in shape if size != 1):
        raise ValueError(f"expect was given a tensor of shape {list(shape)} and a value of shape {list(wanted.shape)}")
    wanted, ops = wanted.reshape(shape), session.recording.ops
    first_new, got = len(ops), as_numpy(tensor.to_torch())
    if len(ops) == first_new:
        raise RuntimeError("expect works only in a script that tilescope runs.")
    error, slack, agrees = _measured(got, wanted, tolerance)
    snapshot = ops[-1].inputs[0]
    op = _maker(session.recording, ops[-1], snapshot)
    named = Named(op, TorchCall("expect", session.line()), error, _own(op), agrees)
    _judge_by(session, op, snapshot, wanted, slack * _ONE_ELEMENT if agrees else slack, "expect")
    session.named.append(named)
    return agrees


def _sizes(wanted: np.ndarray) -> np.ndarray:
    """Each element is held to its own size, or to the typical one."""
    return np.maximum(np.abs(wanted), typical_size(wanted))


def _measured(got: np.ndarray, wanted: np.ndarray, tolerance: float) -> tuple[float, np.ndarray, bool]:
    """The error, what each element may be off by, and whether the two agree."""
    error, slack = error_between(got, wanted), tolerance * _sizes(wanted)
    with np.errstate(invalid="ignore"):
        return error, slack, error <= tolerance and not (np.abs(got - wanted) > _ONE_ELEMENT * slack).any()


def _expect_across_chips(session: Session, tensor: Any, wanted: np.ndarray, tolerance: float) -> bool:
    """The value is the whole, which the chips hold in shards, as a partial sum, or each for itself."""
    tensor.cpu()
    reader = session.recording.ops[-1]
    snapshots = [part.inputs[0] for part in reader.parts]
    shards = stacked(reader, snapshots)
    # Every replica must agree, and any one of the other readings.
    groups = [[one for row in shards for one in row], *([one.of(shards)] for one in readings_of(shards, any_way=True))]
    fitting = [group for group in groups if group[0].squeeze().shape == wanted.squeeze().shape]
    if not fitting:
        raise ValueError(
            f"expect was given shards of shape {list(tensor.shape)}, which make no value of shape {list(wanted.shape)}"
        )
    outcomes = ([_measured(one.squeeze(), wanted.squeeze(), tolerance) for one in group] for group in fitting)
    has_failed, error = min((not all(one[2] for one in own), max(one[0] for one in own)) for own in outcomes)
    op = _maker(session.recording, reader, snapshots[0])
    session.named.append(Named(op, TorchCall("expect", session.line()), error, _own(op), not has_failed))
    return not has_failed


def _judge_by(session: Session, op: Op, output: Snapshot, wanted: np.ndarray, slack: np.ndarray, giver: str) -> None:
    """An op that has no reference of its own, such as generic_op, gets this one."""
    if op.golden is not None or op.faulty or not any(launch.by_user for launch in op.launches):
        return
    if not op.outputs or op.outputs[0].spec != output.spec or output.pages is not op.outputs[0].pages:
        return
    # These import torch, which a script that names a reference has done.
    from engine.judge import wording
    from engine.judge.assessment import Comparison

    output = op.outputs[0]
    got = output.values().astype(np.float64)
    with np.errstate(invalid="ignore"):
        wrong = counted(got, wanted) & ~(np.abs(got - wanted) <= np.nan_to_num(slack, posinf=0))
    comparison = Comparison(output, as_torch(wanted), as_torch(np.asarray(wrong)) if wrong.any() else None)
    op.golden = wording.golden_of(comparison, TORCH)
    op.verdict, op.reason = AGREES if comparison.agrees else DIFFERS, f"by the value given to {giver}"
    if not comparison.agrees:
        op.faulty = True
        session.report(wording.mismatch(session.recording, op, op.name, comparison, TORCH))


def _is_ttnn_tensor(value: Any) -> bool:
    return hasattr(type(value), "to_torch")


def _maker(recording: Recording, reader: Op, snapshot: Snapshot) -> Op:
    return recording.ops[snapshot.data_op] if snapshot.data_op >= 0 else reader


def _own(op: Op) -> float | None:
    return own_error(op, op.outputs[0], op.outputs[0].values()) if op.outputs and not op.dropped else None


def note_failed_check(session: Session, failure: BaseException) -> None:
    """A check is known by its name, so that the user's own copy of tt-metal's helpers counts too."""
    caller = None
    for frame, number in traceback.walk_tb(failure.__traceback__):
        name = frame.f_code.co_name
        if caller and _CHECKS.fullmatch(name) and _note(session, TorchCall(name, caller), [*frame.f_locals.values()]):
            return
        caller = Line(frame.f_code.co_filename, number)


def _note(session: Session, call: TorchCall, values: list[Any]) -> bool:
    """Of a check's tensors, one was read back from ttnn, and another of its size is the reference."""
    if not session.recording.ops:
        return False
    recording, torch = session.recording, load_torch()
    tensors = [one for one in values if isinstance(one, torch.Tensor) and one.is_cpu and not one.is_complex()]
    arrays = [as_numpy(one.double()) for one in tensors if one.layout is torch.strided]
    arrays += [one for one in values if isinstance(one, np.ndarray) and one.dtype.kind in "biuf"]
    reads = ((op, one) for op in reversed(recording.ops) if op.name in GIVES_VALUES for one in op.inputs)
    for reader, snapshot in reads:
        alike = [array for array in arrays if array.size == snapshot.spec.volume]
        if not alike or snapshot.pages is None:
            continue
        marks = fingerprint(snapshot.values())
        copies = [array for array in alike if fingerprint(array) == marks]
        copies += [snapshot.values()] if any(map(_is_ttnn_tensor, values)) else []
        wanted = next((array for array in alike if copies and array is not copies[0]), None)
        if wanted is not None:
            op = _maker(recording, reader, snapshot)
            _mark_wrong(session, op, snapshot, copies[0], wanted)
            session.keep_source(call.line.file)
            session.named.append(Named(op, call, error_between(copies[0], wanted), _own(op), False))
            return True
    return False


def _mark_wrong(session: Session, op: Op, output: Snapshot, got: np.ndarray, wanted: np.ndarray) -> None:
    """The check's tolerance is not known, so those off by the usual one are wrong, or else the worst elements."""
    values = output.values()
    if not np.array_equal(got.ravel(), values.ravel(), equal_nan=True):
        return
    wanted = wanted.reshape(values.shape).astype(np.float64)
    sizes = _sizes(wanted)
    with np.errstate(invalid="ignore"):
        worst = float(np.nan_to_num(np.abs(values - wanted) / sizes, nan=0).max(initial=0))
    _judge_by(session, op, output, wanted, min(_USUAL_TOLERANCE, worst / 2) * sizes, "a check that failed")


def conclude_from_named(session: Session) -> None:
    """They decide where watching torch has found no departure."""
    recording = session.recording
    if not session.named:
        return
    comparison = recording.comparison = recording.comparison or ModelComparison()
    for named in session.named:
        if named.op.agreement is None or named.op.agreement.error is None or comparison.first is None:
            named.op.agreement = Agreement(named.error, named.own, named.call, not named.agrees)
    vouched = {named.op.index for named in session.named}
    comparison.unmatched = tuple(number for number in comparison.unmatched if number not in vouched)
    first = min((named for named in session.named if not named.agrees), key=lambda one: one.op.index, default=None)
    if first is None or (comparison.first is not None and comparison.first <= first.op.index):
        return
    op = first.op
    comparison.first, comparison.agreed = op.index, ()
    comparison.what = f"{op.name}'s result is {error_text(first.error)} off the value given to {first.call}."
    if agreed := [named for named in session.named if named.agrees and named.op.index < op.index]:
        last = max(agreed, key=lambda named: named.op.index)
        comparison.agreed = (last.op.index,)
        comparison.what += f" Last to agree: op {last.op.index} {last.op.name}, at {last.call.line}."
    advice = "The cause may be earlier: " + (
        "engine.compare.expect on the tensors before it narrows it down."
        if session.compares
        else "`tilescope compare`, or pytest's --tilescope-compare, finds the first op that leaves torch."
    )
    if not any(finding.op is None or finding.op <= op.index for finding in recording.errors):
        report_divergence(session, op, comparison.what, advice)


def report_divergence(session: Session, op: Op, what: str, advice: str) -> None:
    """It is found last, and goes before the warnings and before the errors of later ops."""
    findings = session.recording.findings
    findings[:] = [finding for finding in findings if finding.kind != DIVERGENCE]
    earlier = [n for n, one in enumerate(findings, 1) if one.is_error and one.op is not None and one.op < op.index]
    findings.insert(max(earlier, default=0), causes.at_op(op, DIVERGENCE, what, advice))
