"""Trace capture. As on the chip, nothing runs while a trace is captured."""

from engine.errors import require
from engine.hosts import trace_limits
from engine.hosts.builtin.capture import Capture
from engine.hosts.builtin.device import Device
from engine.hosts.builtin.operation import operation
from engine.hosts.builtin.ops import mover
from engine.hosts.builtin.tensor import Tensor
from engine.runtime.session import current


def _store(result: Tensor, captured: Tensor) -> Tensor:
    return mover.copy(result, captured)


_store_result = operation(_store, "trace_output")


class MeshTraceId(int):
    pass


def begin_trace_capture(mesh_device: Device, *, cq_id: int | None = None) -> MeshTraceId:
    require(mesh_device.capture is None, "A trace is already being captured. End it with ttnn.end_trace_capture.")
    mesh_device.queues.check(cq_id or 0)
    mesh_device.capture = Capture(mesh_device, current().now().op)
    mesh_device.queues.capturing = cq_id or 0
    mesh_device.traces.append(mesh_device.capture)
    return MeshTraceId(len(mesh_device.traces) - 1)


def _trace(device: Device, trace_id: int) -> Capture:
    known = 0 <= trace_id < len(device.traces) and device.traces[trace_id]
    require(known, f"Trace {trace_id} does not exist on this device, or has been released")
    return device.traces[trace_id]


def end_trace_capture(mesh_device: Device, trace_id: int, *, cq_id: int | None = None) -> None:
    require(mesh_device.capture is _trace(mesh_device, trace_id), f"Trace {trace_id} is not being captured")
    mesh_device.queues.check(cq_id or 0)
    mesh_device.capture.end_op, mesh_device.capture = current().now().op, None
    mesh_device.queues.capturing = None
    trace_limits.require_room((one.least_bytes for one in mesh_device.traces if one), mesh_device.trace_region_size)


def execute_trace(mesh_device: Device, trace_id: int, *, cq_id: int | None = None, blocking: bool = True) -> None:
    require(mesh_device.capture is None, "A trace cannot run while one is being captured")
    mesh_device.queues.check(cq_id or 0)
    mesh_device.default_queue = cq_id or 0
    try:
        _trace(mesh_device, trace_id).replay(_store_result)
    finally:
        mesh_device.default_queue = 0
    if blocking:
        mesh_device.queues.synchronize(cq_id or 0)


def release_trace(mesh_device: Device, trace_id: int) -> None:
    _trace(mesh_device, trace_id)
    mesh_device.traces[trace_id] = None
