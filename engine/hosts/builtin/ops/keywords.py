"""Keywords that many of ttnn's ops share. Each is followed, or refused by name."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from engine.errors import not_modelled, require
from engine.hardware.cores import CoreCoord, CoreRangeSet
from engine.hosts.builtin.ops.builder import only_on
from engine.runtime.session import current

Function = TypeVar("Function", bound=Callable[..., Any])


def refuse_unknown(op: str, given: Iterable[str], known: Iterable[str]) -> None:
    if unknown := set(given).difference(known):
        raise TypeError(f"ttnn.{op} has no argument `{min(unknown)}`")


def refuse_changed(owner: str, defaults: dict[str, Any], given: dict[str, Any]) -> None:
    for keyword, default in defaults.items():
        value = given.get(keyword, default)
        if value is not None and (default is None or value != default):
            raise not_modelled(f"ttnn.{owner}({keyword}=...)")


def refuse_changed_fields(config: Any, defaults: dict[str, Any]) -> None:
    refuse_changed(type(config).__name__, defaults, {name: getattr(config, name, None) for name in defaults})


def only_at_default(**defaults: Any) -> Callable[[Function], Function]:
    """ttnn's op has these keywords too. Any value but the default is refused."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            if given := {keyword: kwargs.pop(keyword) for keyword in defaults.keys() & kwargs.keys()}:
                refuse_changed(getattr(current().op, "name", function.__name__), defaults, given)
            return function(*args, **kwargs)

        return checked  # type: ignore[return-value]

    return decorate


def on_chosen_cores(function: Function) -> Function:
    """The op takes `sub_core_grids` and `use_multicore`, and its programs keep to those cores."""

    @functools.wraps(function)
    def confined(*args: Any, sub_core_grids: Any = None, use_multicore: bool = True, **kwargs: Any) -> Any:
        if sub_core_grids is None and use_multicore:
            return function(*args, **kwargs)
        if not isinstance(sub_core_grids, CoreRangeSet | None):
            raise TypeError(f"sub_core_grids must be a ttnn.CoreRangeSet, not {sub_core_grids!r}")
        cores = [CoreCoord(0, 0)] if sub_core_grids is None else sub_core_grids.cores(row_wise=False)
        require(cores, "sub_core_grids must hold at least one core")
        with only_on(cores if use_multicore else cores[:1]):
            return function(*args, **kwargs)

    return confined  # type: ignore[return-value]
