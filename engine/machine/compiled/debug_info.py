"""What a binary's DWARF says of its lines, its kernel functions' variables, and the parameters of the API."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.cache import computed_once
from engine.events.code import Form, Parameter, Scope, Variable
from engine.machine.compiled import dwarf
from engine.machine.compiled.dwarf import Entry
from engine.machine.compiled.state import CODE_BASE
from engine.placement.allocator import Line

_FROM_FRAME_BASE = b"\x91"  # DW_OP_fbreg, which an offset follows.
_NOWHERE = Line("", 0)
_REGISTERS, _MOST_FIELDS, _DEEPEST = 8, 16, 3
_ALIASES = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_enumeration_type")
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
_ENCODINGS = {2: Form.BOOLEAN, 4: Form.FLOAT, 5: Form.SIGNED, 6: Form.SIGNED}
_NAMES_CB = re.compile(r"(^|_)(i|o)?(cb|dfb)\d?(_id|id|_index|_scaler|_[a-z]\d?|_in\d?|_out)?$|^operand\w?$|^output$")
_NAMES_ADDRESS = re.compile(r"addr(ess)?(_multicast)?$")
_CB_CLASSES = ("CircularBuffer", "DataflowBuffer")
SETS_UP_MACRO = "program"  # The method with which every low-level init fills the macro expander.


class Function(NamedTuple):
    """Its place, like every place in code here, is the number of an instruction."""

    start: int
    name: str
    parameters: tuple[Parameter, ...]  # Of a function of the API: one for each of a call's words.
    variables: tuple[tuple[range, int, Variable], ...]  # Of a kernel's: where each exists, and its line.
    low_level: frozenset[str] = frozenset()  # The vendor's `_llk_` functions that it is or has inlined.
    vector_headers: frozenset[int] = frozenset()  # The numbers of the files that such functions of the SFPU lie in.


@dataclass
class DebugInfo:
    places: list[int]
    lines: list[Line]  # From each of `places` to the next.
    columns: list[int]
    line_starts: np.ndarray
    functions: list[Function]

    def line_at(self, place: int) -> Line:
        return self.lines[bisect_right(self.places, place) - 1] if self.places else _NOWHERE

    def column_at(self, place: int) -> int:
        return self.columns[bisect_right(self.places, place) - 1] if self.places else 0

    def function_at(self, place: int) -> Function:
        position = bisect_right(self.functions, place, key=lambda function: function.start)
        return self.functions[position - 1] if position else Function(0, "", (), ())

    def scope_at(self, place: int) -> Scope:
        function, line = self.function_at(place), self.line_at(place)
        # A variable has no value until its line has run.
        seen = (one for within, declared, one in function.variables if place in within and declared < line.number)
        return Scope(function.name, line, tuple(seen))


def debug_info_of(binary: Path, library_start: int) -> DebugInfo:
    """DWARF is slow to read, so what it says is kept beside the binary."""
    return computed_once(binary.with_suffix(".places"), lambda: _read(binary, library_start))


def _read(binary: Path, library_start: int) -> DebugInfo:
    entries, rows, *_ = dwarf.read(binary)
    places, lines, columns, starts = _lines(rows, _text(entries[0], "DW_AT_comp_dir"))
    defined = (entry for entry in entries if entry.tag == "DW_TAG_subprogram" and _extent(entry))
    functions = sorted((_function(entry, library_start) for entry in defined), key=lambda one: one.start)
    return DebugInfo(places, lines, columns, np.array(starts, np.int64), functions)


def inlined_calls(binary: Path) -> list[tuple[range, Line]]:
    """Each run of instructions that is an inlined function's, with the line that calls it. Inner ones come first."""
    unit, found = dwarf.read(binary), []
    folder = _text(unit.entries[0], "DW_AT_comp_dir")
    for entry in (one for one in reversed(unit.entries) if one.attributes.get("DW_AT_call_line")):
        file = _path(folder, *unit.files[entry.attributes["DW_AT_call_file"] - 1])
        for start, end in unit.addresses_of(entry):
            found.append(
                (range(start - CODE_BASE >> 2, end - CODE_BASE >> 2), Line(file, entry.attributes["DW_AT_call_line"]))
            )
    return found


