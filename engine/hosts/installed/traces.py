"""Trace capture and replay. ttnn refuses them under slow dispatch, so they are ours.

As on a chip, a launch is not run while it is captured. A replay runs it with the addresses that it had then.
"""

from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

import numpy as np

from engine.checks.lifetimes import overwritten_by_trace
from engine.errors import refusal, require
from engine.hosts import trace_limits
from engine.hosts.installed.boot.driver import Driver
from engine.hosts.installed.calls import Called
from engine.hosts.installed.dispatch import Dispatch
from engine.hosts.installed.lifetimes import Lifetimes
from engine.hosts.installed.python_kernels import PythonKernels
from engine.hosts.installed.recorder import Recorder
from engine.hosts.installed.runner import HostWrite, Runner, Started
from engine.hosts.installed.tensors import accesses
from engine.hosts.installed.tensors.allocations import Allocation, Ledger
from engine.hosts.installed.tensors.objects import Seen, is_faithful
from engine.hosts.installed.verdicts import Shards, judge_on_each_chip, of_all, on_chip
from engine.recording.model import Op
from engine.recording.snapshots import Snapshot, same_bits
from engine.runtime.parts import divide
from engine.runtime.session import Session, current


@dataclass
class _CapturedOp:
    called: Called
    launches: list[tuple[Started, dict[int, bytes]]]  # Each with what the host wrote below the buffers, by its place.
    tensors: list[Shards[Allocation | None]]  # Of its inputs, and then of its outputs.


@dataclass
class _Trace:
    first_op: int
    end_op: int = 0
    ops: list[_CapturedOp] = field(default_factory=list)

    @property
    def least_bytes(self) -> int:
        return sum(trace_limits.least_bytes(started.program) for op in self.ops for started, _ in op.launches)


