"""What makes a function an op: it is recorded, its tensors are checked, and its output is compared with torch."""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum
from typing import Any, TypeVar

from engine.errors import facts_of, not_modelled
from engine.explain import verdicts
from engine.explain.golden import Expectation, compare
from engine.hardware.formats import DataType
from engine.placement.config import MemoryConfig
from engine.recording.findings import WARNING
from engine.recording.model import Op
from engine.runtime.session import Session, current
from engine.runtime.tensor import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])
# Keywords of many ttnn ops that choose how or where the work is done, and cannot change its result.
IGNORED_KEYWORDS = ("queue_id", "cq_id", "use_multicore", "use_pack_untilize", "sub_core_grids", "sub_device_id")


def operation(function: Function, name: str | None = None) -> Function:
    """Ops that an op calls are part of it: only the outermost is recorded."""
    label = name or function.__name__.rstrip("_")
    parameters = inspect.signature(function).parameters
    keywords, first = set(parameters), next(iter(parameters.values()))

    @functools.wraps(function)
    def recorded(*args: Any, **kwargs: Any) -> Any:
        session = current()
        op = None if session.op else _begin(session, label, args, kwargs)
        session.depth += 1
        try:
            if op is None:
                return function(*args, **kwargs)
            for keyword in kwargs.keys() - keywords if "kwargs" not in keywords else ():
                if kwargs.pop(keyword) is not None and keyword not in IGNORED_KEYWORDS:
                    raise not_modelled(f"ttnn.{label}({keyword}=...)")
            given = args[0] if args else kwargs.get(first.name)
            if first.annotation is Tensor and not isinstance(given, Tensor):
                kind = type(given)
                raise TypeError(
                    f"ttnn.{label} takes a ttnn.Tensor as `{first.name}`, not {kind.__module__}.{kind.__name__}"
                )
            for tensor in _tensors((*args, *kwargs.values())) if label != "deallocate" else ():
                tensor.require_allocated()
                op.inputs.append(tensor.snapshot)
            result = function(*args, **kwargs)
            op.outputs = [tensor.snapshot for tensor in _tensors([result])]
            _judge(session, op)
            return result
        except BaseException as error:
            if op is not None:
                op.error = f"{type(error).__name__}: {error}"
                facts = facts_of(error)
                op.refused_cbs, facts.op, facts.line = facts.cbs, op, op.line
            raise
        finally:
            session.depth -= 1
            if op is not None:
                _end(session, op)

    recorded.__name__ = recorded.__qualname__ = label
    return recorded  # type: ignore[return-value]


def expect(reference: Callable[..., Any] | None, *tensors: Tensor, **how: Any) -> None:
    """Say what torch would give for the running op; see Expectation."""
    session = current()
    if session.depth == 1 and session.expectation is None and all(t.snapshot.unset is False for t in tensors):
        session.expectation = Expectation(reference, [tensor.snapshot for tensor in tensors], **how)


def warn(kind: str, what: str, advice: str) -> None:
    session = current()
    assert session.op is not None
    session.report(verdicts.at_op(session.op, kind, what, advice, WARNING))


def _tensors(values: Any) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple) and value and isinstance(value[0], Tensor):
            yield from _tensors(value)


def _begin(session: Session, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Op:
    shown = [*map(_argument_text, args), *(f"{key}={_argument_text(value)}" for key, value in kwargs.items())]
    op = session.op = Op(len(session.recording.ops), name, session.line(), ", ".join(shown))
    session.stacks.note(op)
    session.recording.ops.append(op)
    session.progress()
    return op


def _end(session: Session, op: Op) -> None:
    while session.explained:
        # What it left unwritten has been explained once; the ops that follow need not report it again.
        storage = session.explained.pop()
        if storage.contents.unset is not False:
            storage.contents = replace(storage.contents, unset=False)
    session.op = session.expectation = None
    session.budget.add(op)


def _argument_text(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"{list(value.spec.shape)} {value.dtype.label}"
    if isinstance(value, Enum):
        return value.label if isinstance(value, DataType) else value.name
    if isinstance(value, MemoryConfig):
        return value.describe()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_argument_text, value[:8]))}{', …' * (len(value) > 8)}]"
    if isinstance(value, slice):
        return ":".join(
            "" if part is None else str(part) for part in (value.start, value.stop, value.step)
        ).removesuffix(":")
    if isinstance(value, int | float | str | None) or value is Ellipsis:
        return "..." if value is Ellipsis else repr(value)
    is_torch = type(value).__module__.startswith("torch") and hasattr(value, "shape")
    return f"torch{list(value.shape)}" if is_torch else type(value).__name__


def _judge(session: Session, op: Op) -> None:
    if session.expectation is None or not op.outputs:
        return
    comparison = compare(session.expectation, op.outputs[0])
    op.golden = comparison.golden
    if not op.faulty:
        session.report(verdicts.from_comparison(session.recording, op, op.outputs[0], comparison))
