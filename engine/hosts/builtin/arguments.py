"""An op's arguments are checked against its annotations, as ttnn's bindings check theirs."""

import inspect
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, get_args


def _own_classes(annotation: Any) -> tuple[type, ...]:
    """The classes that an annotation allows, if each is one of ttnn's or None."""
    kinds = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    own = all(kind is NoneType or (isinstance(kind, type) and kind.__module__.startswith("engine.")) for kind in kinds)
    return kinds if own else ()


class Parameters:
    def __init__(self, function: Callable[..., Any], op: str) -> None:
        parameters = inspect.signature(function).parameters.values()
        self._op = op
        self._positional = [one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD]
        self._classes = {one.name: kinds for one in parameters if (kinds := _own_classes(one.annotation))}

    def check(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """It takes the command queue out of `kwargs`. Each op ends before the next begins, whichever queue it is on."""
        for keyword in kwargs.keys() & {"queue_id", "cq_id"}:
            del kwargs[keyword]
        for name, value in (*zip(self._positional, args, strict=False), *kwargs.items()):
            if (kinds := self._classes.get(name)) and not isinstance(value, kinds):
                wanted = " or ".join(f"ttnn.{kind.__name__}" for kind in kinds if kind is not NoneType)
                raise TypeError(
                    f"ttnn.{self._op} takes a {wanted} as `{name}`, not {type(value).__module__}.{type(value).__name__}"
                )
