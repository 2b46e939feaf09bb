"""Makes each call of one of ttnn's ops an op of the recording."""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import gt
from types import ModuleType
from typing import Any

import numpy as np

from engine.errors import refusal
from engine.explain import causes
from engine.hardware import codec
from engine.hardware.formats import FLOAT32
from engine.hosts import trace_limits
from engine.hosts.installed import refusals
from engine.hosts.installed.bench import Bench, SecondChip
from engine.hosts.installed.boot.driver import Driver
from engine.hosts.installed.calls import Called
from engine.hosts.installed.decode import inner_ops
from engine.hosts.installed.dispatch import Dispatch
from engine.hosts.installed.lifetimes import Lifetimes
from engine.hosts.installed.program_cache import ProgramCache
from engine.hosts.installed.python_kernels import PythonKernels
from engine.hosts.installed.recorder import Recorder, record_unnamed
from engine.hosts.installed.releases.goldens import reference_for
from engine.hosts.installed.runner import Runner, Started
from engine.hosts.installed.tensors.allocations import Ledger
from engine.hosts.installed.tensors.objects import Seen, Tensors, is_faithful
from engine.hosts.installed.traces import Traces
from engine.hosts.queues import READS_BACK, Queues, queue_of
from engine.judge.block_floats import lost_digits
from engine.judge.cases import OpCall, Operand
from engine.judge.judging import judge
from engine.recording.model import Op
from engine.recording.snapshots import Snapshot
from engine.runtime import surprises
from engine.runtime.op_lock import op_lock
from engine.runtime.running_op import RunningOp, arguments_text, drop_if_not_whole
from engine.runtime.session import Session, current
from engine.torch_bridge import as_numpy


