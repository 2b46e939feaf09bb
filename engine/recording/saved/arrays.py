"""The kinds of value whose bytes lie in the file's blocks."""

from typing import Any

import numpy as np

from engine.recording.saved.composites import ListOf, Row
from engine.recording.saved.container import BLOCK_BYTES, StoredBytes, check
from engine.recording.saved.kinds import COUNT, Kind, OneOf, Reader, Writer

_NUMBERS = ("|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8")
_ROWS_AT_A_TIME = 1 << 17  # A whole column would take fresh memory, which is slow to touch.


class Array(Kind):
    """[start, type, shape], in C order."""

    def __init__(self, dimensions: int, *types: str) -> None:
        self._row = Row(None, start=COUNT, type=OneOf(types or _NUMBERS), shape=ListOf(COUNT, dimensions, dimensions))

    def write(self, value: np.ndarray, writer: Writer) -> list[Any]:
        value = np.ascontiguousarray(value)
        key = (value.ctypes.data, value.nbytes)
        start = writer.places[key][0] if key in writer.places else writer.blocks.add(value)
        if value.ndim > 1:
            # Tensors that are views of one another are stored once.
            writer.places[key] = (start, value)
        return [start, value.dtype.str, list(value.shape)]

    def read(self, entry: Any, reader: Reader) -> np.ndarray:
        start, dtype, shape = self._row.read(entry, reader)
        array = reader.array(start, np.dtype(dtype), shape)
        check(array.dtype != bool or array.view(np.uint8).max(initial=0) <= 1, "a flag is neither 0 nor 1")
        return array


class Table(Kind):
    """[start, rows], one whole column after another. The manifest lists the columns, and one that it lacks is zero."""

    _ROW = Row(None, start=COUNT, rows=COUNT)

    def __init__(self, name: str, row: np.dtype) -> None:
        self.name, self._row = name, row
        self.columns = {column: row[column].str for column in row.names or ()}

    def write(self, value: np.ndarray, writer: Writer) -> list[int]:
        start = writer.blocks.size
        for column in self.columns if len(value) else ():
            for first in range(0, len(value), _ROWS_AT_A_TIME):
                writer.blocks.add(value[column][first : first + _ROWS_AT_A_TIME])
        return [start, len(value)]

    def read(self, entry: Any, reader: Reader) -> np.ndarray:
        start, rows = self._ROW.read(entry, reader)
        stored = reader.columns[self.name] if rows else {}
        check(stored.items() <= self.columns.items(), f"the {self.name} have unknown columns")
        check(rows * self._row.itemsize <= 2 * reader.allowance, f"there is no room for {rows:,} rows")
        table = np.zeros(rows, self._row)
        for column in stored:
            cells = table[column]
            reader.spend(cells.nbytes)
            for first in range(0, rows, _ROWS_AT_A_TIME):
                part = cells[first : first + _ROWS_AT_A_TIME]
                part[:] = reader.blocks.read(start, part.nbytes).view(part.dtype)
                start += part.nbytes
        return table


class Run(Kind):
    """[start, size] of bytes that stay in the file until they are sliced."""

    _ROW = Row(None, start=COUNT, size=COUNT)

    def write(self, value: Any, writer: Writer) -> list[int]:
        start = writer.blocks.size
        if isinstance(value, Written):
            return [value.start, len(value)]
        if isinstance(value, np.ndarray) and value.flags.c_contiguous:
            # What the host wrote is also a tensor's snapshot.
            writer.places[value.ctypes.data, value.nbytes] = (start, value)
        for offset in range(0, len(value), BLOCK_BYTES):
            writer.blocks.add(value[offset : offset + BLOCK_BYTES])
        return [start, len(value)]

    def read(self, entry: Any, reader: Reader) -> StoredBytes:
        return StoredBytes(reader.blocks, *self._ROW.read(entry, reader))


class Written:
    """Results that go straight into the blocks, since those of a large launch would not fit in memory."""

    def __init__(self, writer: Writer) -> None:
        self._blocks, self.start, self._size = writer.blocks, writer.blocks.size, 0

    def add(self, array: np.ndarray) -> int:
        self._size += array.nbytes
        return self._blocks.add(array) - self.start

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice, /) -> np.ndarray:
        raise NotImplementedError
