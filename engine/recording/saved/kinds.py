"""The kinds of value that the schema is written in. Each turns values into JSON, and back with checks."""

import math
from collections.abc import Hashable, Iterable
from enum import Enum
from typing import Any

import numpy as np

from engine.recording.saved.container import BlockReader, BlockWriter, Damage, check
from engine.recording.saved.paths import Paths

# By their address and size in memory, arrays that are in the blocks already, each with where it starts.
Places = dict[tuple[int, int], tuple[int, np.ndarray]]
_LONG_LIST = 16


class Writer:
    """The state of one JSON document that is being written."""

    def __init__(self, blocks: BlockWriter, places: Places, paths: Paths) -> None:
        self.blocks, self.paths = blocks, paths
        self.places = places
        self.shared: dict[str, list[Any]] = {}
        self.numbers: dict[tuple[str, Hashable], tuple[int, Any]] = {}


class Reader:
    """The state of one JSON document that is being read. Its arrays may take `allowance` bytes in all."""

    def __init__(self, blocks: BlockReader, columns: Any, shared: Any, allowance: int, paths: Paths) -> None:
        check(type(shared) is dict and all(type(entries) is list for entries in shared.values()), "no shared lists")
        self.blocks, self.columns, self.shared, self.allowance = blocks, columns, shared, allowance
        self.paths = paths
        self.values: dict[tuple[str, int], Any] = {}
        self._runs: dict[tuple[int, int], np.ndarray] = {}

    def spend(self, size: int) -> None:
        check(size <= self.allowance, f"an array of {size:,} B, where the limit leaves {self.allowance:,} B")
        self.allowance -= size

    def array(self, start: int, dtype: np.dtype, shape: list[int]) -> np.ndarray:
        size = math.prod(shape) * dtype.itemsize
        if (start, size) not in self._runs:
            self.spend(size)
            self._runs[start, size] = self.blocks.read(start, size)
        return self._runs[start, size].view(dtype).reshape(shape)


class Kind:
    def write(self, value: Any, writer: Writer) -> Any:
        return value

    def read(self, entry: Any, reader: Reader) -> Any:
        raise NotImplementedError

    def write_all(self, values: Iterable[Any], writer: Writer) -> list[Any]:
        return [self.write(value, writer) for value in values]

    def read_all(self, entries: list[Any], reader: Reader) -> list[Any]:
        values = []
        try:
            for entry in entries:
                values.append(self.read(entry, reader))
        except Damage as damage:
            damage.path = f"[{len(values)}]{damage.path}"
            raise
        return values


def read_each_once(kind: Kind, entries: list[Any], reader: Reader, simple: type) -> list[Any]:
    """For long lists that repeat a few entries, all of one simple type."""
    if len(entries) < _LONG_LIST or set(map(type, entries)) != {simple}:
        return Kind.read_all(kind, entries, reader)
    return list(map({entry: kind.read(entry, reader) for entry in set(entries)}.__getitem__, entries))


def wrong(entry: Any, wanted: str) -> Damage:
    shown = f"a {type(entry).__name__}" if isinstance(entry, list | dict) else repr(entry)[:40]
    return Damage(f"{shown} is not {wanted}")


class Integer(Kind):
    def __init__(self, lowest: int, highest: float) -> None:
        self._lowest, self._highest = lowest, highest

    def write(self, value: Any, writer: Writer) -> int:
        return int(value)

    def read(self, entry: Any, reader: Reader) -> int:
        if type(entry) is not int or not self._lowest <= entry <= self._highest:
            raise wrong(entry, f"a whole number from {self._lowest} to {self._highest}")
        return entry

    def write_all(self, values: Iterable[Any], writer: Writer) -> list[Any]:
        return list(map(int, values))

    def read_all(self, entries: list[Any], reader: Reader) -> list[Any]:
        if set(map(type, entries)) == {int} and self._lowest <= min(entries) and max(entries) <= self._highest:
            return entries
        return super().read_all(entries, reader)


class Number(Kind):
    """An int or a float. JSON has no word for an infinity or a NaN, so those are strings."""

    def write(self, value: Any, writer: Writer) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        return value if isinstance(value, int) or math.isfinite(value) else repr(value)

    def read(self, entry: Any, reader: Reader) -> float:
        if entry in ("inf", "-inf", "nan"):
            return float(entry)
        if type(entry) is not float and (type(entry) is not int or abs(entry) > 1e308):
            raise wrong(entry, "a number")
        return entry


class Plain(Kind):
    """A string or a boolean."""

    def __init__(self, kind: type) -> None:
        self._kind = kind

    def write(self, value: Any, writer: Writer) -> Any:
        return bool(value) if self._kind is bool else value

    def read(self, entry: Any, reader: Reader) -> Any:
        if type(entry) is not self._kind:
            raise wrong(entry, f"a {self._kind.__name__}")
        return entry

    def read_all(self, entries: list[Any], reader: Reader) -> list[Any]:
        return read_each_once(self, entries, reader, self._kind)


class Message(Plain):
    """A text of tilescope's, which may name files."""

    def write(self, value: Any, writer: Writer) -> Any:
        return writer.paths.stored_text(value)


class FileName(Plain):
    def write(self, value: Any, writer: Writer) -> Any:
        return writer.paths.stored(value)

    def read(self, entry: Any, reader: Reader) -> Any:
        return reader.paths.opened(super().read(entry, reader))


class OneOf(Kind):
    """One of some strings; or a member of an enum, by its name."""

    def __init__(self, choices: Any) -> None:
        is_enum = isinstance(choices, type) and issubclass(choices, Enum)
        self._choices = dict(choices.__members__) if is_enum else {choice: choice for choice in choices}

    def write(self, value: Any, writer: Writer) -> str:
        return value.name if isinstance(value, Enum) else value

    def read(self, entry: Any, reader: Reader) -> Any:
        if type(entry) is not str or entry not in self._choices:
            raise wrong(entry, f"one of {', '.join(map(repr, self._choices))}")
        return self._choices[entry]

    def read_all(self, entries: list[Any], reader: Reader) -> list[Any]:
        return read_each_once(self, entries, reader, str)


class Maybe(Kind):
    def __init__(self, kind: Kind) -> None:
        self._kind = kind

    def write(self, value: Any, writer: Writer) -> Any:
        return None if value is None else self._kind.write(value, writer)

    def read(self, entry: Any, reader: Reader) -> Any:
        return None if entry is None else self._kind.read(entry, reader)


TEXT, MESSAGE, PATH = Plain(str), Message(str), FileName(str)
BOOLEAN, NUMBER = Plain(bool), Number()
COUNT, WHOLE = Integer(0, 1 << 40), Integer(-(1 << 1024), math.inf)
