"""The buffers that ttnn's allocator holds, and what we know of the tensor in each."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from engine.effects.effect import Region
from engine.effects.marks import DATA, UNWRITTEN
from engine.hardware.addresses import NODE_COUNT
from engine.hosts.installed.boot.chip_mapping import ChipMapping
from engine.hosts.installed.decode.inner_ops import Place
from engine.hosts.installed.tensors import specs
from engine.hosts.installed.tensors.specs import Told
from engine.machine.interface import KnownBytes
from engine.placement.allocator import GLOBAL_SEMAPHORE, Buffer, Event
from engine.placement.pages import PageMap
from engine.placement.spec import TensorSpec
from engine.recording.findings import Finding
from engine.recording.snapshots import Snapshot
from engine.runtime.session import Session

Key = tuple[int, bool, int]  # A chip, and a place there.
MOST_ALIGNMENT = 64
_MOST_JUST_FREED = 16
# A smaller tensor is quicker to copy. Of a larger one, which must be put back whole, a launch may read very little.
_WORTH_SHARING = range(64 << 10, 64 << 20)


@dataclass(eq=False)
class Lease:
    """The time for which one of ttnn's buffers has had its place. It holds none of the bytes, so it can be kept."""

    place: Place
    freed: Event | None = None


@dataclass(eq=False)
class Allocation:
    """One chip's part of a buffer. ttnn reports its address at once, and its tensor only when the op ends."""

    in_dram: bool
    address: int
    reported_size: int  # In each bank. ttnn leaves out the gaps that align the pages.
    size: int  # As far as it is known to reach.
    allocated: Event
    freed: Event | None = None
    contents: Any = None  # A Snapshot, once its tensor is known.
    marked: Snapshot | None = None  # What the marks in memory were last set from.
    is_written: bool = False
    is_tensor: bool = False  # A global semaphore or CB is none.
    told: Told | None = None  # If a host in another process has announced it.
    damage: tuple[np.ndarray | None, Finding] | None = None  # What a trace left in it by accident, and the warning.
    chip: int = 0

    def __post_init__(self) -> None:
        self.lease = Lease(self.place)

    @property
    def place(self) -> Place:
        return self.in_dram, self.address

    @property
    def key(self) -> Key:
        return self.chip, self.in_dram, self.address

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def bound(self) -> int:
        """No byte of it lies at or past this address."""
        return self.address + (
            self.size if self.contents or self.told else max(self.size, self.reported_size * MOST_ALIGNMENT)
        )


class Banks(NamedTuple):
    """An allocation's bytes, with one row for each bank. `marks` is None if all are data or constants."""

    raw: np.ndarray
    marks: np.ndarray | None

    def copy(self) -> "Banks":
        return Banks(self.raw.copy(), None if self.marks is None else self.marks.copy())


