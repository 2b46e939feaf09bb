"""Runs a loop as machine code, or as plain Python while that is quicker than getting the machine code."""

from collections.abc import Callable
from typing import Any

from engine.checks.loops.conflicts import note_rivals

# Interpreting so many actions in one process takes about as long as loading the compiled loops, or as a third of
# compiling them.
_ACTIONS_BEFORE_LOADING, _ACTIONS_BEFORE_COMPILING = 4_000, 40_000
_actions_seen = 0

Runner = Callable[[Callable[..., Any]], Callable[..., Any]]


def compiled(loop: Callable[..., Any]) -> Callable[..., Any]:
    from engine.native.compiling import with_arrays  # It imports numba.

    return with_arrays(loop)


def interpreted(loop: Callable[..., Any]) -> Callable[..., Any]:
    return loop


def runner_for(actions: int) -> Runner:
    global _actions_seen
    _actions_seen += actions
    if _actions_seen <= _ACTIONS_BEFORE_LOADING:
        return interpreted
    if _actions_seen <= _ACTIONS_BEFORE_COMPILING:
        from engine.native.compiling import is_cached

        if not is_cached(note_rivals):
            return interpreted
        _actions_seen += _ACTIONS_BEFORE_COMPILING
    return compiled
