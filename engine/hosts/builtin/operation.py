"""What makes a function an op: it is recorded, its tensors are checked, and its output is compared with torch."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from engine.explain import verdicts
from engine.explain.golden import Expectation, compare
from engine.hardware.formats import DataType
from engine.hosts.builtin.arguments import Parameters
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import MemoryConfig
from engine.recording.model import Op
from engine.runtime.op_lock import op_lock
from engine.runtime.running_op import RunningOp, arguments_text
from engine.runtime.session import Session, current

Function = TypeVar("Function", bound=Callable[..., Any])


def operation(function: Function, name: str | None = None) -> Function:
    """Ops that an op calls are part of it: only the outermost is recorded."""
    label = name or function.__name__.rstrip("_")
    parameters = Parameters(function, label)

    def run(session: Session, op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        parameters.check(args, kwargs)
        for tensor in _tensors((*args, *kwargs.values())) if label != "deallocate" else ():
            tensor.require_allocated()
            op.inputs.append(tensor.snapshot)
        result = function(*args, **kwargs)
        op.outputs = [tensor.snapshot for tensor in _tensors([result])]
        if capture := getattr(session.device, "capture", None):
            capture.add(recorded, args, kwargs, result)
        else:
            _judge(session, op)
        return result

    @functools.wraps(function)
    def recorded(*args: Any, **kwargs: Any) -> Any:
        with op_lock:
            session = current()
            session.depth += 1
            try:
                if session.op is not None:
                    return function(*args, **kwargs)
                with RunningOp(session, label, arguments_text(args, kwargs, _own_text)) as op:
                    return run(session, op, args, kwargs)
            finally:
                session.depth -= 1

    recorded.__name__ = recorded.__qualname__ = label
    return recorded  # type: ignore[return-value]


def expect(reference: Callable[..., Any] | None, *tensors: Tensor, **how: Any) -> None:
    """Say what torch would give for the running op; see Expectation."""
    session = current()
    if session.depth == 1 and session.expectation is None and all(t.snapshot.unset is False for t in tensors):
        session.expectation = Expectation(reference, [tensor.snapshot for tensor in tensors], **how)


def _tensors(values: Any) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple) and value and isinstance(value[0], Tensor):
            yield from _tensors(value)


def _own_text(value: Any) -> str | None:
    if isinstance(value, Tensor):
        return f"{list(value.spec.shape)} {value.dtype.label}"
    if isinstance(value, DataType):
        return value.label
    return value.describe() if isinstance(value, MemoryConfig) else None


def _judge(session: Session, op: Op) -> None:
    if session.expectation is None or not op.outputs:
        return
    comparison = compare(session.expectation, op.outputs[0])
    op.golden = comparison.golden
    if not op.faulty:
        session.report(verdicts.from_comparison(session.recording, op, op.outputs[0], comparison))
