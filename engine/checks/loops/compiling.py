"""Runs a loop as machine code, or as plain Python while that is quicker than getting the machine code."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from engine.checks.loops.conflicts import RULES, note_rivals

# Interpreting so many actions in one process takes about as long as loading the compiled loops, as importing numba
# for that, or as a third of compiling them.
_ACTIONS_BEFORE_LOADING, _ACTIONS_BEFORE_IMPORTING, _ACTIONS_BEFORE_COMPILING = 300, 4_000, 40_000
_actions_seen = 0

Runner = Callable[[Callable[..., Any]], Callable[..., Any]]


def compiled(loop: Callable[..., Any]) -> Callable[..., Any]:
    """It takes integers and contiguous arrays. numba would import numpy.ma to find their types, which is slow."""

    def run(*arguments: Any) -> Any:
        kinds = tuple((one.dtype, one.ndim) if isinstance(one, np.ndarray) else None for one in arguments)
        assert all(one.flags.c_contiguous for one in arguments if isinstance(one, np.ndarray))
        return _machine_code(loop, kinds)(*arguments)

    return run


@cache
def _machine_code(loop: Callable[..., Any], kinds: tuple[tuple[np.dtype, int] | None, ...]) -> Callable[..., Any]:
    from numba import from_dtype, types

    from engine.native.compiling import inlined, with_arrays

    for rule in RULES if loop is note_rivals else ():
        inlined(rule)
    signature = tuple(types.Array(from_dtype(kind[0]), kind[1], "C") if kind else types.int64 for kind in kinds)
    return with_arrays(loop).compile(signature)


def has_compiled_loops() -> bool:
    from engine.native.compiling import is_cached

    return is_cached(note_rivals)


def interpreted(loop: Callable[..., Any]) -> Callable[..., Any]:
    return loop


def runner_for(actions: int) -> Runner:
    global _actions_seen
    _actions_seen += actions
    if _actions_seen <= (_ACTIONS_BEFORE_LOADING if "numba" in sys.modules else _ACTIONS_BEFORE_IMPORTING):
        return interpreted
    if _actions_seen <= _ACTIONS_BEFORE_COMPILING:
        if not has_compiled_loops():
            return interpreted
        _actions_seen += _ACTIONS_BEFORE_COMPILING
    return compiled
