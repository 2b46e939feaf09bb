"""Makes each call of one of ttnn's ops an op of the recording."""

import ctypes
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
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
from engine.hosts.installed.clusters import Cluster
from engine.hosts.installed.decode import inner_ops
from engine.hosts.installed.dispatch import Dispatch
from engine.hosts.installed.lifetimes import Lifetimes
from engine.hosts.installed.program_cache import ProgramCache
from engine.hosts.installed.python_kernels import PythonKernels
from engine.hosts.installed.recorder import Recorder, record_unnamed
from engine.hosts.installed.releases.goldens import collective_for, reference_for, scratch_of
from engine.hosts.installed.runner import Runner, Started
from engine.hosts.installed.tensors.allocations import Ledger
from engine.hosts.installed.tensors.objects import Seen, Tensors, is_faithful
from engine.hosts.installed.traces import Traces
from engine.hosts.installed.verdicts import Shards, by_chip, judge_on_each_chip, of_all, on_chip
from engine.hosts.queues import READS_BACK, Queues, queue_of
from engine.judge.block_floats import lost_digits
from engine.judge.cases import OpCall, Operand
from engine.recording.model import UNJUDGED, Op
from engine.recording.snapshots import Snapshot
from engine.runtime import surprises
from engine.runtime.op_lock import op_lock
from engine.runtime.parts import divide
from engine.runtime.running_op import RunningOp, arguments_text, drop_if_not_whole
from engine.runtime.session import Session, current
from engine.torch_bridge import as_numpy


