"""Reads the entries and the line table of clang's DWARF 4. pyelftools takes several times as long over them."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from elftools.dwarf import enums

from engine.machine.compiled import elf

_TAGS, _ATTRIBUTES, _FORMS = (
    {number: name for name, number in names.items() if name.startswith("DW_")}
    for names in (enums.ENUM_DW_TAG, enums.ENUM_DW_AT, enums.ENUM_DW_FORM)
)
_WIDTHS = {"data1": 1, "data2": 2, "data4": 4, "data8": 8, "flag": 1, "addr": 4, "sec_offset": 4, "ref4": 4}
_LENGTH_WIDTHS = {"block1": 1, "block2": 2, "block4": 4}
_UNIT_HEADER_BYTES = 11
# The opcodes of a line table, and then two of the extended ones.
_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN = range(6)
_CONST_ADD_PC, _FIXED_ADVANCE_PC, _SET_PROLOGUE_END = 8, 9, 10
_END_SEQUENCE, _SET_ADDRESS = 1, 2


@dataclass(eq=False, slots=True)
class Entry:
    tag: str
    attributes: dict[str, Any]  # A reference to another entry is that entry's offset.
    parent: "Entry | None"
    unit: dict[int, "Entry"]  # Every entry, by its offset.
    children: list["Entry"] = field(default_factory=list)

    def follow(self, attribute: str) -> "Entry":
        return self.unit[self.attributes[attribute]]


class Row(NamedTuple):
    """Of the line table."""

    address: int
    file: tuple[bytes, bytes]  # Its folder and its name.
    line: int
    ends_prologue: bool
    ends_sequence: bool
    column: int = 0


class Cursor:
    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data, self.position = data, position

    def take(self, size: int) -> bytes:
        self.position += size
        return self.data[self.position - size : self.position]

    def fixed(self, size: int, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), "little", signed=signed)

    def leb128(self, signed: bool = False) -> int:
        value = shift = 0
        while True:
            byte = self.data[self.position]
            self.position += 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value

    def text(self) -> bytes:
        return self.take(self.data.index(0, self.position) + 1 - self.position)[:-1]


class Unit(NamedTuple):
    entries: list[Entry]  # Its own comes first.
    rows: Iterator[Row]
    files: list[tuple[bytes, bytes]]
    ranges: bytes

    def addresses_of(self, entry: Entry) -> Iterator[tuple[int, int]]:
        """Where each run of its code starts and ends."""
        if "DW_AT_ranges" in entry.attributes:
            pairs = struct.iter_unpack("<II", memoryview(self.ranges)[entry.attributes["DW_AT_ranges"] :])
            yield from takewhile(any, pairs)
        elif start := entry.attributes.get("DW_AT_low_pc"):
            yield start, start + entry.attributes["DW_AT_high_pc"]


def read(binary: Path) -> Unit:
    """The first unit."""
    sections = dict(elf.sections_of(binary))
    entries = _entries(Cursor(sections[".debug_info"]), sections[".debug_abbrev"], sections[".debug_str"])
    rows, files = _line_table(Cursor(sections[".debug_line"], entries[0].attributes["DW_AT_stmt_list"]))
    return Unit(entries, rows, files, sections.get(".debug_ranges", b""))


def _abbreviations(cursor: Cursor) -> dict[int, tuple[str, bool, list[tuple[str, str]]]]:
    """For each code: the tag, whether it has children, and the name and form of each attribute."""
    found = {}
    while code := cursor.leb128():
        tag, has_children, attributes = _TAGS.get(cursor.leb128(), ""), bool(cursor.fixed(1)), []
        while (pair := (cursor.leb128(), cursor.leb128())) != (0, 0):
            attributes.append((_ATTRIBUTES.get(pair[0], ""), _FORMS[pair[1]].removeprefix("DW_FORM_")))
        found[code] = tag, has_children, attributes
    return found


def _entries(cursor: Cursor, abbreviations: bytes, strings: bytes) -> list[Entry]:
    end, _version, start = cursor.fixed(4) + 4, cursor.fixed(2), cursor.fixed(4)
    layouts, cursor.position = _abbreviations(Cursor(abbreviations, start)), _UNIT_HEADER_BYTES
    unit: dict[int, Entry] = {}
    parent = None
    while (offset := cursor.position) < end:
        if not (code := cursor.leb128()):
            parent = parent and parent.parent
            continue
        tag, has_children, attributes = layouts[code]
        entry = unit[offset] = Entry(
            tag, {name: _value(cursor, form, strings) for name, form in attributes}, parent, unit
        )
        if parent:
            parent.children.append(entry)
        parent = entry if has_children else parent
    return list(unit.values())


def _value(cursor: Cursor, form: str, strings: bytes) -> int | bytes:
    if form in _WIDTHS:
        return cursor.fixed(_WIDTHS[form])
    if form == "strp":
        start = cursor.fixed(4)
        return strings[start : strings.index(0, start)]
    if form == "flag_present":
        return True
    if form in ("udata", "sdata"):
        return cursor.leb128(signed=form == "sdata")
    if form in ("exprloc", "block", *_LENGTH_WIDTHS):
        return cursor.take(cursor.fixed(_LENGTH_WIDTHS[form]) if form in _LENGTH_WIDTHS else cursor.leb128())
    if form == "string":
        return cursor.text()
    raise ValueError(f"DWARF's form {form} is not known")


def _line_table(cursor: Cursor) -> tuple[Iterator[Row], list[tuple[bytes, bytes]]]:
    end = cursor.fixed(4) + cursor.position
    _version, _header_bytes, stride, _operations, _is_statement = map(cursor.fixed, (2, 4, 1, 1, 1))
    line_base, line_range, first_special = cursor.fixed(1, signed=True), cursor.fixed(1), cursor.fixed(1)
    operand_counts, folders, files = cursor.take(first_special - 1), [b"", *iter(cursor.text, b"")], []
    for name in iter(cursor.text, b""):
        folder, _time, _size = (cursor.leb128() for _ in range(3))
        files.append((folders[folder], name))
    return _rows(cursor, end, files, operand_counts, (stride, line_base, line_range, first_special)), files


def _rows(
    cursor: Cursor, end: int, files: list[tuple[bytes, bytes]], operand_counts: bytes, encoding: tuple[int, ...]
) -> Iterator[Row]:
    stride, line_base, line_range, first_special = encoding
    address, file, line, column, ends_prologue = 0, 1, 1, 0, False
    while cursor.position < end:
        opcode = cursor.fixed(1)
        if opcode >= first_special:
            instructions, lines = divmod(opcode - first_special, line_range)
            address, line = address + stride * instructions, line + line_base + lines
        if opcode >= first_special or opcode == _COPY:
            yield Row(address, files[file - 1], line, ends_prologue, ends_sequence=False, column=column)
            ends_prologue = False
        elif opcode == _EXTENDED:
            extended, *operand = cursor.take(cursor.leb128())
            if extended == _SET_ADDRESS:
                address = int.from_bytes(operand, "little")
            elif extended == _END_SEQUENCE:
                yield Row(address, files[file - 1], line, ends_prologue, ends_sequence=True)
                address, file, line, column, ends_prologue = 0, 1, 1, 0, False
        elif opcode == _ADVANCE_PC:
            address += stride * cursor.leb128()
        elif opcode == _FIXED_ADVANCE_PC:
            address += cursor.fixed(2)
        elif opcode == _CONST_ADD_PC:
            address += stride * ((255 - first_special) // line_range)
        elif opcode == _ADVANCE_LINE:
            line += cursor.leb128(signed=True)
        elif opcode == _SET_FILE:
            file = cursor.leb128()
        elif opcode == _SET_COLUMN:
            column = cursor.leb128()
        elif opcode == _SET_PROLOGUE_END:
            ends_prologue = True
        else:
            for _ in range(operand_counts[opcode - 1]):
                cursor.leb128()
