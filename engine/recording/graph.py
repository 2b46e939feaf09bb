"""A recording as JSON values and one run of bytes, and back. Only the types listed here can come out of a file."""

import dataclasses
import math
from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np

from engine.effects import contractions, effect, elementwise, moves, operands, packing
from engine.hardware import chips, cores, formats, fpu
from engine.placement import allocator, config, pages, spec
from engine.recording import findings, launches, model, snapshots, states

_CLASSES: list[Any] = [
    *(model.Recording, model.Op, model.Golden, findings.Finding, snapshots.Snapshot),
    *(launches.Launch, launches.Gang, launches.Thread, launches.Wait),
    *(states.CircularBuffer, states.CBState, states.DstState),
    *(effect.Effect, effect.Region, moves.Copy, moves.Store, moves.Increment, moves.Expire, operands.Operand),
    *(elementwise.Fpu, elementwise.Sfpu, contractions.Reduce, contractions.DstReduce, contractions.Matmul),
    *(packing.Pack, chips.Chip, cores.CoreCoord, cores.CoreRange, cores.CoreRangeSet),
    *(allocator.Buffer, allocator.Event, allocator.Line, pages.PageMap, pages.Accessor),
    *(spec.TensorSpec, config.MemoryConfig, config.ShardSpec),
]
_ENUMS: list[Any] = [
    *(formats.DataType, fpu.MathFidelity, contractions.PoolType, contractions.ReduceDim, operands.BroadcastType),
    *(operands.SrcOrder, config.Layout, config.BufferType, config.TensorMemoryLayout, config.ShardOrientation),
]
_BY_NAME = {kind.__name__: kind for kind in _CLASSES + _ENUMS}
FIELDS = {
    kind.__name__: list(getattr(kind, "_fields", None) or (field.name for field in dataclasses.fields(kind)))
    for kind in _CLASSES
}
_ARRAY = "array"
_ALIGNMENT = 8


class Encoder:
    """`objects` lists each shared object once, after everything that it refers to."""

    def __init__(self, rename: Callable[[str], str]) -> None:
        self.objects: list[list[Any]] = []
        self.blocks: list[Any] = []
        self._rename = rename
        self._size = 0
        self._references: dict[int, tuple[Any, dict[str, int]]] = {}
        self._offsets: dict[tuple[int, int], int] = {}

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind is int or kind is bool or value is None:
            return value
        if kind is str:
            return self._rename(value)
        if kind is list:
            return list(map(self.encode, value))
        if kind is tuple:
            return {"tuple": list(map(self.encode, value))}
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind is dict:
            return {"dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if isinstance(value, Enum):
            return {"enum": f"{kind.__name__}.{value.name}"}
        if isinstance(value, np.generic):
            return self.encode(value.item())
        if id(value) not in self._references:
            if isinstance(value, np.ndarray):
                entry = [_ARRAY, value.dtype.str, list(value.shape), self._store(np.ascontiguousarray(value))]
            else:
                entry = [kind.__name__, *(self.encode(getattr(value, name)) for name in FIELDS[kind.__name__])]
            self._references[id(value)] = value, {"ref": len(self.objects)}
            self.objects.append(entry)
        return self._references[id(value)][1]

    def _store(self, array: np.ndarray) -> int:
        """Views of the same bytes are stored once."""
        key = (array.ctypes.data, array.nbytes)
        if key not in self._offsets:
            self._offsets[key] = self._size
            gap = -array.nbytes % _ALIGNMENT
            self.blocks += [array.reshape(-1).view(np.uint8), bytes(gap)]
            self._size += array.nbytes + gap
        return self._offsets[key]


def decode(fields: dict[str, list[str]], entries: list[list[Any]], blob: bytes) -> Any:
    """The last object. `fields` are the file's own, so a field added since then takes its default."""
    objects: list[Any] = []

    def value_of(item: Any) -> Any:
        kind = type(item)
        if kind is list:
            return list(map(value_of, item))
        if kind is not dict:
            return item
        ((tag, content),) = item.items()
        if tag == "ref":
            return objects[content]
        if tag == "tuple":
            return tuple(map(value_of, content))
        if tag == "dict":
            return {value_of(key): value_of(part) for key, part in content}
        if tag == "float":
            return float(content)
        owner, member = content.split(".")
        return _BY_NAME[owner].__members__[member]

    for name, *parts in entries:
        if name == _ARRAY:
            dtype, shape, offset = np.dtype(parts[0]), parts[1], parts[2]
            if dtype.kind not in "biuf":
                raise ValueError(f"an array of {dtype}")
            objects.append(np.frombuffer(blob, dtype, math.prod(shape), offset).reshape(shape))
        elif fields[name] == FIELDS[name]:
            objects.append(_BY_NAME[name](*map(value_of, parts)))
        else:
            objects.append(_BY_NAME[name](**dict(zip(fields[name], map(value_of, parts), strict=True))))
    return objects[-1]