class Host:
    def __init__(self, new_driver: Callable[[], Driver], library: ctypes.CDLL, cluster: Cluster) -> None:
        self._new_driver, self._library, self.cluster = new_driver, library, cluster
        self.use_new_chip()

    def use_new_chip(self) -> None:
        driver = self.driver = self._new_driver()
        self.ledger = Ledger(driver.mapping)
        self.runner = driver.listener = Runner(driver, self.ledger)
        self.python_kernels = PythonKernels(driver, self.ledger)
        self.lifetimes, self.second_chip = Lifetimes(self.ledger), SecondChip(driver, self._library)
        self.traces = Traces(driver, self.runner, self.ledger, self.python_kernels, self.lifetimes)
        self.runner.postpones = lambda started, writes: self.traces.keep(started, writes) or started.is_python
        self._process, self._device_id, self._device = os.getpid(), -1, None
        self._places: dict[int, tuple[int, int]] = {}  # Of the chips of the device that was used last.
        self._answer: Callable[[OpCall], Any] | None = None  # While it is set, it stands in for ttnn's ops.

    def follow_chips(self) -> None:
        """The driver has become another card."""
        self.ledger.start_on(self.driver.mapping)
        self._device_id = -1
        self.second_chip.forget()

    def take(self, ttnn: ModuleType) -> None:
        """ttnn has just been imported."""
        self.ttnn, self._tensors = ttnn, Tensors(ttnn, self.ledger)
        self.dispatch = Dispatch(ttnn, self.wait_for)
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
            if self.runner.waiting and call.name in READS_BACK:
                self.wait_for(
                    [chip for seen in self._tensors.seen_in(call.args[:1]) if seen.place for chip in seen.chips]
                )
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

    def wait_for(self, chips: Collection[int]) -> None:
        """The script waits until these chips have done all that they were given."""
        session = current()
        if self.runner.stop_waiting(chips):
            record_unnamed(session, self.runner, self.ledger)
        session.skew.host_waits_for(chips)

    def close(self, device: Any) -> None:
        """It frees all the buffers on its chips."""
        if os.getpid() != self._process:
            return
        freed = self.cluster.note_closing(device)
        chips = range(self.driver.chip.count) if freed is None else freed
        self.flush(current())
        self.wait_for(chips)
        self.ledger.update([], current().now(), chips)
        self.second_chip.close(self.ttnn)
        if freed is None:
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
        called.places = self._places if device else {}
        uses_inputs = call.name != "deallocate"
        stale = self.lifetimes.stale_among(inputs) if uses_inputs else None
        operands = by_chip(inputs if uses_inputs else (), partial(self._take_input, op))
        queues, queue = self.dispatch.queues, queue_of(call, self.dispatch.queue())
        queues.refuse_captured_read(call, op, queue)
        sources = operands[0] if call.name in READS_BACK and operands else None
        if device is not None and uses_inputs and call.name not in READS_BACK:
            called.reference = "it reads freed memory" if stale else self._reference(call, operation, called)
            operands = self._all_readable(inputs, operands)
        entries = device.num_program_cache_entries() if device else 0
        self.runner.may_wait = len(self.cluster.open_chips) > 1 and self._has_partners(call, called)
        try:
            result, launches = self._run(session, op, call, called, checked=not stale)
            returned = by_chip(called.outputs, partial(self._take_output, op, sources))
        finally:
            divide(op, self._places_of(called))
        self.lifetimes.note_returned(called.outputs)
        if stale:
            session.report(self.lifetimes.use_after_free(op, op.name, *stale))
        elif unset := next((one for one in (sources or {}).values() if one.unset is not False), None):
            session.report(causes.read_unset(session.recording, op.on_chip(unset.chip), unset))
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
            self.traces.add(called, launches, by_chip((*inputs, *called.outputs), self._tensors.allocation_of))
        elif self.runner.waiting and self.runner.waiting.op is op:
            op.verdict, op.reason = UNJUDGED, "it runs on into a later op"
        elif sources is None and call.name != "execute_trace":
            self._judge(session, op, called, operands, returned, bool(launches))
        if queues.note(call, op, queue) and device:
            session.skew.host_waits_for(called.chips)
        return result

    def _take_input(self, op: Op, seen: Seen) -> Snapshot:
        op.inputs.append(snapshot := self._tensors.snapshot(seen, op.index))
        if allocation := self._tensors.allocation_of(seen):
            self.ledger.mark(allocation, snapshot)
            self.runner.inputs.append(allocation)
            self.lifetimes.note_read(op, allocation, snapshot)
        return snapshot

    def _take_output(self, op: Op, sources: Shards[Snapshot] | None, seen: Seen) -> Snapshot:
        """`sources` are what it has been read back from."""
        like = on_chip([sources], next(iter(seen.chips), 0))[0] if sources else None
        op.outputs.append(snapshot := self._tensors.snapshot(seen, op.index, like=like))
        return snapshot

    def _places_of(self, called: Called) -> dict[int, tuple[int, int]]:
        if called.places:
            return {chip: called.places[chip] for chip in called.chips}
        chips = max((seen.chips for seen in (*called.inputs, *called.outputs)), key=len, default=())
        return self._places if chips == tuple(self._places) else {chip: (0, n) for n, chip in enumerate(chips)}

    def _has_partners(self, call: OpCall, called: Called) -> bool:
        """Whether a later op may be what this one's kernels wait for."""
        has_socket = any("Socket" in type(one).__name__ for one in (*call.args, *call.kwargs.values()))
        return has_socket or called.places.keys() < self.cluster.open_chips

    def _run(self, session: Session, op: Op, call: OpCall, called: Called, checked: bool) -> tuple[Any, list[Started]]:
        recorder, raised = Recorder(session, self.ledger, called, checked), ""
        try:
            with self._graph_into(called), refusals.explained(self.ledger):
                try:
                    result = call.run()
                except Exception as error:
                    raised = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
                    raise
                finally:
                    self.runner.finish()
            called.outputs = self._tensors.seen_in(result)
            if self.runner.ask_allocator is None:
                self._use_device(session, self._tensors.device_in((), called.outputs))
                called.places = self._places if self._device else {}
        finally:
            unrecorded, self.runner.unrecorded = self.runner.unrecorded, []
            recorder.record(unrecorded)
            if queue_of(call, self.dispatch.queue()) == self.dispatch.queues.capturing:
                self.traces.refuse_writes(unrecorded)
            for finding in session.recording.errors if raised and recorder.halt and len(called.places) > 1 else ():
                if (finding.op, finding.kind) == (op.index, "deadlock"):
                    finding.what += f" ttnn raised an error ({raised}) before it had started all the chips."
                    finding.advice = "Mend that error first."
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
            # An Operand stands for the shard of whichever chip is judged.
            ttnn: Any = self.ttnn
            self._answer, get_shards = operand_for, ttnn.get_device_tensors
            ttnn.get_device_tensors = (lambda tensor: [tensor]) if len(called.places) > 1 else get_shards
            try:
                with self.runner.aside():
                    return preprocess(call.args, dict(call.kwargs))
            finally:
                self._answer, ttnn.get_device_tensors = None, get_shards

        if len(called.places) > 1 and (across := collective_for(self.ttnn, operation, called.call)) is not None:
            called.scratch = scratch_of(operation, called.call)
            return across
        return reference_for(self.ttnn, operation, called.call, [one.told.dtype for one in called.inputs], preprocessed)

    def _readable(self, seen: Seen, snapshot: Snapshot) -> Snapshot:
        """One that holds the tensor's elements. ttnn reads those of a tensor that we can show only as its banks."""
        if is_faithful(snapshot, seen.told) or not seen.tensor.is_allocated():
            return snapshot
        with self.runner.aside():
            return self._tensors.values_of(seen, snapshot.data_op)

    def _all_readable(self, tensors: list[Seen], snapshots: list[Shards[Snapshot]]) -> list[Shards[Snapshot]]:
        return [
            {chip: self._readable(part, one) for part, (chip, one) in zip(seen.parts, shards.items(), strict=True)}
            for seen, shards in zip(tensors, snapshots, strict=True)
        ]

    def _judge(
        self,
        session: Session,
        op: Op,
        called: Called,
        operands: list[Shards[Snapshot]],
        returned: list[Shards[Snapshot]],
        has_kernels: bool,
    ) -> None:
        _warn_of_surprises(called, op)
        if not has_kernels and called.call.name == "from_torch":
            _warn_of_lost_digits(session, op, called.call)
        elif has_kernels or (any(one.place for one in called.inputs) and any(one.place for one in called.outputs)):
            returned = self._all_readable(called.outputs, returned)

            def as_written(seen: Seen, snapshot: Snapshot) -> Snapshot:
                return self._readable(
                    seen,
                    self._tensors.snapshot(seen, op.index)
                    if snapshot.buffer and not snapshot.buffer.freed
                    else snapshot,
                )

            judge_on_each_chip(session, called, operands, returned, op.launches, as_written)
        is_library = has_kernels and not any(launch.by_user for launch in op.launches)
        if is_library and all(one.unset is False for one in op.inputs):
            # What it leaves unwritten in a tensor of its own is either reported by now, or meant to be so.
            made = filter(None, of_all(by_chip(called.outputs, self._tensors.allocation_of)))
            session.explained += [one for one in made if one.allocated.op == op.index]

    def _use_device(self, session: Session, device: Any) -> None:
        if device is None:
            return
        reports, self._device = self.ttnn._ttnn.reports, device
        if device.id() != self._device_id:
            self._device_id, columns = device.id(), list(device.shape)[-1]
            self._places = {chip: divmod(n, columns) for n, chip in enumerate(device.get_device_ids())}
            self.runner.chips = self._tensors.last_mesh = tuple(self._places)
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
            called.graph = inner_ops.read(graph.end_graph_capture(), len(self._places) > 1)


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
