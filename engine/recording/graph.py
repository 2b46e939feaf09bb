"""A recording as JSON values and one run of bytes, and back. Only the types listed here can come out of a file."""

import dataclasses
import math
from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np

from engine.effects import contractions, effect, elementwise, moves, operands, packing
from engine.events import states
from engine.hardware import chips, cores, formats, fpu
from engine.placement import allocator, config, pages, spec
from engine.recording import findings, launches, model, script, snapshots

_CLASSES: list[Any] = [
    *(model.Recording, model.Op, model.Golden, findings.Finding, snapshots.Snapshot),
    *(launches.Launch, launches.Gang, launches.Thread, launches.Wait),
    *(states.CircularBuffer, states.CBState, states.DstState),
    *(effect.Effect, effect.Region, moves.Copy, moves.Store, moves.Increment, moves.Expire, operands.Operand),
    moves.ScalarStore,
    *(script.ScriptFrame, script.LoopRound),
    *(elementwise.Fpu, elementwise.Sfpu, contractions.Reduce, contractions.DstReduce, contractions.Matmul),
    *(packing.Pack, chips.Chip, cores.CoreCoord, cores.CoreRange, cores.CoreRangeSet),
    *(allocator.Buffer, allocator.Event, allocator.Line, pages.PageMap, pages.Accessor),
    *(spec.TensorSpec, config.MemoryConfig, config.ShardSpec),
]
_ENUMS: list[Any] = [
    *(formats.DataType, fpu.MathFidelity, contractions.PoolType, contractions.ReduceDim, operands.BroadcastType),
    *(operands.SrcOrder, config.Layout, config.BufferType, config.TensorMemoryLayout, config.ShardOrientation),
]
FIELDS = {
    kind.__name__: list(getattr(kind, "_fields", None) or (field.name for field in dataclasses.fields(kind)))
    for kind in _CLASSES
}
FIELDS["Launch"].remove("make_events")
_ALIGNMENT = 8
_LARGEST_SHARED_ARRAY = 1 << 16
# Objects of other types are told apart by identity, so equal ones must not become one.
_SHARED_WHEN_EQUAL = {effect.Effect, tuple, float, bool}
_SHARED_WHEN_EQUAL |= {kind for kind in _CLASSES + _ENUMS if kind.__hash__ not in (None, object.__hash__)}
Reference = tuple[int]


class Encoder:
    """`objects` lists each object once, after those that it refers to. A reference is a list of one number."""

    def __init__(self, rename: Callable[[str], str]) -> None:
        self.objects: list[tuple[Any, ...]] = []
        self.blocks: list[Any] = []
        self._rename = rename
        self._size = 0
        self._by_identity: dict[int, Reference] = {}
        self._by_value: dict[tuple[Any, ...], Reference] = {}
        self._offsets: dict[object, int] = {}
        self._alive: list[object] = []  # so that no id is used again

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind is int or value is None:
            return value
        if kind is str:
            return self._rename(value)
        reference = self._by_identity.get(id(value))
        if reference is None:
            if isinstance(value, np.generic):
                return self.encode(value.item())
            entry = self._entry(kind, value)
            shared = kind in _SHARED_WHEN_EQUAL or (kind is np.ndarray and value.dtype == np.int64)
            reference = (len(self.objects),)
            reference = self._by_value.setdefault(entry, reference) if shared else reference
            if reference[0] == len(self.objects):
                self.objects.append(entry)
            self._by_identity[id(value)] = reference
            self._alive.append(value)
        return reference

    def _entry(self, kind: type, value: Any) -> tuple[Any, ...]:
        name = kind.__name__
        if isinstance(value, tuple | list):
            return (name, *map(self.encode, value))
        if name in FIELDS:
            return (name, *(self.encode(getattr(value, field)) for field in FIELDS[name]))
        if kind is dict:
            return (name, *(self.encode(part) for pair in value.items() for part in pair))
        if kind is np.ndarray:
            return ("array", value.dtype.str, self._store(np.ascontiguousarray(value)), *value.shape)
        return (name, value.name if isinstance(value, Enum) else repr(value))

    def _store(self, array: np.ndarray) -> int:
        """Equal small arrays, and views of the same bytes, are stored once."""
        key = array.tobytes() if array.nbytes <= _LARGEST_SHARED_ARRAY else (array.ctypes.data, array.nbytes)
        if key not in self._offsets:
            self._offsets[key] = self._size
            gap = -array.nbytes % _ALIGNMENT
            self.blocks += [array.reshape(-1).view(np.uint8), bytes(gap)]
            self._size += array.nbytes + gap
        return self._offsets[key]


def decode(fields: dict[str, list[str]], entries: list[list[Any]], blob: bytes) -> Any:
    """The last object. `fields` are the file's own, so a field added since then takes its default."""

    def array(dtype: str, offset: int, *shape: int) -> np.ndarray:
        if np.dtype(dtype).kind not in "biuf":
            raise ValueError(f"an array of {dtype}")
        return np.frombuffer(blob, dtype, math.prod(shape), offset).reshape(shape)

    def by_name(kind: Any) -> Callable[..., Any]:
        return lambda *parts: kind(**dict(zip(fields[kind.__name__], parts, strict=True)))

    makers: dict[str, Callable[..., Any]] = {
        "array": array,
        "tuple": lambda *parts: parts,
        "list": lambda *parts: list(parts),
        "dict": lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
        "float": float,
        "bool": "True".__eq__,
    }
    makers |= {kind.__name__: kind.__members__.__getitem__ for kind in _ENUMS}
    for kind in _CLASSES:
        makers[kind.__name__] = kind if fields.get(kind.__name__) == FIELDS[kind.__name__] else by_name(kind)
    objects: list[Any] = []
    for name, *parts in entries:
        objects.append(makers[name](*[objects[part[0]] if type(part) is list else part for part in parts]))
    return objects[-1]
