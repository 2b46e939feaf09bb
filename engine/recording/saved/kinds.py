"""The kinds of value that the schema is written in. Each turns values into JSON, and back with checks."""

import dataclasses
import math
from collections.abc import Callable, Hashable, Mapping
from enum import Enum
from typing import Any

import numpy as np

from engine.recording.saved.container import BlockReader, BlockWriter, Damage, check
from engine.sources import shown_name

# By their address and size in memory, arrays that are in the blocks already, each with where it starts.
Places = dict[tuple[int, int], tuple[int, np.ndarray]]


class Writer:
    """The state of one JSON document that is being written."""

    def __init__(self, blocks: BlockWriter, places: Places) -> None:
        self.blocks = blocks
        self.places = places
        self.shared: dict[str, list[Any]] = {}
        self.numbers: dict[tuple[str, Hashable], tuple[int, Any]] = {}


class Reader:
    """The state of one JSON document that is being read. Its arrays may take `allowance` bytes in all."""

    def __init__(self, blocks: BlockReader, columns: Any, shared: Any, allowance: int) -> None:
        check(type(shared) is dict and all(type(entries) is list for entries in shared.values()), "no shared lists")
        self.blocks, self.columns, self.shared, self.allowance = blocks, columns, shared, allowance
        self.values: dict[tuple[str, int], Any] = {}
        self._runs: dict[tuple[int, int], np.ndarray] = {}

    def array(self, start: int, dtype: np.dtype, shape: list[int]) -> np.ndarray:
        size = math.prod(shape) * dtype.itemsize
        if (start, size) not in self._runs:
            check(size <= self.allowance, f"an array of {size:,} B, where the limit leaves {self.allowance:,} B")
            self.allowance -= size
            self._runs[start, size] = self.blocks.read(start, size)
        return self._runs[start, size].view(dtype).reshape(shape)


class Kind:
    def write(self, value: Any, writer: Writer) -> Any:
        return value

    def read(self, entry: Any, reader: Reader) -> Any:
        raise NotImplementedError


def _wrong(entry: Any, wanted: str) -> Damage:
    shown = f"a {type(entry).__name__}" if isinstance(entry, list | dict) else repr(entry)[:40]
    return Damage(f"{shown} is not {wanted}")


class Integer(Kind):
    def __init__(self, lowest: int, highest: float) -> None:
        self._lowest, self._highest = lowest, highest

    def write(self, value: Any, writer: Writer) -> int:
        return int(value)

    def read(self, entry: Any, reader: Reader) -> int:
        if type(entry) is not int or not self._lowest <= entry <= self._highest:
            raise _wrong(entry, f"a whole number from {self._lowest} to {self._highest}")
        return entry


class Number(Kind):
    """An int or a float. JSON has no word for an infinity or a NaN, so those are strings."""

    def write(self, value: Any, writer: Writer) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        return value if isinstance(value, int) or math.isfinite(value) else repr(value)

    def read(self, entry: Any, reader: Reader) -> float:
        if entry in ("inf", "-inf", "nan"):
            return float(entry)
        if type(entry) is not float and (type(entry) is not int or abs(entry) > 1e308):
            raise _wrong(entry, "a number")
        return entry


class Plain(Kind):
    """A string or a boolean. `convert` is applied when it is written."""

    def __init__(self, kind: type, convert: Callable[[Any], Any]) -> None:
        self._kind, self._convert = kind, convert

    def write(self, value: Any, writer: Writer) -> Any:
        return self._convert(value)

    def read(self, entry: Any, reader: Reader) -> Any:
        if type(entry) is not self._kind:
            raise _wrong(entry, f"a {self._kind.__name__}")
        return entry


class OneOf(Kind):
    """One of some strings; or a member of an enum, by its name."""

    def __init__(self, choices: Any) -> None:
        is_enum = isinstance(choices, type) and issubclass(choices, Enum)
        self._choices = dict(choices.__members__) if is_enum else {choice: choice for choice in choices}

    def write(self, value: Any, writer: Writer) -> str:
        return value.name if isinstance(value, Enum) else value

    def read(self, entry: Any, reader: Reader) -> Any:
        if type(entry) is not str or entry not in self._choices:
            raise _wrong(entry, f"one of {', '.join(map(repr, self._choices))}")
        return self._choices[entry]


class Maybe(Kind):
    def __init__(self, kind: Kind) -> None:
        self._kind = kind

    def write(self, value: Any, writer: Writer) -> Any:
        return None if value is None else self._kind.write(value, writer)

    def read(self, entry: Any, reader: Reader) -> Any:
        return None if entry is None else self._kind.read(entry, reader)


class ListOf(Kind):
    _make: type = list

    def __init__(self, kind: Kind, least: int = 0, most: float = math.inf) -> None:
        self._kind, self._least, self._most = kind, least, most

    def write(self, value: Any, writer: Writer) -> list[Any]:
        write = self._kind.write
        return [write(item, writer) for item in value]

    def read(self, entry: Any, reader: Reader) -> Any:
        if type(entry) is not list or not self._least <= len(entry) <= self._most:
            raise _wrong(entry, f"a list of {self._least} to {self._most} items")
        read, items = self._kind.read, []
        try:
            for item in entry:
                items.append(read(item, reader))
        except Damage as damage:
            damage.path = f"[{len(items)}]{damage.path}"
            raise
        return self._make(items)


