"""The calls that kernels make, under Metalium's names: `from engine import kernel as k`.

C++ template arguments are keyword arguments. docs/kernel-calls.md lists every call.
"""

from typing import Any

import engine.machine.python.calls  # noqa: F401  (fills the table)
from engine.effects.contractions import PoolType, ReduceDim
from engine.effects.operands import BroadcastType, SrcOrder
from engine.errors import unknown_name
from engine.machine.python.table import CALLS, QUERIES, stub

globals().update(QUERIES)
globals().update({name: stub(entry) for name, entry in CALLS.items() if entry.roles})
__all__ = ["BroadcastType", "PoolType", "ReduceDim", "SrcOrder"]
__all__ += [*QUERIES, *(name for name, entry in CALLS.items() if entry.roles)]


def __getattr__(name: str) -> Any:
    raise unknown_name("engine.kernel", name, __all__)
