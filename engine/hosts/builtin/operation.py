"""What makes a function an op: it is recorded, its tensors are checked, and its results are judged."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from engine.hardware.formats import DataType
from engine.hosts.builtin.arguments import Parameters
from engine.hosts.builtin.device import Device
from engine.hosts.builtin.tensor import Tensor, allocate, on_host
from engine.hosts.queues import Queues, queue_of
from engine.judge.arithmetic import Arithmetic
from engine.judge.cases import Case, OpCall, Operand, Run
from engine.judge.judging import judge
from engine.judge.reference import Reference
from engine.nesting import each
from engine.placement.allocator import Line
from engine.placement.config import MemoryConfig
from engine.recording.snapshots import Snapshot
from engine.runtime.op_lock import op_lock
from engine.runtime.running_op import RunningOp, arguments_text
from engine.runtime.session import Session, current
from engine.torch_bridge import load_torch

Function = TypeVar("Function", bound=Callable[..., Any])


class _Expectation(NamedTuple):
    function: Callable[..., Any] | None
    operands: list[Snapshot]
    dtype: DataType | None


def operation(function: Function, name: str | None = None) -> Function:
    """Ops that an op calls are part of it: only the outermost is recorded."""
    label = name or function.__name__.rstrip("_")
    parameters = Parameters(function, label)

    @functools.wraps(function)
    def recorded(*args: Any, **kwargs: Any) -> Any:
        with op_lock:
            session = current()
            if session.op is not None:
                return _nested(session, OpCall(label, function, args, kwargs))
            with RunningOp(session, label, arguments_text(args, kwargs, _own_text), call=(args, kwargs)) as op:
                given = OpCall(label, function, args, dict(kwargs))
                parameters.check(args, kwargs)
                for tensor in each((args, kwargs), Tensor) if label != "deallocate" else ():
                    tensor.require_allocated()
                    op.inputs.append(tensor.snapshot)
                queues = session.device.queues if session.device else Queues()
                queue = queue_of(given, session.device.default_queue if session.device else 0)
                if each((args, kwargs), Device) or any(one.buffer for one in op.inputs):
                    queues.check(queue)
                queues.refuse_captured_read(given, op, queue)
                result, case = _run(OpCall(label, function, args, kwargs), op.line)
                op.outputs = list(case.run.returned)
                # A transfer on another queue is no part of the trace.
                if queues.capturing is not None and (queue == queues.capturing or not op.launches):
                    session.device.capture.add(recorded, args, kwargs, result)
                else:
                    judge(session, case)
                    queues.note(given, op, queue)
                return result

    recorded.__name__ = recorded.__qualname__ = label
    return recorded  # type: ignore[return-value]


def expect(reference: Callable[..., Any] | None, *tensors: Tensor, dtype: DataType | None = None) -> None:
    """Say what the running op should give: a function of torch and these tensors, or else the first's values."""
    session = current()
    if session.depth == 0 and session.expectation is None:
        session.expectation = _Expectation(reference, [tensor.snapshot for tensor in tensors], dtype)


def _nested(session: Session, call: OpCall) -> Any:
    session.depth += 1
    try:
        return call.run()
    finally:
        session.depth -= 1


def _run(call: OpCall, line: Line) -> tuple[Any, Case]:
    """Runs a call within the running op. Gives its result, and all that the judge needs."""
    session, tensors = current(), list[Tensor]()
    assert session.op is not None
    abstract = call.replacing(Tensor, lambda tensor: tensors.append(tensor) or Operand(len(tensors) - 1))  # type: ignore[func-returns-value]
    operands, first_launch = [tensor.snapshot for tensor in tensors], len(session.op.launches)
    session.expectation, session.launched = None, []
    result = call.run()
    reference: Reference | str = "it has no reference"
    if expected := session.expectation:
        numbers = tuple(Operand(len(operands) + n) for n in range(len(expected.operands)))
        function = expected.function or (lambda torch, values: values)
        reference = Reference(
            lambda *given: function(load_torch(), *given),
            numbers,
            dtypes=(expected.dtype,) if expected.dtype else (),
            keeps_values=expected.function is None,
        )
        operands += expected.operands
    written = {n: one.snapshot for n, one in enumerate(tensors) if one.snapshot.pages is not operands[n].pages}
    run = Run(operands, [tensor.snapshot for tensor in each(result, Tensor)], Arithmetic.of(session.launched), written)
    launches = [launch for launch in session.op.launches[first_launch:] if launch.deferred]
    return result, Case(abstract, line, reference, run, launches, _Bench())


class _Bench:
    """Each run has a session and a device of its own."""

    @property
    def ttnn(self) -> Any:
        return sys.modules["engine.ttnn"]

    def takes(self, call: OpCall, keyword: str) -> bool:
        return keyword in inspect.signature(call.function).parameters

    def run(self, call: OpCall, operands: Sequence[Snapshot]) -> Run | None:
        with Session(current().chip).active() as session, suppress(RuntimeError, TypeError, ValueError):
            device = session.device = Device(session)

            def copy_of(operand: Operand) -> Tensor:
                snapshot = operands[operand.number]
                if snapshot.buffer is None:
                    return on_host(snapshot.spec, snapshot.pages)
                tensor = allocate(snapshot.spec, device)
                tensor.storage.contents = device.write(tensor.buffer, replace(snapshot, data_op=0, padding_op=0))
                return tensor

            with RunningOp(session, call.name, "") as op:
                return _run(call.replacing(Operand, copy_of).replacing(Device, lambda _: device), op.line)[1].run
        return None


def _own_text(value: Any) -> str | None:
    if isinstance(value, Tensor):
        return f"{list(value.spec.shape)} {value.dtype.label}"
    if isinstance(value, DataType):
        return value.label
    return value.describe() if isinstance(value, MemoryConfig) else None