def _lines(rows: Iterable[dwarf.Row], working_folder: str) -> tuple[list[int], list[Line], list[int], list[int]]:
    found, columns = dict[int, Line](), dict[int, int]()
    starts, last, in_body = [], None, False
    for row in rows:
        if row.ends_sequence:
            last, in_body = None, False
        elif row.line and row.address >= CODE_BASE:
            place, in_body = row.address - CODE_BASE >> 2, in_body or row.ends_prologue
            found[place], columns[place] = Line(_path(working_folder, *row.file), row.line), row.column
            if in_body and found[place] != last:
                starts.append(place)
                last = found[place]
    places = sorted(found)
    return places, [found[place] for place in places], [columns[place] for place in places], starts


@cache
def _path(working_folder: str, folder: bytes, name: bytes) -> str:
    return os.path.realpath(os.path.join(working_folder, os.fsdecode(folder), os.fsdecode(name)))


def _declaration(entry: Entry, attribute: str) -> Entry | None:
    """The entry that has the attribute: this one, or one that it completes."""
    while attribute not in entry.attributes:
        link = next((name for name in ("DW_AT_abstract_origin", "DW_AT_specification") if name in entry.attributes), "")
        if not link:
            return None
        entry = entry.follow(link)
    return entry


def _value(entry: Entry, attribute: str) -> Any:
    owner = _declaration(entry, attribute)
    return owner.attributes[attribute] if owner else None


def _text(entry: Entry, attribute: str = "DW_AT_name") -> str:
    return os.fsdecode(_value(entry, attribute) or b"")


def _type(entry: Entry) -> Entry | None:
    """Without its aliases and qualifiers."""
    while (owner := _declaration(entry, "DW_AT_type")) is not None:
        entry = owner.follow("DW_AT_type")
        if entry.tag not in _ALIASES:
            return entry
    return None


