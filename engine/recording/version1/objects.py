"""Version 1's list of objects. Each is [type, part, …], and a part that is a list refers to an earlier object."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from engine.recording.saved.container import check, parse

_MOST_DEPTH = 16
_MOST_PARTS = 1 << 16  # Of a value that can be hashed, counting those of its parts.
_SHORT = 256
_DTYPES = {"|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8"}


class Type(NamedTuple):
    """`make` takes the fields by name. A holder's parts are walked, never hashed; it belongs to one other object."""

    make: Callable[..., Any]
    fields: str
    is_holder: bool = False


def decode(text: bytes, blob: bytes, types: dict[str, Type], enums: dict[str, Any]) -> Any:
    """The last object. What it costs to walk, hash or print any of them stays in proportion to the file."""
    makers = _plain_makers(blob) | {name: _member_of(members) for name, members in enums.items()}
    makers |= {name: _by_name(kind) for name, kind in types.items()}
    holders = {"list", "dict", *(name for name, kind in types.items() if kind.is_holder)}
    objects: list[Any] = []
    depths: list[int] = []
    weights: list[int] = []
    owned: set[int] = set()
    entries = parse(text)
    check(type(entries) is list and entries, "it has no objects")
    # Each object but the last is referred to, which takes another bracket.
    check(text.count(b"[") >= 2 * len(entries), "it has objects that belong to nothing")
    for name, *parts in entries:
        depth, weight, is_holder = 0, len(parts), name in holders
        for position, part in enumerate(parts):
            if type(part) is list:
                (number,) = part
                check(type(number) is int and 0 <= number < len(objects), "a reference to an object that is not there")
                parts[position] = objects[number]
                depth, weight = max(depth, depths[number]), weight + weights[number]
                if number in owned or (weights[number] > _SHORT and entries[number][0] in holders):
                    check(number not in owned, "an object that is part of two others")
                    owned.add(number)
            else:
                check(part is None or type(part) in (int, str), "a part of no known kind")
        check(depth < _MOST_DEPTH, f"objects nest more than {_MOST_DEPTH} deep")
        check(is_holder or weight <= _MOST_PARTS, f"a {name} of more than {_MOST_PARTS:,} parts")
        objects.append(makers[name](*parts))
        depths.append(depth + 1)
        # The CBs of a gang are one dict for many gangs, and a small one.
        weights.append(min(weight, _SHORT) if name == "dict" and len(parts) <= _SHORT else weight)
    return objects[-1]


def _plain_makers(blob: bytes) -> dict[str, Callable[..., Any]]:
    def array(dtype: str, offset: int, *shape: int) -> np.ndarray:
        check(dtype in _DTYPES and len(shape) <= 3 and all(type(n) is int and n >= 0 for n in shape), "a bad array")
        return np.frombuffer(blob, dtype, math.prod(shape), offset).reshape(shape)

    return {
        "array": array,
        "tuple": lambda *parts: parts,
        "list": lambda *parts: list(parts),
        "dict": lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
        "float": float,
        "bool": {"True": True, "False": False}.__getitem__,
    }


def _member_of(enum: Any) -> Callable[[str], Any]:
    return enum.__members__.__getitem__


def _by_name(kind: Type) -> Callable[..., Any]:
    fields = kind.fields.split()
    return lambda *parts: kind.make(**dict(zip(fields, parts, strict=True)))
