"""Where each of a run of bytes last came from."""

from typing import NamedTuple

from engine.hardware.addresses import is_dram, split_address
from engine.recording.snapshots import Snapshot
from engine.recording.writes import Write


class Page(NamedTuple):
    snapshot: Snapshot
    number: int


class Piece(NamedTuple):
    """Bytes [start, end) as a write or a snapshot's page left them. `origin` is the address of its first byte."""

    start: int
    end: int
    origin: int
    source: Write | Page
    stale: bool = False


class Gaps:
    """The parts of a range of addresses that no piece covers yet."""

    def __init__(self, start: int, end: int) -> None:
        self.open = [(start, end)]
        self.pieces: list[Piece] = []

    @property
    def extent(self) -> tuple[int, int]:
        """The address and size of a range that holds them all."""
        return self.open[0][0], self.open[-1][1] - self.open[0][0]

    def take(self, origin: int, end: int, source: Write | Page, stale: bool) -> None:
        remaining = []
        for low, high in self.open:
            if high <= origin or end <= low:
                remaining.append((low, high))
                continue
            self.pieces.append(Piece(max(low, origin), min(high, end), origin, source, stale))
            remaining += [gap for gap in ((low, origin), (end, high)) if gap[0] < gap[1]]
        self.open = remaining

    def take_pages(self, snapshots: list[Snapshot], stale: bool) -> None:
        for snapshot in snapshots:
            if not self.open or (buffer := snapshot.buffer) is None or snapshot.pages is None:
                continue
            (node, low), pitch = split_address(self.open[0][0]), buffer.pages.pitch
            base = self.open[0][0] - low
            if is_dram(node) != buffer.pages.in_dram or not pitch:
                continue
            first = buffer.address + max(low - buffer.address, 0) // pitch * pitch
            for offset in range(first, min(self.open[-1][1] - base, buffer.end), pitch):
                if found := buffer.page_at(base + offset):
                    self.take(base + offset, base + offset + buffer.page_bytes, Page(snapshot, found[0]), stale)

    def split_off(self, spans: list[tuple[int, int]]) -> "Gaps":
        """Hand the parts that lie in these spans to another object, which adds to the same pieces."""
        inside = Gaps(0, 0)
        inside.open, inside.pieces = [], self.pieces
        for start, end in sorted(spans):
            inside.open += [(max(low, start), min(high, end)) for low, high in self.open if low < end and start < high]
            outside = ((low, min(high, start), max(low, end), high) for low, high in self.open)
            self.open = [gap for ends in outside for gap in (ends[:2], ends[2:]) if gap[0] < gap[1]]
        return inside
