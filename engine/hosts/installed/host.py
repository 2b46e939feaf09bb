"""Makes each call of one of ttnn's ops an op of the recording."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from engine.errors import refusal
from engine.explain import verdicts
from engine.hosts.installed import refusals
from engine.hosts.installed.boot.driver import Driver
from engine.hosts.installed.decode import inner_ops
from engine.hosts.installed.judging import Call, Judge
from engine.hosts.installed.python_kernels import PythonKernels
from engine.hosts.installed.recorder import Recorder, record_unnamed
from engine.hosts.installed.runner import Runner, Started
from engine.hosts.installed.tensors.allocations import Ledger
from engine.hosts.installed.tensors.objects import Tensors
from engine.hosts.installed.traces import Traces
from engine.runtime.op_lock import op_lock
from engine.runtime.running_op import RunningOp, arguments_text, drop_if_not_whole
from engine.runtime.session import Session, current

_READS_BACK = ("to_torch", "from_device", "cpu", "to_numpy", "to_list", "item", "to_torch_with_padded_shape")


class Host:
    def __init__(self, driver: Driver) -> None:
        self.use_chip(driver)

    def use_chip(self, driver: Driver) -> None:
        self.driver = driver
        self.ledger = Ledger(driver.mapping)
        self.runner = driver.listener = Runner(driver, self.ledger)
        self.python_kernels = PythonKernels(driver, self.ledger)
        self.traces = Traces(driver, self.runner, self.ledger, self.python_kernels)
        self.runner.postpones = lambda started, writes: self.traces.keep(started, writes) or started.is_python
        self._process, self._device_id = os.getpid(), -1

    def take(self, ttnn: ModuleType) -> None:
        """ttnn has just been imported."""
        self.ttnn, self._tensors = ttnn, Tensors(ttnn, self.ledger)
        self._judge = Judge(ttnn, self._tensors, self.runner)

    def call(self, call: Call) -> Any:
        """Ops that an op calls are part of it: only the outermost is recorded."""
        if os.getpid() != self._process:
            values = (*call.args, *call.kwargs.values())
            if self._tensors.device_in(values, self._tensors.seen_in(values)) is not None:
                self.refuse_if_forked()
            return call.run()
        with op_lock:
            session = current()
            if self.runner.is_aside:
                return self._judge.answer(call)
            if session.op is not None:
                return call.run()
            self.flush(session)
            with RunningOp(session, call.name, arguments_text(call.args, call.kwargs, self._tensors.text)) as op:
                recorder = Recorder(session, op, self.ledger)
                try:
                    return self._record(recorder, call)
                finally:
                    self.runner.ask_allocator, self.runner.unrecorded, self.runner.inputs = None, [], []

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

    def salvage(self, session: Session, cause: str) -> None:
        """ttnn has crashed, and the running op will never return."""
        if (op := session.op) is not None:
            unrecorded, self.runner.unrecorded = self.runner.unrecorded, []
            recorder = Recorder(session, op, self.ledger)
            recorder.record(unrecorded)
            drop_if_not_whole(session, op)
            op.error, session.op = cause, None

    def _record(self, recorder: Recorder, call: Call) -> Any:
        session, op, values = recorder.session, recorder.op, (*call.args, *call.kwargs.values())
        recorder.inputs = self._tensors.seen_in(values)
        self._use_device(session, self._tensors.device_in(values, recorder.inputs))
        for seen in recorder.inputs if call.name != "deallocate" else ():
            op.inputs.append(snapshot := self._tensors.snapshot(seen, op.index))
            if allocation := self._tensors.allocation_of(seen):
                self.ledger.mark(allocation, snapshot)
                self.runner.inputs.append(allocation)
        try:
            with self._graph_into(recorder), refusals.explained(self.ledger):
                try:
                    result = call.run()
                finally:
                    self.runner.finish()
            recorder.outputs = self._tensors.seen_in(result)
            if self.runner.ask_allocator is None:
                self._use_device(session, self._tensors.device_in((), recorder.outputs))
        finally:
            unrecorded = self.runner.unrecorded
            if unrecorded:
                self.runner.unrecorded = []
                recorder.record(unrecorded)
            self.traces.name(unrecorded, op)
            recorder.raise_halt()
        launches = [one for one in unrecorded if isinstance(one, Started)]
        for started in launches if not self.traces.is_capturing else ():
            if started.is_python:
                self.python_kernels.run(started, [self._tensors.allocation_of(seen) for seen in recorder.inputs])
                recorder.record([started])
                recorder.raise_halt()
        if not recorder.graph.is_settled or len(launches) != len(recorder.graph.launched):
            self.runner.update_ledger()
        source = op.inputs[0] if call.name in _READS_BACK and op.inputs else None
        op.outputs += [self._tensors.snapshot(seen, op.index, like=source) for seen in recorder.outputs]
        if source is not None and source.unset is not False:
            session.report(verdicts.read_unset(session.recording, op, source))
        if not self.traces.is_capturing:
            self._judge.judge(session, call, recorder, launches)
        return result

    def _use_device(self, session: Session, device: Any) -> None:
        if device is None:
            return
        reports = self.ttnn._ttnn.reports
        if device.id() != self._device_id:
            self._device_id = device.id()
            dram_room = self.ttnn.get_memory_view(device, self.ttnn.BufferType.DRAM).total_bytes_per_bank
            l1_base = reports.get_device_info(device).address_at_first_l1_cb_buffer
            # A trace region is taken from the top of DRAM, so the room may overstate where buffers start.
            self.driver.adopt(l1_base, min(self.driver.chip.dram_size - dram_room, self.driver.chip.dram_base))
        session.recording.chip = self.driver.chip
        self.runner.ask_allocator = lambda: reports.get_buffers([device])
        self.runner.update_ledger()

    @contextmanager
    def _graph_into(self, recorder: Recorder) -> Iterator[None]:
        graph = self.ttnn._ttnn.graph
        # ttnn's slow mode, and a script that asks, capture the graph themselves.
        if self.runner.ask_allocator is None or graph.is_graph_capture_active() or self.ttnn.CONFIG.enable_logging:
            yield
            return
        graph.begin_graph_capture(graph.RunMode.NORMAL)
        try:
            yield
        finally:
            recorder.graph = inner_ops.read(graph.end_graph_capture())
