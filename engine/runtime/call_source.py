"""An op's arguments as Python source, from which the call can be made again."""

import inspect
import itertools
import math
import numbers
import re
from collections.abc import Mapping, Sequence
from enum import Enum
from types import FunctionType
from typing import Any

Arguments = tuple[tuple[str, str], ...]  # Each one's keyword, which is empty if it has none, and its source.
_DEEPEST = 6


class _HasNoSource(Exception):
    pass


def arguments_source(args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
    """The tensors are `input_0` and so on, in order. It is empty if an argument cannot be written."""
    counter = itertools.count()
    try:
        return tuple((key, source_of(value, counter)) for key, value in (*(("", one) for one in args), *kwargs.items()))
    except (_HasNoSource, TypeError):
        # ttnn raises TypeError for a field whose type has no Python binding.
        return ()


def source_of(value: Any, tensor_numbers: "itertools.count[int] | None" = None, depth: int = 0) -> str:
    """It knows ttnn's types by name, since each host has its own."""

    def of(part: Any) -> str:
        return source_of(part, tensor_numbers, depth + 1)

    kind = type(value).__name__
    if depth > _DEEPEST:
        raise _HasNoSource
    if hasattr(type(value), "to_torch") and tensor_numbers is not None:
        return f"input_{next(tensor_numbers)}"
    if isinstance(value, Enum) or kind == "DataType":
        return f"ttnn.{kind}.{value.name.upper() if kind == 'DataType' else value.name}"
    if isinstance(value, bool | str | None):
        return repr(value)
    if isinstance(value, numbers.Integral):
        return repr(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value)) if math.isfinite(value) else f'float("{float(value)}")'
    if kind in ("Device", "MeshDevice"):
        return "device"
    if kind in _BY_POSITION:
        return f"ttnn.{kind}({', '.join(map(of, _BY_POSITION[kind](value)))})"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(of, value))}]"
    fields = _fields_of(value)
    if not fields or type(value).__module__.partition(".")[0] not in ("ttnn", "engine"):
        raise _HasNoSource
    return f"ttnn.{_PUBLIC_NAMES.get(kind, kind)}({', '.join(f'{key}={of(one)}' for key, one in fields.items())})"


_PUBLIC_NAMES = {"ComputeKernelConfig": "WormholeComputeKernelConfig"}
_BY_POSITION: dict[str, Any] = {
    "Shape": lambda one: [list(one)],
    "CoreCoord": lambda one: [one.x, one.y],
    "CoreRange": lambda one: [one.start, one.end],
    "CoreRangeSet": lambda one: [list(one.ranges())],
    "ShardSpec": lambda one: [one.grid, one.shape, one.orientation],
    "MemoryConfig": lambda one: [one.memory_layout, one.buffer_type, *filter(None, [one.shard_spec])],
}


def _fields_of(config: Any) -> dict[str, Any]:
    """Those that its constructor takes. A compiled one names them only in its documentation."""
    constructor = type(config).__init__
    is_python = isinstance(inspect.unwrap(constructor), FunctionType)
    names = (
        inspect.signature(constructor).parameters if is_python else re.findall(r"(\w+): ", constructor.__doc__ or "")
    )
    fields = {name: getattr(config, name, None) for name in names}
    return {name: value for name, value in fields.items() if value is not None and not callable(value)}
