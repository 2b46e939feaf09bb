"""Buffers, and the first-fit allocator that gives each the same address range in every bank."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.hardware.addresses import Word, chip_of, split_address
from engine.placement.pages import PageMap

_CALLERS_NAMED, _OPS_NAMED = 2, 4

GLOBAL_SEMAPHORE = "the global semaphore"  # As a buffer's label.


class Line(NamedTuple):
    """A line of source."""

    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file.replace(chr(92), '/').rpartition('/')[2]}:{self.number}"


class Event(NamedTuple):
    """When and where the script allocated or freed something: before launch number `launch` of op number `op`."""

    op: int
    launch: int
    line: Line
    callers: tuple[Line, ...] = ()  # The script's lines that led to `line`, innermost first.

    @property
    def place(self) -> str:
        return " ← ".join(map(str, (self.line, *self.callers[:_CALLERS_NAMED])))


@dataclass(eq=False)
class Buffer:
    label: str
    pages: PageMap
    page_count: int
    page_bytes: int
    address: int
    size: int  # in each bank
    allocated: Event
    freed: Event | None = None

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def chip(self) -> int:
        return chip_of(self.pages.nodes[0])

    def page_address(self, page: Word) -> Word:
        return self.pages.locate(page) + self.address

    def page_addresses(self) -> np.ndarray:
        return self.page_address(np.arange(self.page_count))[:, None]

    def page_at(self, address: int) -> tuple[int, int] | None:
        """The page at a NoC address and the byte in it; None outside the pages."""
        node, offset = split_address(address)
        if not self.address <= offset < self.end or node not in self.pages.nodes:
            return None
        slot, byte = divmod(offset - self.address, self.pages.pitch)
        page = self.pages.page_at(self.pages.nodes.index(node), slot)
        inside = slot * self.pages.pitch < self.pages.bank_bytes(self.page_count) and byte < self.page_bytes
        return (page, byte) if inside and 0 <= page < self.page_count else None

    def alive_at(self, op: int, launch: int) -> bool:
        return self.allocated[:2] <= (op, launch) and (self.freed is None or (op, launch) < self.freed[:2])

    def describe(self) -> str:
        return f"{self.label} (allocated at {self.allocated.place}, op {self.allocated.op})"


class Allocator:
    """DRAM fills from the bottom and L1 from the top."""

    def __init__(self, base: int, end: int, from_top: bool) -> None:
        self.base, self.end, self._from_top = base, end, from_top
        self.holes = [(base, end)]
        self.buffers: list[Buffer] = []  # by address

    def find_room(self, size: int) -> int | None:
        for start, end in reversed(self.holes) if self._from_top else self.holes:
            if end - start >= size:
                return end - size if self._from_top else start
        return None

    def add(self, buffer: Buffer) -> None:
        if not buffer.size:
            return
        position = bisect_right(self.holes, buffer.address, key=lambda hole: hole[0]) - 1
        start, end = self.holes[position]
        remains = [(start, buffer.address), (buffer.end, end)]
        self.holes[position : position + 1] = [hole for hole in remains if hole[0] < hole[1]]
        self.buffers.insert(self._position(buffer.address), buffer)

    def remove(self, buffer: Buffer) -> None:
        if not buffer.size:
            return
        del self.buffers[self._position(buffer.address) - 1]
        start, end = buffer.address, buffer.end
        first = last = bisect_left(self.holes, (start, end))
        if first and self.holes[first - 1][1] == start:
            first -= 1
            start = self.holes[first][0]
        if last < len(self.holes) and self.holes[last][0] == end:
            end = self.holes[last][1]
            last += 1
        self.holes[first:last] = [(start, end)]

    def buffer_at(self, offset: int) -> Buffer | None:
        position = self._position(offset)
        return self.buffers[position - 1] if position and offset < self.buffers[position - 1].end else None

    def buffers_between(self, start: int, end: int) -> list[Buffer]:
        candidates = self.buffers[max(self._position(start) - 1, 0) : self._position(end - 1)]
        return [buffer for buffer in candidates if buffer.end > start]

    @property
    def free(self) -> int:
        return sum(end - start for start, end in self.holes)

    @property
    def largest_hole(self) -> int:
        return max((end - start for start, end in self.holes), default=0)

    def occupants(self, most: int = 4) -> str:
        """Buffers that are alike, and were allocated at the same place, are named together."""
        alike: dict[tuple[int, str, str], list[int]] = {}
        for buffer in self.buffers:
            alike.setdefault((buffer.size, buffer.label, buffer.allocated.place), []).append(buffer.allocated.op)
        largest, named = sorted(alike.items(), key=lambda group: -group[0][0] * len(group[1])), []
        for (size, label, place), ops in largest[:most]:
            numbers = ", ".join(map(str, sorted(ops)[:_OPS_NAMED])) + (", …" if len(ops) > _OPS_NAMED else "")
            times, noun = (f"{len(ops)} × ", "ops") if len(ops) > 1 else ("", "op")
            named.append(f"{times}{size:,} B a bank for {label} (allocated at {place}, {noun} {numbers})")
        if largest[most:]:
            named.append(f"{sum(len(ops) for _, ops in largest[most:])} smaller")
        return "; ".join(named) or "none"

    def _position(self, offset: int) -> int:
        return bisect_right(self.buffers, offset, key=lambda buffer: buffer.address)
