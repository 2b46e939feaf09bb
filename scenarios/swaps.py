"""Putting a historic piece in the place of today's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any

from engine.errors import require
from scenarios.lazy import engine_module, sessions

if TYPE_CHECKING:
    from engine.recording.model import Op

Swap = Callable[[], AbstractContextManager[Any]]


def running_op() -> Op:
    op = sessions.current().op
    assert op is not None
    return op


def _place(target: str) -> tuple[Any, str]:
    path, _, name = target.rpartition(".")
    return engine_module(path), name


@contextmanager
def set_to(target: str, value: Any) -> Iterator[None]:
    owner, name = _place(target)
    today = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, today)


def swap(target: str, piece: Callable[..., Any], only_in: str | None = None) -> Swap:
    """While the swap is entered, a call of the function `target` calls `piece`, with today's function first.

    `only_in` names the op that had the bug, where other ops share the function.
    """

    def enter() -> AbstractContextManager[None]:
        today = getattr(*_place(target))

        @wraps(today)
        def swapped(*args: Any, **options: Any) -> Any:
            if only_in is None or running_op().name == only_in:
                return piece(today, *args, **options)
            return today(*args, **options)

        return set_to(target, swapped)

    return enter


def together(*swaps: Swap) -> Swap:
    @contextmanager
    def enter() -> Iterator[None]:
        with ExitStack() as stack:
            for one in swaps:
                stack.enter_context(one())
            yield

    return enter


def tt_fatal(holds: object, assertion: str, info: str, explanation: str) -> None:
    """Refuse in the old words, and then give the numbers that they left out."""
    require(holds, f"TT_FATAL {assertion}\n" + (f"info:\n{info}\n" if info else "") + f"({explanation})")