class Host:
    def __init__(self, new_driver: Callable[[], Driver], library: ctypes.CDLL) -> None:
        self._new_driver, self._library = new_driver, library
        self.use_new_chip()

    def use_new_chip(self) -> None:
        driver = self.driver = self._new_driver()
        self.ledger = Ledger(driver.mapping)
        self.runner = driver.listener = Runner(driver, self.ledger)
        self.python_kernels = PythonKernels(driver, self.ledger)
        self.lifetimes, self.second_chip = Lifetimes(self.ledger), SecondChip(driver, self._new_driver, self._library)
        self.traces = Traces(driver, self.runner, self.ledger, self.python_kernels, self.lifetimes)
        self.runner.postpones = lambda started, writes: self.traces.keep(started, writes) or started.is_python
        self._process, self._device_id, self._device = os.getpid(), -1, None
        self._answer: Callable[[OpCall], Any] | None = None  # While it is set, it stands in for ttnn's ops.

    def take(self, ttnn: ModuleType) -> None:
        """ttnn has just been imported."""
        self.ttnn, self._tensors = ttnn, Tensors(ttnn, self.ledger)
        self.dispatch = Dispatch(ttnn)
        self._program_cache = ProgramCache(self._tensors.text)

    def call(self, call: OpCall, operation: Any = None) -> Any:
        """Ops that an op calls are part of it: only the outermost is recorded. `operation` is ttnn's object for it."""
        if os.getpid() != self._process:
            values = (*call.args, *call.kwargs.values())
            if self._tensors.device_in(values, self._tensors.seen_in(values)) is not None:
                self.refuse_if_forked()
            return call.run()
        with op_lock:
            session = current()
            if self._answer is not None:
                return self._answer(call)
            if session.op is not None:
                return call.run()
            self.flush(session)
            text = arguments_text(call.args, call.kwargs, self._tensors.text)
            with RunningOp(session, call.name, text, call=(call.args, call.kwargs)) as op:
                try:
                    return self._record(session, op, call, operation)
                finally:
                    self.runner.ask_allocator, self.runner.unrecorded, self.runner.inputs = None, [], []
                    self._device = None

    def refuse_if_forked(self) -> None:
        if os.getpid() != self._process:
            advice = "Start the process by spawn, or before the device is opened."
            raise refusal("A forked process cannot use the chip that its parent has opened.", advice=advice)

    def flush(self, session: Session) -> None:
        """Record what the host has done outside any op that we know."""
        self.ledger.enter(session)
        self.driver.finish()
        record_unnamed(session, self.runner, self.ledger)

    def close(self) -> None:
        """The device is closing, which frees all its buffers."""
        if os.getpid() == self._process:
            self.flush(current())
            self.ledger.update([], current().now())
            self.second_chip.close(self.ttnn)
            self.traces.close()
            self.dispatch.queues = Queues()
            self._program_cache = ProgramCache(self._tensors.text)

    def salvage(self, session: Session, cause: str) -> None:
        """ttnn has crashed, and the running op will never return."""
        if (op := session.op) is not None:
            unrecorded, self.runner.unrecorded = self.runner.unrecorded, []
            Recorder(session, self.ledger).record(unrecorded)
            drop_if_not_whole(session, op)
            op.error, session.op = cause, None

    def _record(self, session: Session, op: Op, call: OpCall, operation: Any) -> Any:
        abstract, inputs = self._tensors.abstracted(call)
        self._use_device(session, self._tensors.device_in((*call.args, *call.kwargs.values()), inputs))
        called, device = Called(abstract, op.index, op.line, inputs), self._device
        uses_inputs = call.name != "deallocate"
        stale = self.lifetimes.stale_among(inputs) if uses_inputs else None
        for seen in inputs if uses_inputs else ():
            op.inputs.append(snapshot := self._tensors.snapshot(seen, op.index))
            if allocation := self._tensors.allocation_of(seen):
                self.ledger.mark(allocation, snapshot)
                self.runner.inputs.append(allocation)
                self.lifetimes.note_read(op, allocation, snapshot)
        operands, queues, queue = list(op.inputs), self.dispatch.queues, queue_of(call, self.dispatch.queue())
        queues.refuse_captured_read(call, op, queue)
        if device is not None and uses_inputs and call.name not in READS_BACK:
            called.reference = "it reads freed memory" if stale else self._reference(call, operation, called)
            operands = list(map(self._readable, inputs, operands))
        entries = device.num_program_cache_entries() if device else 0
        result, launches = self._run(session, op, call, called, checked=not stale)
        source = op.inputs[0] if call.name in READS_BACK and op.inputs else None
        op.outputs += [self._tensors.snapshot(seen, op.index, like=source) for seen in called.outputs]
        self.lifetimes.note_returned(called.outputs)
        if stale:
            session.report(self.lifetimes.use_after_free(op, op.name, *stale))
        elif source is not None and source.unset is not False:
            session.report(causes.read_unset(session.recording, op, source))
        if launches and device:
            programs, new_entries = [one.program for one in launches], device.num_program_cache_entries() - entries
            if self.traces.is_capturing and (new_entries or not entries):
                raise trace_limits.cold(call.name)
            told = [seen.told for seen in inputs]
            called.cache_hit = self._program_cache.note(op, abstract, told, programs, new_entries)
        called.bench = Bench(
            self.ttnn, self.second_chip, self._tensors, operation, device, [one.kept() for one in inputs]
        )
        if self.traces.is_capturing and (queue == queues.capturing or launches):
            self.traces.add(called, launches, [self._tensors.allocation_of(one) for one in (*inputs, *called.outputs)])
        elif source is None and call.name != "execute_trace":
            self._judge(session, op, called, operands, bool(launches))
        queues.note(call, op, queue)
        return result

    def _run(self, session: Session, op: Op, call: OpCall, called: Called, checked: bool) -> tuple[Any, list[Started]]:
        recorder = Recorder(session, self.ledger, called, checked)
        try:
            with self._graph_into(called), refusals.explained(self.ledger):
                try:
                    result = call.run()
                finally:
                    self.runner.finish()
            called.outputs = self._tensors.seen_in(result)
            if self.runner.ask_allocator is None:
                self._use_device(session, self._tensors.device_in((), called.outputs))
        finally:
            unrecorded, self.runner.unrecorded = self.runner.unrecorded, []
            recorder.record(unrecorded)
            if queue_of(call, self.dispatch.queue()) == self.dispatch.queues.capturing:
                self.traces.refuse_writes(unrecorded)
            recorder.raise_halt()
        launches = [one for one in unrecorded if isinstance(one, Started)]
        for started in launches if not self.traces.is_capturing else ():
            if started.is_python:
                self.python_kernels.run(started, [self._tensors.allocation_of(seen) for seen in called.inputs])
                recorder.record([started])
                recorder.raise_halt()
        if not called.graph.is_settled or len(launches) != len(called.graph.launched):
            self.runner.update_ledger()
        return result, launches

    def _reference(self, call: OpCall, operation: Any, called: Called) -> Any:
        """ttnn's preparation for a golden function looks at the tensors, so it runs before the op changes them."""

        def operand_for(inner: OpCall) -> Any:
            seen = self._tensors.seen_in(inner.args[:1]) if inner.name == "to_torch" else []
            keys = [(one.place, one.told) for one in called.inputs]
            if seen and seen[0].place and keys.count(key := (seen[0].place, seen[0].told)):
                return Operand(keys.index(key))
            return inner.run()

        def preprocessed(preprocess: Any) -> Any:
            self._answer = operand_for
            try:
                with self.runner.aside():
                    return preprocess(call.args, dict(call.kwargs))
            finally:
                self._answer = None

        return reference_for(self.ttnn, operation, called.call, [one.told.dtype for one in called.inputs], preprocessed)

    def _readable(self, seen: Seen, snapshot: Snapshot) -> Snapshot:
        """One that holds the tensor's elements. ttnn reads those of a tensor that we can show only as its banks."""
        if is_faithful(snapshot, seen.told) or not seen.tensor.is_allocated():
            return snapshot
        with self.runner.aside():
            return self._tensors.values_of(seen, snapshot.data_op)

    def _judge(self, session: Session, op: Op, called: Called, operands: list[Snapshot], has_kernels: bool) -> None:
        _warn_of_surprises(called, op)
        if not has_kernels and called.call.name == "from_torch":
            _warn_of_lost_digits(session, op, called.call)
        elif has_kernels or (any(one.place for one in called.inputs) and any(one.place for one in called.outputs)):
            returned = list(map(self._readable, called.outputs, op.outputs))

            def as_written(seen: Seen, snapshot: Snapshot) -> Snapshot:
                return self._readable(
                    seen,
                    self._tensors.snapshot(seen, op.index)
                    if snapshot.buffer and not snapshot.buffer.freed
                    else snapshot,
                )

            judge(session, called.case(session, operands, returned, op.launches, as_written))
        is_library = has_kernels and not any(launch.by_user for launch in op.launches)
        if is_library and all(one.unset is False for one in op.inputs):
            # What it leaves unwritten in a tensor of its own is either reported by now, or meant to be so.
            made = filter(None, map(self._tensors.allocation_of, called.outputs))
            session.explained += [one for one in made if one.allocated.op == op.index]

    def _use_device(self, session: Session, device: Any) -> None:
        if device is None:
            return
        reports, self._device = self.ttnn._ttnn.reports, device
        if device.id() != self._device_id:
            self._device_id = device.id()
            dram_room = self.ttnn.get_memory_view(device, self.ttnn.BufferType.DRAM).total_bytes_per_bank
            l1_base = reports.get_device_info(device).address_at_first_l1_cb_buffer
            # A trace region is taken from the top of DRAM, so the room may overstate where buffers start.
            self.driver.adopt(l1_base, min(self.driver.chip.dram_size - dram_room, self.driver.chip.dram_base))
        session.use_chip(self.driver.chip)
        self.runner.ask_allocator = lambda: reports.get_buffers([device])
        self.runner.update_ledger()

    @contextmanager
    def _graph_into(self, called: Called) -> Iterator[None]:
        graph = self.ttnn._ttnn.graph
        # ttnn's slow mode, and a script that asks, capture the graph themselves.
        if self.runner.ask_allocator is None or graph.is_graph_capture_active() or self.ttnn.CONFIG.enable_logging:
            yield
            return
        graph.begin_graph_capture(graph.RunMode.NORMAL)
        try:
            yield
        finally:
            called.graph = inner_ops.read(graph.end_graph_capture())


