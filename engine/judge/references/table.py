"""tilescope's own references for the installed ttnn's ops, by name, and the words that they are written in.

A reference takes the op's arguments under the op's own names, with a torch tensor for each of ttnn's: floats as float32
or float64, and integers as int64. It returns what the op returns, in the same shapes. Keywords that only say where and
how the op runs are left out unless it names them. Any other that it does not name leaves the call to ttnn's golden.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from engine.hardware.formats import DataType
from engine.judge.cases import OpCall, Operand
from engine.judge.reference import OUTPUT_KEYWORD, NoAnswer, OutOfRange, Partly, Reference
from engine.nesting import each
from engine.placement.spec import TensorSpec

Function = TypeVar("Function", bound=Callable[..., Any])
_ONLY_HOW = re.compile(
    r".*(memory|mem|program|compute|kernel|slice)_config|.*(core_grids?|grid_size|dtype|layout|approx(imate_.*|_.*)?|_in_dram)"
    r"|device|mesh_device|queue_id|cq_id|sub_device_id|numeric_stable|math_fidelity|output_tile|applied_shard_scheme"
    rf"|use_(multicore|legacy|low_perf|welford)|(de|re)allocate_.*|{OUTPUT_KEYWORD.pattern}"
)
IDLE = (-1, 2**32 - 1)  # As a position, it marks a place in the batch that has no user.


@dataclass(frozen=True)
class _Entry:
    function: Callable[..., Any]
    signature: inspect.Signature
    updates: tuple[str, ...]
    aliases: Mapping[str, str]
    is_fallback: bool
    dtypes: tuple[DataType, ...]


_ENTRIES: dict[str, list[_Entry]] = {}


def reference(
    *names: str,
    updates: tuple[str, ...] = (),
    aliases: Mapping[str, str] | None = None,
    is_fallback: bool = False,
    dtypes: tuple[DataType, ...] = (),
) -> Callable[[Function], Function]:
    """`names` lack the prefix `ttnn.`. An op may have one for each overload, and the first that takes a call counts.

    `updates` are the parameters whose tensors the op changes in place and does not return. The function changes those
    too, and they are judged as it leaves them. It raises NoAnswer for a call that it does not cover, and returns None
    in place of a result, or a Partly, for what the op leaves undefined. `aliases` lead from the names that another op
    or release has for a parameter to the function's. `dtypes` are those that the result may have by default, besides
    the inputs'.
    """

    def register(function: Function) -> Function:
        entry = _Entry(function, inspect.signature(function), updates, aliases or {}, is_fallback, dtypes)
        for name in names:
            _ENTRIES.setdefault(name, []).append(entry)
        return function

    return register


# For an op whose golden function serves, in the releases that have one and for the calls whose keywords it names.
fallback = partial(reference, is_fallback=True)


def says_only_how(keyword: str, value: Any) -> bool:
    return value is None or (isinstance(value, list | tuple) and not value) or bool(_ONLY_HOW.fullmatch(keyword))


def updates_in_place(name: str) -> bool:
    return any(entry.updates for entry in _ENTRIES.get(name, ()))


def _serves(golden: Callable[..., Any], call: OpCall) -> bool:
    """Whether a golden function takes a call, and names each of its keywords that may bear on the values."""
    try:
        signature = inspect.signature(golden)
        signature.bind(*call.args, **call.kwargs)
    except (TypeError, ValueError):
        return False
    return all(key in signature.parameters or says_only_how(key, value) for key, value in call.kwargs.items())


def own_reference(call: OpCall, golden: Callable[..., Any] | None = None) -> Reference | None:
    """Raises NoAnswer if there is one, and it does not take this call. `golden` is ttnn's, if it has one."""
    unknown = None
    for entry in _ENTRIES.get(call.name, ()):
        if entry.is_fallback and golden and _serves(golden, call):
            continue
        named = entry.signature.parameters
        kwargs = {entry.aliases.get(key, key): value for key, value in call.kwargs.items()}
        kwargs = {key: value for key, value in kwargs.items() if key in named or not says_only_how(key, value)}
        try:
            given = entry.signature.bind(*call.args, **kwargs).arguments
        except TypeError:
            unknown = "".join(f" `{key}`" for key in kwargs if key not in named)
            continue
        updates = tuple(one.number for one in each([given.get(name) for name in entry.updates], Operand))
        return Reference(
            entry.function,
            call.args,
            kwargs,
            updates=updates,
            dtypes=entry.dtypes,
            keeps_values=entry.function is same_values,
        )
    if unknown is not None:
        raise NoAnswer(f"the reference does not take{unknown or ' this call'}")
    return None


def same_values(*args: Any, **kwargs: Any) -> Any:
    return next(value for value in (*args, *kwargs.values()) if hasattr(value, "is_floating_point"))


def spec_of(operand: Any) -> TensorSpec:
    """The format, layout and memory config of the tensor that a reference was given this one for."""
    return operand.stored_as


def within(index: Any, size: int, what: str) -> Any:
    """An index or a tensor of them, once it is known to lie among `size` of `what`, such as "rows of the cache"."""
    if hasattr(index, "reshape"):
        outside = index[(index < 0) | (index >= size)][:1].tolist()
    else:
        outside = [] if 0 <= index < size else [index]
    if outside:
        raise OutOfRange(int(outside[0]), size, what)
    return index


def integers_in(tensor: Any, otherwise: Sequence[int] = ()) -> list[int]:
    """Many ops take their indices either in a tensor or in a list."""
    return list(otherwise) if tensor is None else tensor.reshape(-1).tolist()


def padded_to(values: Any, shape: Sequence[int]) -> Partly:
    """A result that the op makes larger than its values, with anything in the rest."""
    corner = tuple(map(slice, values.shape))
    whole = values.new_zeros(tuple(shape))
    defined = whole != 0
    whole[corner], defined[corner] = values, True
    return Partly(whole, defined)
