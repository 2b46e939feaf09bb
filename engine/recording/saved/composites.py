"""The kinds of value that are made of other values."""

import dataclasses
import math
from collections.abc import Callable, Hashable, Mapping
from itertools import chain, groupby, islice, repeat
from operator import attrgetter
from typing import Any

from engine.recording.saved.container import Damage, check
from engine.recording.saved.kinds import COUNT, Kind, Reader, Writer, read_each_once, wrong


class ListOf(Kind):
    _make: type = list

    def __init__(self, kind: Kind, least: int = 0, most: float = math.inf) -> None:
        self._kind, self._least, self._most = kind, least, most

    def write(self, value: Any, writer: Writer) -> list[Any]:
        return self._kind.write_all(value, writer)

    def read(self, entry: Any, reader: Reader) -> Any:
        if type(entry) is not list or not self._least <= len(entry) <= self._most:
            raise wrong(entry, f"a list of {self._least} to {self._most} items")
        return self._make(self._kind.read_all(entry, reader))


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
            raise wrong(entry, f"[{', '.join(self.fields)}]")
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
        self.cls, self.make, self.fields = cls, make or cls, fields
        declared = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
        self.defaults = {field.name: field.default for field in declared} | getattr(cls, "_field_defaults", {})
        # To keep files small, a field is left out if it is at a default that says "nothing".
        self._empty = {name: value for name, value in self.defaults.items() if value in (None, False, "", ())}

    def write(self, value: Any, writer: Writer) -> dict[str, Any]:
        empty = self._empty
        return {
            name: kind.write(part, writer)
            for name, kind in self.fields.items()
            if (part := getattr(value, name)) is not empty.get(name, empty)
        }

    def read(self, entry: Any, reader: Reader) -> Any:
        self.check_names(entry)
        parts = {}
        try:
            for name, part in entry.items():
                parts[name] = self.fields[name].read(part, reader)
        except Damage as damage:
            damage.path = f".{name}{damage.path}"
            raise
        return self.make(**parts)

    def check_names(self, entry: Any) -> None:
        if type(entry) is not dict:
            raise wrong(entry, "an object")
        if not entry.keys() <= self.fields.keys():
            raise Damage(f"{min(entry.keys() - self.fields.keys())[:40]!r} is no field; a newer tilescope may know it")


class Columns(Kind):
    """Many records that are much alike. Each field is [lengths, values]: runs of records that agree on it."""

    def __init__(self, record: Record, most: int) -> None:
        self.record, self._most = record, most
        self._columns = {
            name: Row(None, lengths=ListOf(COUNT), values=ListOf(kind)) for name, kind in record.fields.items()
        }

    def write(self, value: Any, writer: Writer) -> dict[str, Any]:
        entry = {}
        for name, column in self._columns.items() if value else ():
            runs = [list(run) for _, run in groupby(map(attrgetter(name), value), id)]
            entry[name] = column.write((map(len, runs), (run[0] for run in runs)), writer)
        return entry

    def read(self, entry: Any, reader: Reader) -> list[Any]:
        self.record.check_names(entry)
        columns = {}
        for name, part in entry.items():
            lengths, values = self._columns[name].read(part, reader)
            check(len(lengths) == len(values), "runs have no values")
            check(sum(lengths) <= self._most, f"more than {self._most} records")
            columns[name] = list(chain.from_iterable(map(repeat, values, lengths)))
        counts = set(map(len, columns.values()))
        check(len(counts) <= 1, "the columns differ in length")
        defaults = self.record.defaults
        is_whole = all(name in columns or default is not dataclasses.MISSING for name, default in defaults.items())
        check(is_whole or not columns, "a column is missing")
        in_order = (columns.get(name, repeat(default)) for name, default in defaults.items())
        return list(islice(map(self.record.make, *in_order), sum(counts)))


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
            raise wrong(entry, f"a value tagged {' or '.join(self.kinds)}")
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
            raise wrong(entry, f"the number of one of the {self._name}")
        if (value := reader.values.get((self._name, entry))) is None:
            value = reader.values[self._name, entry] = self.kind.read(entries[entry], reader)
        return value

    def read_all(self, entries: list[Any], reader: Reader) -> list[Any]:
        return read_each_once(self, entries, reader, int)


class Coordinates(Row):
    """[x, y]. A launch names each of its cores several times, so those that were met before are remembered."""

    def __init__(self, make: Callable[..., Any], /, **fields: Kind) -> None:
        super().__init__(make, **fields)
        self._known: dict[tuple[int, int], Any] = {}

    def write(self, value: Any, writer: Writer) -> list[Any]:
        return [int(value[0]), int(value[1])]

    def read(self, entry: Any, reader: Reader) -> Any:
        is_pair = type(entry) is list and len(entry) == 2 and type(entry[0]) is type(entry[1]) is int
        if not is_pair or (value := self._known.get((entry[0], entry[1]))) is None:
            value = self._known[entry[0], entry[1]] = super().read(entry, reader)
        return value


class OnChip(Kind):
    """A core: [x, y], and then its chip's number unless that is 0."""

    def __init__(self, place: Coordinates, chip: Kind) -> None:
        self.place, self.chip = place, chip

    def write(self, value: Any, writer: Writer) -> list[Any]:
        return [int(part) for part in value]

    def read(self, entry: Any, reader: Reader) -> Any:
        if type(entry) is list and len(entry) == 3:
            return self.place.read(entry[:2], reader).on_chip(self.chip.read(entry[2], reader))
        return self.place.read(entry, reader)
