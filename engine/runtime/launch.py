"""From a machine's outcome to a launch of the recording, with its findings, for either host."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from engine.checks.launch import check_launch, hang_error
from engine.effects import marks as marking
from engine.effects.marks import DATA, SPOILED, UNSET, UNWRITTEN
from engine.errors import facts_of, refusal
from engine.events.log import Events
from engine.explain import causes
from engine.explain.moments import page_steps
from engine.machine.interface import Conditions, Fault, Outcome
from engine.placement.allocator import Buffer
from engine.program import Program
from engine.recording.findings import ERROR, WARNING, Finding
from engine.recording.launches import Launch, host_events
from engine.recording.model import Op
from engine.recording.replay import Replay
from engine.recording.snapshots import Snapshot, same_bits
from engine.runtime.kernel_sources import keep_kernel_sources
from engine.runtime.session import Session


class Written(NamedTuple):
    snapshot: Snapshot  # The tensor after the launch.
    marks: np.ndarray | None = None  # One row a page; None if all are data.


@dataclass
class Tensors:
    """What a host knows of a launch's tensors."""

    before: list[Snapshot]  # Every operand, as it was at the start.
    written: list[Written]
    buffers: Sequence[Buffer]  # All that are allocated.
    writable: Collection[Buffer]  # Those whose logical data the op may change.
    reads_unset: bool  # An input was partly unwritten before the op, which is then no fault of this launch.
    # Whether marks can be followed through the kernels. A library's mask garbage in ways that they cannot.
    has_true_marks: bool = True
    partly_unset: Collection[Buffer] = field(default_factory=set)  # The script's tensors that were so before the op.


def conditions_of(session: Session, checked: bool = True) -> Conditions:
    return Conditions(session.progress, session.schedule, session.now().op, checked, session.timed)


def written_snapshot(like: Snapshot, pages: np.ndarray, op: Op, sources: Sequence[Snapshot] = ()) -> Snapshot:
    """A tensor that the op has just written. A copy shares its source's array."""
    others = (one.pages for one in sources if one.buffer is not like.buffer and one.pages is not None)
    pages = next((other for other in others if same_bits(other, pages)), pages)
    return Snapshot(like.spec, like.buffer, pages, op.index, op.index)


def record_host_write(op: Op, written: Snapshot) -> None:
    """The host has written a whole tensor, which is one step of the op."""
    buffer = written.buffer
    assert buffer is not None
    launch = Launch("host write", op.index, op.last_step, outputs=[written], steps=1)
    launch.make_events = lambda: host_events(buffer.page_addresses()[:, 0], buffer.page_bytes, written.raw)
    op.launches.append(launch)
    op.last_step += 1


def record_launch(
    session: Session, program: Program, outcome: Outcome, tensors: Tensors, checked: bool = True
) -> BaseException | None:
    """Adds a launch to the running op, and checks it. If it did not end, returns what the script is to raise."""
    op = session.op
    assert op is not None
    launch = _add_launch(session, op, program, outcome, tensors, checked)
    if outcome.interruption is not None:
        return outcome.interruption
    faults = [*outcome.faults, *filter(None, [outcome.halt])]
    findings = known = [_finding(session, op, launch, fault) for fault in faults]
    if checked or not outcome.has_finished:
        is_halted = outcome.halt is not None
        findings = check_launch(
            session.recording, launch, tensors.buffers, tensors.writable, known, is_halted, session.skew
        )
    for finding in findings:
        session.report(finding)
    for output, marks in tensors.written:
        if marks is not None:
            _follow_marks(session, op, launch, output, marks, tensors, outcome)
    if outcome.halt is not None:
        error: BaseException = outcome.halt.cause or refusal(f"{known[-1].kind}: {known[-1].message}", known[-1].kind)
    elif launch.waits:
        error = hang_error(launch, findings)
    else:
        return None
    facts_of(error).reported = True
    return error


def _add_launch(
    session: Session, op: Op, program: Program, outcome: Outcome, tensors: Tensors, checked: bool
) -> Launch:
    launch = Launch(program.name, op.index, op.last_step, tensors.before, steps=outcome.steps)
    launch.outputs, launch.by_user, launch.checked = [one.snapshot for one in tensors.written], program.by_user, checked
    if isinstance(outcome.events, Events):
        launch.events = outcome.events
    else:
        launch.make_events, launch.held_bytes, launch.deferred = outcome.events, outcome.held_bytes, outcome.deferred
    op.launches.append(launch)
    op.last_step, session.running_steps = launch.last_step, 0
    session.launched.append((program, outcome))
    session.is_op_whole &= outcome.is_whole
    keep_kernel_sources(session, op, program, outcome)
    return launch


def _finding(session: Session, op: Op, launch: Launch, fault: Fault) -> Finding:
    step = launch.last_step if fault.call is None else launch.step_of_call(fault.call)
    severity = ERROR if fault.is_error else WARNING
    finding = Finding(fault.kind, severity, fault.what, fault.advice, op.index, step, *fault.line, fault.core, fault.cb)
    session.keep_source(fault.line.file)
    if fault.library_kernel:
        finding.move_to_script(op.line, f"{launch.name}'s {fault.library_kernel}")
    return finding


def _follow_marks(
    session: Session, op: Op, launch: Launch, output: Snapshot, marks: np.ndarray, tensors: Tensors, outcome: Outcome
) -> None:
    seen = int(np.bitwise_or.reduce(marks, axis=None))
    if seen & UNSET and (tensors.has_true_marks or tensors.reads_unset or output.buffer in tensors.partly_unset):
        output.unset = marks & UNSET != 0
    elif seen & UNWRITTEN and (is_blank := (marks == UNWRITTEN).all(axis=1)).any():
        is_blank &= page_steps(Replay(session.recording), launch, output)[1] < 0
        output.unset = np.broadcast_to(is_blank[:, None], marks.shape).copy()
    if output.unset is not False and not causes.unset_elements(output).any():
        # Padding that nothing wrote is only padding.
        output.unset = False
    if not (seen & SPOILED and tensors.has_true_marks and outcome.has_finished and session.is_op_whole) or op.faulty:
        return
    spec = output.spec
    elements = marking.of_elements(marks, spec.dtype) * spec.logical_elements(np.arange(spec.page_count))
    if (elements & ~np.uint8(DATA)).any():
        # A page that was not written at all may be for a later launch to fill.
        elements[page_steps(Replay(session.recording), launch, output)[1] < 0] = 0
        session.report(causes.from_marks(session.recording, op, output, elements, not tensors.reads_unset))
