"""An op's place in the recording, from its call to its return. Both hosts use it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any

from engine.errors import facts_of
from engine.placement.allocator import Line
from engine.recording.model import UNJUDGED, Op
from engine.runtime.call_source import arguments_source
from engine.runtime.session import Session

Call = tuple[Sequence[Any], Mapping[str, Any]]
_MOST_ITEMS = 8


class RunningOp:
    """A context manager that gives the Op. It is a class so that no frame of contextlib passes for the user's."""

    def __init__(
        self, session: Session, name: str, arguments: str, line: Line | None = None, call: Call | None = None
    ) -> None:
        """`line` is given for an op that the script did not call itself, such as one of a child process."""
        self._session, self._is_called, self._call = session, line is None, call
        self._op = Op(len(session.recording.ops), name, line or session.line(), arguments)

    def __enter__(self) -> Op:
        session = self._session
        if self._is_called:
            session.stacks.note(self._op)
        session.recording.ops.append(self._op)
        session.op, session.activity, session.is_op_whole = self._op, "", True
        session.on_progress(session)
        return self._op

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        session, op = self._session, self._op
        if error is not None:
            op.error = f"{type(error).__name__}: {error}"
            facts = facts_of(error)
            if session.launched and op.verdict is None:
                op.verdict, op.reason = UNJUDGED, "it did not end"
                for part in op.parts:
                    part.verdict, part.reason = op.verdict, op.reason
            op.refused_cbs, facts.op, facts.line = facts.cbs, op, op.line
        if self._call and (error or any(finding.op == op.index for finding in session.recording.findings)):
            op.call = arguments_source(*self._call)
        # A traceback must not keep the script's tensors alive.
        self._call = None
        drop_if_not_whole(session, op)
        while session.explained:
            # What it left unwritten has been explained once; the ops that follow need not report it again.
            storage = session.explained.pop()
            if storage.contents.unset is not False:
                storage.contents = replace(storage.contents, unset=False)
        session.op = session.expectation = None
        session.launched.clear()
        session.on_op(op)
        session.budget.add(op)
        session.on_findings()


def drop_if_not_whole(session: Session, op: Op) -> None:
    """Its launches have been checked, and cannot be replayed."""
    if not session.is_op_whole:
        op.launches, op.dropped = [], True
        session.note(f"Op {op.index}, {op.describe()}, was too large to keep its steps.")


def arguments_text(args: Sequence[Any], kwargs: Mapping[str, Any], own_text: Callable[[Any], str | None]) -> str:
    """`own_text` describes the host's own types, and gives None for all others."""

    def text(value: Any) -> str:
        if (own := own_text(value)) is not None:
            return own
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(text, value[:_MOST_ITEMS]))}{', …' if len(value) > _MOST_ITEMS else ''}]"
        return _plain_text(value)

    return ", ".join([*map(text, args), *(f"{key}={text(value)}" for key, value in kwargs.items())])


def _plain_text(value: Any) -> str:
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, slice):
        parts = ("" if part is None else str(part) for part in (value.start, value.stop, value.step))
        return ":".join(parts).removesuffix(":")
    if isinstance(value, int | float | str | None) or value is Ellipsis:
        return "..." if value is Ellipsis else repr(value)
    is_torch = type(value).__module__.startswith("torch") and hasattr(value, "shape")
    return f"torch{list(value.shape)}" if is_torch else type(value).__name__
