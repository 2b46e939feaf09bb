"""Runs a loop as machine code, or as plain Python while that is quicker than compiling it."""

from collections.abc import Callable
from functools import cache
from typing import Any

# Interpreting this many actions takes about a second, and compiling all the loops takes several.
_ACTIONS_WORTH_INTERPRETING = 12_000
_actions_seen = 0

Runner = Callable[[Callable[..., Any]], Callable[..., Any]]


@cache
def compiled(loop: Callable[..., Any]) -> Callable[..., Any]:
    import numba

    return numba.njit(cache=True, error_model="numpy")(loop)


def interpreted(loop: Callable[..., Any]) -> Callable[..., Any]:
    return loop


def runner_for(actions: int) -> Runner:
    global _actions_seen
    _actions_seen += actions
    return interpreted if _actions_seen <= _ACTIONS_WORTH_INTERPRETING else compiled
