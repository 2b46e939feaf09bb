"""The writes of one launch, and an index of them by address."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.effects.effect import Rule
from engine.events.tables import NONE
from engine.placement.allocator import Buffer
from engine.recording.launches import Launch

_BUCKET_SHIFT = 12


class Source(NamedTuple):
    """A row of the SOURCE table."""

    address: int
    size: int
    operand: int
    before: int


class Write(NamedTuple):
    """A row of a launch's WRITE table."""

    launch: Launch
    number: int

    @property
    def row(self) -> np.void:
        return self.launch.events.writes[self.number]

    @property
    def rule(self) -> Rule:
        return self.launch.events.rules[int(self.row["rule"])]

    @property
    def address(self) -> int:
        return int(self.row["target"])

    @property
    def size(self) -> int:
        return int(self.row["size"])

    @property
    def step(self) -> int:
        return self.launch.step_of_write(int(self.row["landed"]))

    @property
    def is_copy(self) -> bool:
        return bool(self.row["result"] == NONE)

    @property
    def source_rows(self) -> np.ndarray:
        row = self.row
        return self.launch.events.sources[row["sources"] : row["sources"] + row["source_count"]]

    @property
    def sources(self) -> list[Source]:
        return [Source(*row) for row in self.source_rows.tolist()]

    def copied_from(self, address: int) -> int:
        """Where the byte came from that a copy put at this address."""
        return self.sources[0].address + address - self.address


class WriteIndex:
    """Positions in its arrays are the numbers of the writes."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        writes = launch.events.writes
        self.starts = np.ascontiguousarray(writes["target"])
        self.ends = self.starts + writes["size"]
        self.steps = launch.step_of_write(writes["landed"].astype(np.int64))
        # A write is listed under each bucket of addresses that it reaches into.
        first = self.starts >> _BUCKET_SHIFT
        numbers, buckets = _ranges(first, (self.ends - 1 >> _BUCKET_SHIFT) - first + 1)
        order = buckets.argsort(kind="stable")
        self._buckets, self._numbers = buckets[order], numbers[order]
        self._page_steps: dict[Buffer, tuple[np.ndarray, np.ndarray]] = {}

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.starts, self.ends, self.steps, self._buckets, self._numbers))

    def overlapping(self, address: int, size: int, before: int | None = None, step: int | None = None) -> np.ndarray:
        """The numbers of the writes to these bytes, oldest first: those before a write, or up to a step."""
        low, high = address >> _BUCKET_SHIFT, address + size - 1 >> _BUCKET_SHIFT
        first, last = self._buckets.searchsorted((low, high + 1))
        numbers = self._numbers[first:last]
        if before is not None:
            numbers = numbers[: numbers.searchsorted(before)] if low == high else numbers[numbers < before]
        hits = (self.starts[numbers] < address + size) & (self.ends[numbers] > address)
        if step is not None:
            hits &= self.steps[numbers] <= step
        if low == high:
            return numbers[hits]
        numbers = np.sort(numbers[hits], kind="stable")
        return numbers[np.diff(numbers, prepend=-1) > 0]

    def newest_first(self, numbers: np.ndarray) -> Iterator[int]:
        """Leaves out a write if a newer one has the very same bytes, as each lap of a CB does."""
        yield from numbers[-1:].tolist()
        older = numbers[-2::-1]
        if len(older) > 8:
            starts = self.starts[older]
            runs = (starts - starts.min() << 31) + self.ends[older] - starts
            older = older[np.sort(np.unique(runs, return_index=True)[1])]
        yield from older.tolist()

    def write(self, number: int) -> Write:
        return Write(self._launch, int(number))

    def page_steps(self, buffer: Buffer) -> tuple[np.ndarray, np.ndarray]:
        """For each page, the steps of the first and the last write to it; -1 if there is none."""
        if buffer not in self._page_steps:
            addresses = buffer.page_addresses()[:, 0]
            order = addresses.argsort()
            low = (addresses[order] + buffer.page_bytes).searchsorted(self.starts, side="right")
            numbers, positions = _ranges(low, np.maximum(addresses[order].searchsorted(self.ends) - low, 0))
            first, last = np.full(len(order), np.iinfo(np.int64).max), np.full(len(order), -1)
            np.minimum.at(first, order[positions], self.steps[numbers])
            np.maximum.at(last, order[positions], self.steps[numbers])
            self._page_steps[buffer] = np.minimum(first, last), last
        return self._page_steps[buffer]


def _ranges(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every member of some ranges: the number of its range, and itself."""
    owners = np.arange(len(starts)).repeat(counts)
    return owners, np.arange(len(owners)) + (starts - counts.cumsum() + counts)[owners]