class Ledger:
    def __init__(self, mapping: ChipMapping) -> None:
        self.mapping = mapping
        self.live: dict[Key, Allocation] = {}
        self.missed_writes: set[int] = set()  # The chips that were written while the allocator could not be asked.
        self._just_freed: list[Allocation] = []  # Since the last launch.
        self._session: Session | None = None

    def start_on(self, mapping: ChipMapping) -> None:
        """Another card has none of this one's buffers."""
        self.mapping, self.live, self._just_freed = mapping, {}, []

    def enter(self, session: Session) -> None:
        """Buffers that outlive a recording are part of the next."""
        if session is self._session:
            return
        self._session = session
        for allocation in self.live.values():
            allocation.allocated = allocation.allocated._replace(op=-1)
            if contents := allocation.contents:
                buffer = replace(contents.buffer, allocated=allocation.allocated)
                allocation.contents = replace(contents, buffer=buffer, data_op=-1, padding_op=-1)
                session.recording.buffers.append(buffer)

    def update(self, reports: Iterable[Any], now: Event, chips: Collection[int]) -> None:
        """`reports` are ttnn's, of every buffer that it holds on these chips, which all have the same."""
        sizes = {(one.buffer_type.name == "DRAM", one.address): one.max_size_per_bank for one in reports}
        for allocation in list(self.live.values()):
            if sizes.get(allocation.place) != allocation.reported_size and allocation.chip in chips:
                self.free(allocation, now)
        for chip in chips:
            for place, size in sizes.items():
                if size and (key := (chip, *place)) not in self.live:
                    self.live[key] = Allocation(
                        *place, size, size, now, is_written=chip in self.missed_writes, chip=chip
                    )
        self.missed_writes.difference_update(chips)

    def infer(self, runs: Iterable[tuple[bool, int, int]], now: Event) -> None:
        """Where no allocator can be asked, a run of addresses in use is taken for a buffer, unless it is announced."""
        for in_dram, start, end in runs:
            met = self.between(in_dram, start, end)
            if any(one.told for one in met) or (len(met) == 1 and met[0].address <= start and end <= met[0].end):
                continue
            start, end = min(start, *(one.address for one in met), end), max(end, *(one.end for one in met), start)
            for allocation in met:
                self.free(allocation, now)
            self.live[0, in_dram, start] = Allocation(in_dram, start, 0, end - start, now, is_written=True)

    def between(self, in_dram: bool, start: int, end: int) -> list[Allocation]:
        return [one for one in self.live.values() if one.in_dram == in_dram and start < one.end and one.address < end]

    def free(self, allocation: Allocation, now: Event) -> None:
        del self.live[allocation.key]
        allocation.freed = allocation.lease.freed = now
        self._just_freed = [*self._just_freed[-_MOST_JUST_FREED * self.mapping.chip.count :], allocation]
        if allocation.contents:
            allocation.contents.buffer.freed = now

    def mark_new(self, is_given: Callable[[int], bool]) -> None:
        """Just before a launch: what nothing has written since it was allocated holds no value.

        But ttnn.move frees its input and may put its output over it. The launch is then given the freed address.
        """
        freed, self._just_freed = self._just_freed, []
        moved = [one for one in freed if one.is_written and one.key not in self.live and is_given(one.address)]
        spared = [(marks := self._rows(self.mapping.marks, one), marks.copy()) for one in moved]
        for allocation in self.live.values():
            if not allocation.is_written and allocation.marked is None:
                self._rows(self.mapping.marks, allocation)[:] = UNWRITTEN
        for marks, kept in spared:
            marks[:] = kept

    def mark(self, allocation: Allocation, snapshot: Snapshot) -> None:
        """An op sees its inputs as data and padding, whatever they were made from."""
        buffer = snapshot.buffer
        if allocation.marked is snapshot or buffer is None:
            return
        allocation.marked = snapshot
        if snapshot.is_all_data and buffer.pages.shard is None:
            self._rows(self.mapping.marks, allocation)[:] = DATA
        else:
            region = Region(buffer.page_addresses().T, buffer.page_bytes)
            self.mapping.marks[allocation.chip].write(region, _marks_of(snapshot)[None])

    def known_bytes(self, allocations: Iterable[Allocation]) -> list[KnownBytes]:
        """Of those that nothing has freed or written since they were marked."""
        live = (one for one in allocations if one.freed is None)
        marked = (one.marked for one in live if one.marked and one.marked.pages is one.contents.pages)
        return [
            KnownBytes(one.buffer.page_addresses()[:, 0], one.pages, partial(_marks_of, replace(one)))
            for one in marked
            if one.buffer and one.pages is not None and one.pages.nbytes in _WORTH_SHARING
        ]

    def look(self, allocation: Allocation, with_marks: bool = False) -> Banks:
        """Views of the memory, which change with it."""
        marks = self._rows(self.mapping.marks, allocation)
        return Banks(
            self._rows(self.mapping.memories, allocation), marks if with_marks and marks.max() > DATA else None
        )

    def _rows(self, memories: Any, allocation: Allocation) -> np.ndarray:
        return memories[allocation.chip].rows(allocation.in_dram)[:, allocation.address : allocation.end]

    def renew(self, allocation: Allocation, now: Event) -> None:
        """It was freed, and another buffer of the same size took its place."""
        allocation.lease.freed, allocation.lease = now, Lease(allocation.place)
        self._forget_tensor(allocation, now)

    def _forget_tensor(self, allocation: Allocation, now: Event) -> None:
        if allocation.contents:
            allocation.contents.buffer.freed = allocation.allocated = now
            allocation.contents = None

    def describe(self, allocation: Allocation, told: Told | None) -> Snapshot:
        """The allocation's contents as this tensor, or as they were last seen."""
        assert self._session is not None
        old: Snapshot | None = allocation.contents
        allocation.is_tensor |= told is not None
        if told is None and old is not None:
            return old
        spec, pages = self._shape(allocation, told)
        pages = pages.on_chip(allocation.chip)
        if old and old.buffer and (old.buffer.pages, *_cut(old.spec)) == (pages, *_cut(spec)):
            return old if old.spec == spec else replace(old, spec=spec)
        now, recording = self._session.now(), self._session.recording
        self._forget_tensor(allocation, now)
        label = f"the {told.describe()} tensor" if told else "a buffer"
        if allocation.told:
            label = f"the {'DRAM' if allocation.in_dram else 'L1'} buffer at {allocation.address:#x}"
        elif 0 <= allocation.allocated.op < len(recording.ops):
            maker = recording.ops[allocation.allocated.op].name
            label = GLOBAL_SEMAPHORE if maker == "create_global_semaphore" else f"{label} of {maker}"
        allocation.size = pages.bank_bytes(spec.page_count)
        buffer = Buffer(label, pages, *_cut(spec), allocation.address, allocation.size, allocation.allocated)
        buffer.freed = allocation.freed
        recording.buffers.append(buffer)
        allocation.contents = Snapshot(spec, buffer, None, now.op, now.op, unset=True)
        if old and old.buffer and old.pages is not None:
            # A view has cut the same bytes into other pages.
            rows = np.zeros((len(self._nodes(buffer)), old.buffer.size), np.uint8)
            rows.reshape(len(rows), -1, old.buffer.pages.pitch)[self._page_positions(old.buffer)] = old.pages
            allocation.contents = replace(old, spec=spec, buffer=buffer, pages=self.pages_in(rows, buffer), unset=False)
        return allocation.contents

    def _shape(self, allocation: Allocation, told: Told | None) -> tuple[TensorSpec, PageMap]:
        chip = self.mapping.chip
        if told and (found := specs.placed(told, chip)):
            spec, pages = found
            # The graph does not tell a tensor's tiles or its padded shape, so its pages must add up.
            adds_up = pages.bank_bytes(spec.page_count) // pages.pitch * spec.page_bytes == allocation.reported_size
            if spec.page_count and (adds_up or told.padded_shape is not None):
                return found
        return specs.as_banks(allocation.in_dram, allocation.size, told.dtype if told else "", chip)

    def pages_in(self, rows: np.ndarray, buffer: Buffer, fill: int = 0) -> np.ndarray:
        """A buffer's banks → a fresh array with one row for each page."""
        if rows.shape[1] < buffer.size:
            rows = np.pad(rows, ((0, 0), (0, buffer.size - rows.shape[1])), constant_values=fill)
        return rows[:, : buffer.size].reshape(len(rows), -1, buffer.pages.pitch)[self._page_positions(buffer)]

    def _page_positions(self, buffer: Buffer) -> tuple[np.ndarray, np.ndarray, slice]:
        row_of = {node: row for row, node in enumerate(self._nodes(buffer))}
        owners, slots = buffer.pages.owner_and_slot(np.arange(buffer.page_count))
        return (
            np.array([row_of[node % NODE_COUNT] for node in buffer.pages.nodes])[owners],
            slots,
            slice(buffer.page_bytes),
        )

    def _nodes(self, buffer: Buffer) -> tuple[int, ...]:
        return self.mapping.chip.dram_nodes if buffer.pages.in_dram else self.mapping.chip.l1_nodes


def _marks_of(snapshot: Snapshot) -> np.ndarray:
    """One row for each page, or one for all."""
    if snapshot.unset is not False:
        return snapshot.marks(np.arange(snapshot.spec.page_count))
    if snapshot.is_all_data:
        return snapshot.marks(np.arange(1))
    examples, example_of = snapshot.spec.pages_padded_alike()
    return snapshot.marks(examples)[example_of]


def _cut(spec: TensorSpec) -> tuple[int, int]:
    return spec.page_count, spec.page_bytes