class Traces:
    def __init__(
        self, driver: Driver, runner: Runner, ledger: Ledger, python_kernels: PythonKernels, lifetimes: Lifetimes
    ) -> None:
        self._driver, self._runner, self._ledger, self._python_kernels = driver, runner, ledger, python_kernels
        self._lifetimes, self._traces = lifetimes, dict[str, _Trace]()
        self._open: _Trace | None = None
        self._settings: list[dict[int, bytes]] = []  # Of each launch of the op that is being captured.
        self._count = self._region = 0

    @property
    def is_capturing(self) -> bool:
        return self._open is not None

    def keep(self, started: Started, writes: np.ndarray) -> bool:
        if self._open is None:
            return False
        self._settings.append(self._driver.mapping.settings_among(writes))
        return True

    def note_opening(self, opener: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """ttnn rounds the region up for its allocator, but holds traces to the size that was asked for."""
        by_position = args[2 if opener.startswith("open") else 3 :]
        self._region = kwargs.get("trace_region_size", next(iter(by_position), 0))

    def close(self) -> None:
        self._traces, self._open = {}, None

    def refuse_writes(self, unrecorded: list[HostWrite | Started]) -> None:
        has_writes = self._open is not None and any(isinstance(one, HostWrite) for one in unrecorded)
        require(not has_writes, "Writes are not supported during trace capture")

    def add(self, called: Called, launches: list[Started], tensors: list[Shards[Allocation | None]]) -> None:
        """An op has returned while a trace is open."""
        assert self._open is not None
        settings, self._settings = self._settings[len(self._settings) - len(launches) :], []
        for started in launches:
            started.name = f"{called.call.name} at {called.line}"
        if launches:
            called.inputs, called.outputs = ([one.kept() for one in side] for side in (called.inputs, called.outputs))
            self._open.ops.append(_CapturedOp(called, list(zip(launches, settings, strict=True)), tensors))

    def functions(self, ttnn: ModuleType, dispatch: Dispatch) -> dict[str, Any]:
        def begin_trace_capture(mesh_device: Any, *, cq_id: Any = None) -> Any:
            require(self._open is None, "A trace is already being captured")
            dispatch.check_queue(mesh_device, cq_id)
            trace_id, self._count = ttnn.MeshTraceId(self._count), self._count + 1
            self._open = self._traces[repr(trace_id)] = _Trace(current().now().op)
            dispatch.queues.capturing = dispatch.queue(cq_id)
            return trace_id

        def end_trace_capture(mesh_device: Any, trace_id: Any, *, cq_id: Any = None) -> None:
            require(self._trace(trace_id) is self._open, f"{trace_id!r} is not being captured")
            dispatch.check_queue(mesh_device, cq_id)
            self._trace(trace_id).end_op, self._open = current().now().op, None
            dispatch.queues.capturing = None
            trace_limits.require_room((one.least_bytes for one in self._traces.values()), self._region)

        def execute_trace(mesh_device: Any, trace_id: Any, *, cq_id: Any = None, blocking: bool = True) -> None:
            require(self._open is None, "A trace cannot be executed during trace capture")
            dispatch.check_queue(mesh_device, cq_id)
            self._replay(self._trace(trace_id))

        def release_trace(mesh_device: Any, trace_id: Any) -> None:
            if self._traces.pop(repr(trace_id), None) is self._open:
                self._open = dispatch.queues.capturing = None

        def is_trace_capture_active(mesh_device: Any) -> bool:
            return self.is_capturing

        made = (begin_trace_capture, end_trace_capture, execute_trace, release_trace, is_trace_capture_active)
        return {function.__name__: function for function in made}

    def _trace(self, trace_id: Any) -> _Trace:
        if repr(trace_id) not in self._traces:
            raise refusal(f"{trace_id!r} has not been captured, or has been released")
        return self._traces[repr(trace_id)]

    def _replay(self, trace: _Trace) -> None:
        session = current()
        op = session.op
        assert op is not None
        stand_ins = self._stand_ins(session, op, trace)
        divide(op, {chip: place for captured in trace.ops for chip, place in captured.called.places.items()})
        try:
            for captured in trace.ops:
                self._replay_op(session, op, trace, captured, stand_ins)
        finally:
            written = {snapshot.buffer: snapshot for launch in op.launches for snapshot in launch.outputs}
            kept = [one for buffer, one in reversed(written.items()) if buffer and buffer.freed is None]
            for part in op.parts or (op,):
                shown = {one.buffer for one in part.outputs}
                part.outputs += [one for one in kept if one.chip == part.chip and one.buffer not in shown]

    def _stand_ins(self, session: Session, op: Op, trace: _Trace) -> dict[Allocation, Allocation]:
        """For each input of the trace that has been freed, the tensor that has taken its place, if that is alike."""
        found = {}
        for captured in trace.ops:
            inputs = zip(captured.called.inputs, captured.tensors, strict=False)
            for seen, old in ((seen, old) for seen, shards in inputs for old in shards.values()):
                if old is None or old.freed is None or old.allocated.op >= trace.first_op:
                    continue
                new = self._ledger.live.get(old.key)
                if new is not None and new.reported_size == old.reported_size:
                    found[old] = new
                if old not in found or not _is_meant_to_replace(session, trace, old, found[old]):
                    reader = f"The trace's {captured.called.call.name} at {captured.called.line}"
                    session.report(self._lifetimes.use_after_free(op, reader, seen, old.lease))
                    return found
        return found

    def _replay_op(
        self, session: Session, op: Op, trace: _Trace, captured: _CapturedOp, stand_ins: dict[Allocation, Allocation]
    ) -> None:
        called, first_launch = captured.called, len(op.launches)
        tensors = [
            {chip: one and stand_ins.get(one, one) for chip, one in shards.items()} for shards in captured.tensors
        ]
        operands = self._snapshots(called.inputs, tensors)
        recorder = Recorder(session, self._ledger, called)
        for started, settings in captured.launches:
            self._driver.mapping.restore(settings)
            started = replace(started, read=[], written={})
            started.allocations = [stand_ins.get(one, one) for one in started.allocations]
            if started.is_python:
                self._python_kernels.run(started, on_chip(tensors[: len(called.inputs)], 0))
            else:
                self._run(started)
            before = [one.contents for one in started.overwritten]
            recorder.record([started])
            recorder.raise_halt()
            for victim, old in zip(started.overwritten, before, strict=True):
                self._report_overwritten(session, op, started, victim, old)
        returned = self._snapshots(called.outputs, tensors[len(called.inputs) :])
        if operands is None or returned is None:
            called, operands, returned = (
                replace(called, reference="a trace hides its tensors", inputs=[], outputs=[]),
                [],
                [],
            )
        launches = op.launches[first_launch:]
        cases = judge_on_each_chip(session, called, operands, returned, launches, lambda _, written: written)
        written = [one for case in cases for one in case.run.written.values()]
        session.on_replayed(session.recording.ops[called.op], of_all(operands), of_all(returned) or written)

    def _snapshots(
        self, tensors: list[Seen], allocations: list[Shards[Allocation | None]]
    ) -> list[Shards[Snapshot]] | None:
        """None if one of them can be seen only as its banks."""
        found, is_whole = [], True
        for seen, shards in zip(tensors, allocations, strict=False):
            found.append({chip: self._ledger.describe(one, seen.told) for chip, one in shards.items() if one})
            is_whole &= len(found[-1]) == len(shards) and all(is_faithful(one, seen.told) for one in found[-1].values())
        return found if is_whole else None

    def _run(self, started: Started) -> None:
        """A tensor that has been allocated since the capture may lie where the trace had another."""
        for allocation in started.allocations:
            if allocation.contents and allocation.freed is None and allocation.contents.data_op != current().now().op:
                self._ledger.mark(allocation, allocation.contents)
        self._runner.run(started)
        writes, chip, own = started.events.writes, self._driver.chip, set(started.written)
        newer = [allocation for allocation in self._ledger.live.values() if allocation not in started.allocations]
        self._runner.keep_written(started, newer, accesses.of(writes["target"], writes["size"], chip, chip.l1_base))
        started.allocations += newer
        started.overwritten = [allocation for allocation in started.written if allocation not in own]

    def _report_overwritten(
        self, session: Session, op: Op, started: Started, victim: Allocation, before: Snapshot | None
    ) -> None:
        """It is a warning until something reads it. The results of one trace often lie among another's temporaries."""
        if before is None or before.unset is True or same_bits(before.raw, victim.contents.raw):
            return
        own = (one for one in started.written if one not in started.overwritten and one.key[:2] == victim.key[:2])
        temporary = next((one for one in own if one.address < victim.end and victim.address < one.end), None)
        if temporary is None or any(one.first_op <= victim.allocated.op < one.end_op for one in self._traces.values()):
            return
        is_new = victim.damage is None or victim.damage[0] is not before.pages
        finding = (
            victim.damage[1]
            if victim.damage and not is_new
            else overwritten_by_trace(op, victim.contents.buffer, temporary.contents.buffer)
        )
        victim.damage = victim.contents.pages, session.report(finding) or finding


def _is_meant_to_replace(session: Session, trace: _Trace, old: Allocation, new: Allocation) -> bool:
    """A model may free its input during the capture, and then allocate a like tensor, which gets the same address."""
    assert old.freed is not None
    if not (old.contents and new.contents and old.contents.spec == new.contents.spec):
        return False
    ops = session.recording.ops
    has_no_values = 0 <= new.allocated.op < len(ops) and not ops[new.allocated.op].launches
    is_made_alike = (old.allocated.line, old.allocated.callers) == (new.allocated.line, new.allocated.callers)
    return old.freed.op < trace.end_op or has_no_values or is_made_alike