def _extent(entry: Entry) -> range:
    """It is empty for code that the linker dropped."""
    if "DW_AT_high_pc" not in entry.attributes or not CODE_BASE <= entry.attributes["DW_AT_low_pc"] < 0xFFFFFFF0:
        return range(0)
    start = entry.attributes["DW_AT_low_pc"] - CODE_BASE >> 2
    return range(start, start + entry.attributes["DW_AT_high_pc"] // 4)


def _form(name: str, kind: Entry) -> Form:
    if kind.tag in _POINTERS or _NAMES_ADDRESS.search(name):
        return Form.ADDRESS
    return _ENCODINGS.get(_value(kind, "DW_AT_encoding"), Form.UNSIGNED)


def _function(entry: Entry, library_start: int) -> Function:
    extent, name = _extent(entry), _text(entry).partition("<")[0]
    declared = _declaration(entry, "DW_AT_name")
    owner = declared.parent if declared else None
    class_name = _text(owner).partition("<")[0] if owner is not None and owner.tag in _RECORDS else ""
    name = f"{class_name}::{name}" if class_name else "lambda" if name == "operator()" else name
    if extent.start < library_start:
        return Function(extent.start, name, (), tuple(_variables(entry, extent)))
    parts = [part for one in _with_inlined(entry) if (part := _declaration(one, "DW_AT_name"))]
    low_level = frozenset(one for one in map(_text, parts) if one.startswith("_llk_") or one == SETS_UP_MACRO)
    headers = frozenset(
        _value(part, "DW_AT_decl_file") for part in parts if part.parent and _text(part.parent) == "sfpu"
    )
    return Function(extent.start, name, _parameters(entry, class_name in _CB_CLASSES), (), low_level, headers)


def _with_inlined(entry: Entry) -> Iterator[Entry]:
    yield entry
    for child in entry.children:
        if child.tag in ("DW_TAG_inlined_subroutine", "DW_TAG_lexical_block"):
            yield from _with_inlined(child)


def _parameters(entry: Entry, is_of_cb: bool) -> tuple[Parameter, ...]:
    unused, result = Parameter("", Form.UNUSED), _type(entry)
    found = [Parameter("cb", Form.CB) if is_of_cb else unused]
    # The compiler may have changed how a private function is called.
    if "DW_AT_calling_convention" in entry.attributes:
        return tuple(found)
    if result is not None and (_value(result, "DW_AT_byte_size") or 0) > 8:
        found.append(unused)
    for child in entry.children:
        if child.tag != "DW_TAG_formal_parameter" or (kind := _type(child)) is None:
            continue
        name, size = _text(child), _value(kind, "DW_AT_byte_size") or 4
        if kind.tag in _RECORDS:
            found += [unused] * (2 if 4 < size <= 8 else 1 if size > 1 or _fields(kind) else 0)
        elif name in ("this", "") or (kind.tag in _POINTERS and getattr(_type(kind), "tag", "") in _RECORDS):
            found += [unused] * (size // 4 or 1)
        else:
            form = Form.CB if _NAMES_CB.search(name) and kind.tag not in _POINTERS else _form(name, kind)
            found += [Parameter(name, Form.WIDE)] * (size == 8) + [Parameter(name, form)]
    return tuple(found[: 1 + _REGISTERS])


def _variables(entry: Entry, extent: range) -> Iterator[tuple[range, int, Variable]]:
    for child in entry.children:
        if child.tag == "DW_TAG_lexical_block":
            yield from _variables(child, _extent(child) or extent)
        elif child.tag in ("DW_TAG_variable", "DW_TAG_formal_parameter") and (kind := _type(child)) is not None:
            name, location = _text(child), _value(child, "DW_AT_location")
            declared = _value(child, "DW_AT_decl_line") or 0 if child.tag == "DW_TAG_variable" else 0
            if isinstance(constant := _value(child, "DW_AT_const_value"), int):
                yield extent, declared, Variable(name, Form.TEXT, text=str(constant))
            elif name and not name.startswith("__") and (offset := _frame_offset(location)) is not None:
                yield from ((extent, declared, one) for one in _scalars(name, kind, offset, _DEEPEST))


def _frame_offset(location: object) -> int | None:
    """Where a variable lies, if it has one plain place in its function's frame."""
    if not isinstance(location, bytes) or not location.startswith(_FROM_FRAME_BASE):
        return None
    cursor = dwarf.Cursor(location, len(_FROM_FRAME_BASE))
    offset = cursor.leb128(signed=True)
    return offset if cursor.position == len(location) else None


def _fields(kind: Entry) -> list[Entry]:
    return [child for child in kind.children if isinstance(_value(child, "DW_AT_data_member_location"), int)]


def _scalars(name: str, kind: Entry | None, offset: int, depth: int) -> list[Variable]:
    """A record or an array is shown as its first fields."""
    if kind is None or not depth:
        return []
    if kind.tag in _RECORDS:
        parts = [
            (f"{name}.{_text(field)}".rstrip("."), _type(field), _value(field, "DW_AT_data_member_location"))
            for field in _fields(kind)
        ]
    elif kind.tag == "DW_TAG_array_type":
        element, count = _type(kind), _value(kind.children[0], "DW_AT_count")
        pitch = (element and _value(element, "DW_AT_byte_size")) or 4
        parts = [
            (f"{name}[{n}]", element, n * pitch)
            for n in range(min(count if isinstance(count, int) else 0, _MOST_FIELDS))
        ]
    else:
        return [Variable(name, _form(name, kind), offset, _value(kind, "DW_AT_byte_size") or 4)]
    return [one for part, inner, at in parts for one in _scalars(part, inner, offset + at, depth - 1)][:_MOST_FIELDS]
