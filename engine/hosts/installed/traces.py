"""Trace capture and replay. ttnn refuses them under slow dispatch, so they are ours.

As on a chip, a launch is not run while it is captured. A replay runs it with the addresses that it had then.
"""

from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from engine.errors import refusal, require
from engine.hardware.addresses import is_dram
from engine.hosts.installed.boot.driver import Driver
from engine.hosts.installed.python_kernels import PythonKernels
from engine.hosts.installed.recorder import Recorder
from engine.hosts.installed.runner import HostWrite, Runner, Started
from engine.hosts.installed.tensors import accesses
from engine.hosts.installed.tensors.allocations import Allocation, Ledger
from engine.recording.model import Op
from engine.runtime.session import current


@dataclass
class _Captured:
    started: Started
    settings: dict[int, bytes]  # What the host wrote below the buffers, by its place in the mapping.
    tensors: list[Allocation | None]


class Traces:
    def __init__(self, driver: Driver, runner: Runner, ledger: Ledger, python_kernels: PythonKernels) -> None:
        self._driver, self._runner, self._ledger, self._python_kernels = driver, runner, ledger, python_kernels
        self._traces: dict[str, list[_Captured]] = {}
        self._open: list[_Captured] | None = None
        self._count = 0

    @property
    def is_capturing(self) -> bool:
        return self._open is not None

    def keep(self, started: Started, writes: np.ndarray) -> bool:
        if self._open is None:
            return False
        mapping = self._driver.mapping
        settings = writes[~is_dram(writes["node"]) & (writes["address"] < mapping.chip.l1_base)]
        starts = ((mapping.offsets[node] + address, size) for address, size, node in settings.tolist())
        self._open.append(_Captured(started, {at: mapping.raw[at : at + size] for at, size in starts}, []))
        return True

    def name(self, unrecorded: list[HostWrite | Started], op: Op) -> None:
        """An op has returned. While a trace is open, its launches take its name and its tensors with them."""
        if self._open is None:
            return
        require(
            not any(isinstance(one, HostWrite) for one in unrecorded), "Writes are not supported during trace capture"
        )
        by_buffer = {one.contents.buffer: one for one in self._ledger.live.values() if one.contents}
        for captured in self._open[len(self._open) - len(unrecorded) :]:
            captured.started.name = f"{op.name} at {op.line}"
            captured.tensors = [by_buffer.get(snapshot.buffer) for snapshot in op.inputs]

    def functions(self, ttnn: ModuleType) -> dict[str, Any]:
        def begin_trace_capture(mesh_device: Any, *, cq_id: Any = None) -> Any:
            require(self._open is None, "A trace is already being captured")
            trace_id, self._count = ttnn.MeshTraceId(self._count), self._count + 1
            self._open = self._traces[repr(trace_id)] = []
            return trace_id

        def end_trace_capture(mesh_device: Any, trace_id: Any, *, cq_id: Any = None) -> None:
            require(self._trace(trace_id) is self._open, f"{trace_id!r} is not being captured")
            self._open = None

        def execute_trace(mesh_device: Any, trace_id: Any, *, cq_id: Any = None, blocking: bool = True) -> None:
            require(self._open is None, "A trace cannot be executed during trace capture")
            self._replay(self._trace(trace_id))

        def release_trace(mesh_device: Any, trace_id: Any) -> None:
            if self._traces.pop(repr(trace_id), None) is self._open:
                self._open = None

        def is_trace_capture_active(mesh_device: Any) -> bool:
            return self.is_capturing

        made = (begin_trace_capture, end_trace_capture, execute_trace, release_trace, is_trace_capture_active)
        return {function.__name__: function for function in made}

    def _trace(self, trace_id: Any) -> list[_Captured]:
        if repr(trace_id) not in self._traces:
            raise refusal(f"{trace_id!r} has not been captured, or has been released")
        return self._traces[repr(trace_id)]

    def _replay(self, trace: list[_Captured]) -> None:
        session, mapping = current(), self._driver.mapping.raw
        assert session.op is not None
        recorder = Recorder(session, session.op, self._ledger)
        for captured in trace:
            for start, raw in captured.settings.items():
                mapping[start : start + len(raw)] = raw
            started = replace(captured.started, read=[], written={})
            if started.is_python:
                self._python_kernels.run(started, captured.tensors)
            else:
                self._run(started)
            recorder.record([started])
            if recorder.halt is not None:
                break
        written = {snapshot.buffer: snapshot for launch in session.op.launches for snapshot in launch.outputs}
        session.op.outputs = [one for buffer, one in reversed(written.items()) if buffer and buffer.freed is None]
        recorder.raise_halt()

    def _run(self, started: Started) -> None:
        """A tensor that has been allocated since the capture may lie where the trace had another."""
        then, now = started.allocations, list(self._ledger.live.values())
        started.allocations = [self._ledger.live.get(one.place, one) for one in then]
        for allocation in started.allocations:
            if allocation.contents and allocation.freed is None and allocation.contents.data_op != current().now().op:
                self._ledger.mark(allocation, allocation.contents)
        self._runner.run(started)
        writes, chip = started.events.writes, self._driver.chip
        newer = [allocation for allocation in now if allocation not in started.allocations]
        self._runner.keep_written(started, newer, accesses.of(writes["target"], writes["size"], chip, chip.l1_base))
        started.allocations += newer
