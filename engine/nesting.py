"""Things of one kind within an op's arguments, which may lie in lists, tuples and dicts."""

from collections.abc import Callable
from typing import Any


def mapped(value: Any, kind: Any, change: Callable[[Any], Any]) -> Any:
    """A value, with each thing of one kind in it changed."""
    if isinstance(value, kind):
        return change(value)
    if type(value) is dict:
        return {key: mapped(part, kind, change) for key, part in value.items()}
    return type(value)(mapped(part, kind, change) for part in value) if type(value) in (list, tuple) else value


def each(value: Any, kind: Any) -> list[Any]:
    found: list[Any] = []
    mapped(value, kind, found.append)
    return found