class TupleOf(ListOf):
    _make = tuple


class Row(Kind):
    """A named tuple that will never gain a field, as a plain list. Without a class it is a plain tuple."""

    def __init__(self, make: Callable[..., Any] | None, /, **fields: Kind) -> None:
        self._make, self.fields = make or (lambda *parts: parts), fields

    def write(self, value: Any, writer: Writer) -> list[Any]:
        return [kind.write(part, writer) for kind, part in zip(self.fields.values(), value, strict=True)]

    def read(self, entry: Any, reader: Reader) -> Any:
        if type(entry) is not list or len(entry) != len(self.fields):
            raise _wrong(entry, f"[{', '.join(self.fields)}]")
        return self._make(*[kind.read(part, reader) for kind, part in zip(self.fields.values(), entry, strict=True)])


class MapOf(ListOf):
    """A list of [key, value] pairs."""

    _make = dict

    def __init__(self, key: Kind, value: Kind, most: float = math.inf) -> None:
        super().__init__(Row(None, key=key, value=value), most=most)

    def write(self, value: Mapping[Any, Any], writer: Writer) -> list[Any]:
        return super().write(value.items(), writer)


class Record(Kind):
    """A JSON object. A field that a file lacks, because it was added since, takes the default of the class."""

    def __init__(self, cls: Any, make: Callable[..., Any] | None = None, /, **fields: Kind) -> None:
        self.cls, self._make, self.fields = cls, make or cls, fields
        declared = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
        defaults = {field.name: field.default for field in declared} | getattr(cls, "_field_defaults", {})
        # To keep files small, a field is left out if it is at a default that says "nothing".
        self._empty = {name: value for name, value in defaults.items() if value in (None, False, "", ())}

    def write(self, value: Any, writer: Writer) -> dict[str, Any]:
        empty = self._empty
        return {
            name: kind.write(part, writer)
            for name, kind in self.fields.items()
            if (part := getattr(value, name)) is not empty.get(name, empty)
        }

    def read(self, entry: Any, reader: Reader) -> Any:
        if type(entry) is not dict:
            raise _wrong(entry, "an object")
        if not entry.keys() <= self.fields.keys():
            raise Damage(f"{min(entry.keys() - self.fields.keys())[:40]!r} is no field; a newer tilescope may know it")
        parts = {}
        try:
            for name, part in entry.items():
                parts[name] = self.fields[name].read(part, reader)
        except Damage as damage:
            damage.path = f".{name}{damage.path}"
            raise
        return self._make(**parts)


class Either(Kind):
    """[tag, value], for a value of one of several classes."""

    def __init__(self, **choices: tuple[type, Kind] | Record) -> None:
        pairs = {tag: (c.cls, c) if isinstance(c, Record) else c for tag, c in choices.items()}
        self.kinds = {tag: kind for tag, (_, kind) in pairs.items()}
        self._tags = {cls: tag for tag, (cls, _) in pairs.items()}

    def write(self, value: Any, writer: Writer) -> list[Any]:
        tag = self._tags[type(value)]
        return [tag, self.kinds[tag].write(value, writer)]

    def read(self, entry: Any, reader: Reader) -> Any:
        if type(entry) is not list or len(entry) != 2 or type(entry[0]) is not str or entry[0] not in self.kinds:
            raise _wrong(entry, f"a value tagged {' or '.join(self.kinds)}")
        return self.kinds[entry[0]].read(entry[1], reader)


class Shared(Kind):
    """The number of an entry in one of the document's shared lists. `key` says which values are the same one."""

    def __init__(self, name: str, kind: Kind, key: Callable[[Any], Hashable] = lambda value: value) -> None:
        self._name, self.kind, self._key = name, kind, key

    def write(self, value: Any, writer: Writer) -> int:
        key = (self._name, self._key(value))
        if (known := writer.numbers.get(key)) is None:
            entries = writer.shared.setdefault(self._name, [])
            entries.append(self.kind.write(value, writer))
            # The value is kept, so that no other gets its id.
            known = writer.numbers[key] = (len(entries) - 1, value)
        return known[0]

    def read(self, entry: Any, reader: Reader) -> Any:
        entries = reader.shared.get(self._name, ())
        if type(entry) is not int or not 0 <= entry < len(entries):
            raise _wrong(entry, f"the number of one of the {self._name}")
        if (value := reader.values.get((self._name, entry))) is None:
            value = reader.values[self._name, entry] = self.kind.read(entries[entry], reader)
        return value


TEXT, PATH, BOOLEAN, NUMBER = Plain(str, lambda text: text), Plain(str, shown_name), Plain(bool, bool), Number()
COUNT, WHOLE = Integer(0, 1 << 40), Integer(-(1 << 1024), math.inf)
