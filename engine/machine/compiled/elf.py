"""Reads what the machine needs of an object file or a binary."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from elftools.elf.elffile import ELFFile

# pyelftools reads symbols one at a time, which would take longer than most kernels run.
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


def read(file: Path) -> Contents:
    with file.open("rb") as stream:
        sections = list(ELFFile(stream).iter_sections())
        by_name = {section.name: section for section in sections}
        wanted = (".text", ".data", ".symtab", ".strtab")
        code, data, table, names = (by_name[name].data() if name in by_name else b"" for name in wanted)
    symbols = {
        names[start : names.index(0, start)].decode(): Symbol(address, size, section)
        for start, address, size, _, section in np.frombuffer(table, _SYMBOL).tolist()
    }
    return Contents(code, data, symbols, {n for n, section in enumerate(sections) if section.name == ".kernel"})