def _warn_of_surprises(called: Called, op: Op) -> None:
    if len(op.outputs) != 1 or not op.inputs:
        return
    call, first, result = called.call, op.inputs[0].spec, op.outputs[0].spec
    is_binary = len(op.inputs) == 2 and any(launch.name.startswith("Binary") for launch in op.launches)
    if is_binary and call.kwargs.get("dtype") is None and result.dtype is first.dtype and not op.name.endswith("_"):
        surprises.warn_if_narrowed(op.name, first.dtype, op.inputs[1].spec.dtype, result.dtype)
    elif op.name == "slice" and len(result.shape) == len(first.shape) and any(map(gt, result.shape, first.shape)):
        surprises.warn_of_stops(result.shape, op.inputs[0])
        called.reference = "it asks for padding"


def _warn_of_lost_digits(session: Session, op: Op, call: OpCall) -> None:
    given: Any = next(iter((*call.args, call.kwargs.get("tensor"))))
    for output in op.outputs:
        if output.spec.dtype.is_block and hasattr(given, "numel") and given.numel() == output.spec.volume:
            wanted = output.spec.paged(codec.host_values(np.ascontiguousarray(as_numpy(given)), FLOAT32))
            session.report(lost_digits(session.recording, op, output, wanted, are_given=True))
