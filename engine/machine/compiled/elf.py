"""Reads what the machine needs of an object file or a binary."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

# pyelftools would take longer than most kernels run.
_SECTION_TABLE_FIELDS, _SECTION_WORDS, _ZEROS = 32, 10, 8
_SYMBOL = np.dtype([("name", "<u4"), ("value", "<u4"), ("size", "<u4"), ("details", "<u2"), ("section", "<u2")])


class Symbol(NamedTuple):
    address: int
    size: int
    section: int


class Contents(NamedTuple):
    code: bytes
    data: bytes
    symbols: dict[str, Symbol]
    kernel_sections: set[int]


def sections_of(file: Path) -> list[tuple[str, bytes]]:
    """The name and the contents of each, by its number."""
    content = file.read_bytes()
    start, count, of_names = struct.unpack_from("<I12xHH", content, _SECTION_TABLE_FIELDS)
    headers = np.frombuffer(content, np.uint32, count * _SECTION_WORDS, start).reshape(count, _SECTION_WORDS).tolist()
    parts = [bytes(size) if kind == _ZEROS else content[at : at + size] for _, kind, _, _, at, size, *_ in headers]
    return [(_name(parts[of_names], header[0]), part) for header, part in zip(headers, parts, strict=True)]


def _name(names: bytes, start: int) -> str:
    return names[start : names.index(0, start)].decode()


def read(file: Path) -> Contents:
    sections = sections_of(file)
    by_name = dict(sections)
    code, data, table, names = (by_name.get(name, b"") for name in (".text", ".data", ".symtab", ".strtab"))
    rows = np.frombuffer(table, _SYMBOL)
    # Those with no details are local labels, of which DWARF has thousands.
    symbols = {
        _name(names, start): Symbol(address, size, section)
        for start, address, size, _, section in rows[rows["details"] != 0].tolist()
    }
    return Contents(code, data, symbols, {n for n, (name, _) in enumerate(sections) if name == ".kernel"})
