"""tilescope's own references for the installed ttnn's ops, by name, and the words that they are written in.

A reference takes the op's arguments under the op's own names, with a torch tensor for each of ttnn's: floats as float32
or float64, and integers as int64. It returns what the op returns, in the same shapes. Keywords that only say where and
how the op runs are left out unless it names them. Any other that it does not name leaves the call to ttnn's golden.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from engine.judge.cases import OpCall, Operand
from engine.judge.reference import OUTPUT_KEYWORD, NoAnswer, OutOfRange, Reference
from engine.nesting import each
from engine.placement.spec import TensorSpec

Function = TypeVar("Function", bound=Callable[..., Any])
_ONLY_HOW = re.compile(
    r".*(memory|mem|program|compute|kernel)_config|.*(core_grids?|grid_size|dtype|layout|approx.*)|device|mesh_device"
    rf"|queue_id|cq_id|sub_device_id|numeric_stable|use_multicore|{OUTPUT_KEYWORD.pattern}"
)


@dataclass(frozen=True)
class _Entry:
    function: Callable[..., Any]
    signature: inspect.Signature
    updates: tuple[str, ...]


_ENTRIES: dict[str, _Entry] = {}


def reference(*names: str, updates: tuple[str, ...] = ()) -> Callable[[Function], Function]:
    """`names` lack the prefix `ttnn.`. `updates` are the parameters whose tensors the op changes in place.

    The function changes those too, and they are judged as it leaves them. It raises NoAnswer for a call that it does
    not cover, and returns None in place of a result, or a Partly, for what the op leaves undefined.
    """

    def register(function: Function) -> Function:
        _ENTRIES.update(dict.fromkeys(names, _Entry(function, inspect.signature(function), updates)))
        return function

    return register


def says_only_how(keyword: str, value: Any) -> bool:
    return value is None or bool(_ONLY_HOW.fullmatch(keyword))


def updates_in_place(name: str) -> bool:
    return name in _ENTRIES and bool(_ENTRIES[name].updates)


def own_reference(call: OpCall) -> Reference | None:
    """Raises NoAnswer if there is one, and it does not take this call."""
    if (entry := _ENTRIES.get(call.name)) is None:
        return None
    named = entry.signature.parameters
    kwargs = {key: value for key, value in call.kwargs.items() if key in named or not says_only_how(key, value)}
    try:
        given = entry.signature.bind(*call.args, **kwargs).arguments
    except TypeError:
        unknown = "".join(f" `{key}`" for key in kwargs if key not in named)
        raise NoAnswer(f"the reference does not take{unknown or ' this call'}") from None
    updates = tuple(one.number for one in each([given.get(name) for name in entry.updates], Operand))
    return Reference(entry.function, call.args, kwargs, updates=updates, keeps_values=entry.function is same_values)


def same_values(*args: Any, **kwargs: Any) -> Any:
    return next(value for value in (*args, *kwargs.values()) if hasattr(value, "is_floating_point"))


def spec_of(operand: Any) -> TensorSpec:
    """The format, layout and memory config of the tensor that a reference was given this one for."""
    return operand.stored_as


def within(index: Any, size: int, what: str) -> Any:
    """An index or a tensor of them, once it is known to lie among `size` of `what`, such as "rows of the cache"."""
    for value in index.reshape(-1).tolist() if hasattr(index, "reshape") else [index]:
        if not 0 <= value < size:
            raise OutOfRange(int(value), size, what)
    return index
