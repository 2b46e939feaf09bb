"""Launching a program from the host: the layout, the run, the new snapshots, and what the marks say of them."""

from collections.abc import Iterable, Sequence

import numpy as np

from engine.checks.launch import check_launch, hang_error
from engine.effects import marks as marking
from engine.effects.marks import DATA, SPOILED, UNSET
from engine.errors import facts_of, refusal, require
from engine.explain import verdicts
from engine.explain.moments import page_steps
from engine.machine.python import launcher
from engine.machine.python.execution import Execution, Halt, pages_of
from engine.machine.python.expansion import attach
from engine.machine.python.trace import Trace
from engine.placement.allocator import Buffer
from engine.program import Program, lay_out_cbs, validate
from engine.recording.findings import Finding
from engine.recording.launches import Launch
from engine.recording.replay import Replay
from engine.recording.snapshots import Snapshot, same_bits
from engine.runtime.session import Session, current
from engine.runtime.tensor import Tensor


def launch(program: Program, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    session, device = current(), outputs[0].home
    op = session.op
    assert op is not None
    require(all(tensor.home is device for tensor in (*inputs, *outputs)), "All tensors must be on the same device")
    device.settle()
    session.programs += 1
    validate(program, device.chip)
    layout = lay_out_cbs(program, session.programs, device.chip, device.l1)
    if device.capture:
        return
    if device.caches_programs:
        device.program_cache.add((program.name, *(tensor.spec for tensor in (*inputs, *outputs))))
    tensors = {tensor.storage.buffer: tensor for tensor in (*outputs, *inputs)}
    dirty = any(tensor.snapshot.unset is not False for tensor in inputs)
    checked = session.checked or dirty or program.checked
    record = Launch(program.name, op.index, op.last_step, by_user=not program.lockstep, checked=checked)
    record.inputs = [tensor.snapshot for tensor in tensors.values()]
    op.launches.append(record)
    execution = Execution(
        device.hardware, record, layout, op.line, lambda b: (s := device.storages.get(b)) and s.contents
    )
    halt = None
    try:
        launcher.execute(execution, program, session.schedule, session.progress)
    except Halt as stopped:
        halt = stopped
    finally:
        attach(record, execution.trace, device.chip)
        op.last_step = record.last_step
        _keep_sources(session, execution.trace)
        written = {tensor.storage.buffer: tensor for tensor in outputs}
        for buffer in sorted(execution.written - written.keys(), key=lambda buffer: buffer.address):
            if storage := device.storages.get(buffer):
                written[buffer] = tensors.get(buffer) or Tensor.over(storage.contents.spec, storage)
        shadows = [_take_snapshot(execution, tensor) for tensor in written.values()]
    # A user's kernels may have several outputs, of which generic_op knows only the last.
    writable = {tensor.buffer for tensor in (tensors.values() if record.by_user else outputs)}
    _report(session, execution, halt, writable)
    for snapshot, marks in zip(record.outputs, shadows, strict=True):
        if marks is not None and not op.faulty:
            session.report(judge_marks(session, record, snapshot, marks, report_unset=not dirty))
    if op.faulty:
        session.explained += [tensor.storage for tensor in written.values()]


def _keep_sources(session: Session, trace: Trace) -> None:
    for thread in trace.threads:
        for file in sorted({thread.home.file, *(call.file for call in thread.calls)}):
            session.keep_source(file)


def _take_snapshot(execution: Execution, tensor: Tensor) -> np.ndarray | None:
    """Keep a written tensor's new bytes, and return their marks if any is spoiled."""
    op, buffer = execution.launch.op, tensor.storage.buffer
    assert buffer is not None and tensor.storage.device is not None
    pages = shared_with_source(tensor.storage.device.read(buffer), buffer, execution.launch.inputs)
    snapshot = Snapshot(tensor.spec, buffer, pages, op, op)
    execution.launch.outputs.append(snapshot)
    tensor.storage.contents = snapshot
    if execution.shadow is None or not buffer.page_count:
        return None
    marks = execution.shadow.read(pages_of(buffer))[0]
    seen = int(np.bitwise_or.reduce(marks, axis=None))
    if seen & UNSET:
        keep_unset(snapshot, marks)
    return marks if seen & SPOILED else None


def shared_with_source(pages: np.ndarray, buffer: Buffer, inputs: Iterable[Snapshot]) -> np.ndarray:
    """A copy shares its source's array."""
    sources = (one.pages for one in inputs if one.buffer is not buffer and one.pages is not None)
    return next((source for source in sources if same_bits(source, pages)), pages)


def keep_unset(snapshot: Snapshot, marks: np.ndarray) -> None:
    snapshot.unset = marks & UNSET != 0
    if not verdicts.unset_elements(snapshot).any():
        # Padding that nothing wrote is only padding.
        snapshot.unset = False


def judge_marks(
    session: Session, record: Launch, output: Snapshot, marks: np.ndarray, report_unset: bool
) -> Finding | None:
    assert session.op is not None
    spec = output.spec
    elements = marking.of_elements(marks, spec.dtype) * spec.logical_elements(np.arange(spec.page_count))
    if not (elements & ~np.uint8(DATA)).any():
        return None
    # A page that was not written at all may be for a later launch to fill.
    elements[page_steps(Replay(session.recording), record, output)[1] < 0] = 0
    return verdicts.from_marks(session.recording, session.op, output, elements, report_unset)


def _report(session: Session, execution: Execution, halt: Halt | None, writable: set[Buffer]) -> None:
    record, hardware = execution.launch, execution.hardware
    findings = [*execution.findings, *([halt.finding] if halt else [])]
    if record.checked or not all(thread.finished for thread in execution.trace.threads):
        buffers = [*hardware.dram.buffers, *hardware.l1.buffers]
        findings = check_launch(session.recording, record, buffers, writable, findings, halted=halt is not None)
    for finding in findings:
        session.report(finding)
    if halt is not None:
        error = halt.cause or refusal(f"{halt.finding.kind}: {halt.finding.message}", halt.finding.kind)
    elif record.waits:
        error = hang_error(record, findings)
    else:
        return
    facts_of(error).reported = True
    raise error
