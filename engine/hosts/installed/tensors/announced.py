"""The buffers of a host in another process. It announces the pages of each, and its launches show their formats."""

from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from engine.events.log import Events
from engine.hardware.addresses import is_dram, split_address
from engine.hardware.formats import DataType
from engine.hardware.tiles import TILE
from engine.hosts.installed.runner import Started
from engine.hosts.installed.tensors.allocations import Allocation, Ledger
from engine.hosts.installed.tensors.specs import Told
from engine.placement.allocator import Event


class Announced(NamedTuple):
    in_dram: int
    address: int
    bank_bytes: int
    page_count: int
    page_bytes: int
    is_sharded: int

    @property
    def size(self) -> int:
        return self.page_count * self.page_bytes

    def as_tensor(self, dtype: DataType) -> Told:
        """A column of tiles, or one row for each page.

        With no memory layout it is shown as it lies: shards are not told, and kernels use a buffer in L1 as scratch
        room on any core, even one that holds none of its pages.
        """
        memory = "BufferType::DRAM" if self.in_dram else "BufferType::L1"
        memory += " TensorMemoryLayout::INTERLEAVED" if self.in_dram and not self.is_sharded else ""
        if self.page_bytes == dtype.tile_bytes:
            shape, layout = (self.page_count * TILE, TILE), "TILE"
        else:
            dtype = DataType.UINT8 if dtype.is_block or self.page_bytes % dtype.itemsize else dtype
            shape, layout = (self.page_count, self.page_bytes // dtype.itemsize), "ROW_MAJOR"
        return Told(shape, dtype.name, layout, memory, shape)


class AnnouncedBuffers:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._owned: dict[int, Allocation] = {}  # By the host's object.
        self._announced: WeakKeyDictionary[Allocation, Announced] = WeakKeyDictionary()
        self._unformatted: WeakSet[Allocation] = WeakSet()

    def add(self, owner: int, buffer: Announced, now: Event) -> None:
        in_dram, start, end = bool(buffer.in_dram), buffer.address, buffer.address + buffer.bank_bytes
        met = self._ledger.between(in_dram, start, end)
        # The host makes more objects for views of a buffer, and for each of its devices.
        if any(one.told and one.address <= start and end <= one.end for one in met):
            return
        for allocation in met:
            self._ledger.free(allocation, now)
        allocation = Allocation(in_dram, start, buffer.bank_bytes, buffer.bank_bytes, now, is_written=True)
        allocation.told, self._announced[allocation] = buffer.as_tensor(DataType.UINT8), buffer
        self._unformatted.add(allocation)
        self._owned[owner] = self._ledger.live[allocation.key] = allocation

    def free(self, owner: int, now: Event) -> None:
        if (allocation := self._owned.pop(owner, None)) and allocation.freed is None:
            self._ledger.free(allocation, now)

    def learn_from(self, started: Started) -> None:
        """Before the launch is recorded."""
        for allocation in {*started.read, *started.written}.intersection(self._unformatted):
            if dtype := _format_of(allocation, started):
                allocation.told = self._announced[allocation].as_tensor(dtype)
                self._unformatted.remove(allocation)
        written = sorted((one for one in started.written if one.told), key=lambda one: one.place)
        started.overrun = [above for below, above in pairwise(written) if self._runs_on(below, above, started)]

    def _runs_on(self, below: Allocation, above: Allocation, started: Started) -> bool:
        """Whether the writes to a buffer are only those of lines that have run past the end of the one below it."""
        events = started.events
        lines = _writing_lines(above, events)
        if below.in_dram != above.in_dram or not lines or not lines <= _writing_lines(below, events):
            return False
        if not _is_given(above, started):
            return _is_given(below, started)
        # One line may well write several outputs, but it does not fill one and then spoil a part of an input.
        is_full = _bytes_moved(below, events, "target") >= self._announced[below].size
        is_input = _bytes_moved(above, events, "source") > _bytes_moved(above, events, "target")
        return is_full and is_input and _bytes_moved(above, events, "target") < self._announced[above].size


def _within(allocation: Allocation, addresses: np.ndarray) -> np.ndarray:
    nodes, offsets = split_address(addresses)
    return (is_dram(nodes) == allocation.in_dram) & (allocation.address <= offsets) & (offsets < allocation.end)


def _format_of(allocation: Allocation, started: Started) -> DataType | None:
    """That of a CB that lies over it, or that its bytes are moved to or from."""
    actions = started.events.actions
    ends = [
        actions[far][_within(allocation, actions[near])] for near, far in (("source", "target"), ("target", "source"))
    ]
    nodes, offsets = split_address(np.concatenate(ends))
    in_l1 = [*offsets[~is_dram(nodes)][:1], *[allocation.address] * (not allocation.in_dram)]
    cbs = (cb for offset in in_l1 for cb, _ in started.program.layout if cb.address <= offset < cb.end)
    return next((cb.dtype for cb in cbs if not cb.foreign_format), None)


def _bytes_moved(allocation: Allocation, events: Events, side: str) -> int:
    return int(events.actions["size"][_within(allocation, events.actions[side])].sum())


def _writing_lines(allocation: Allocation, events: Events) -> set[object]:
    calls = events.actions["call"][_within(allocation, events.actions["target"])]
    return set(np.unique(events.calls["site"][calls]).tolist())


def _is_given(allocation: Allocation, started: Started) -> bool:
    lists = (
        words
        for kernel in started.program.kernels
        for words in (
            kernel.compile_time_args,
            kernel.named_args.values(),
            kernel.common_args,
            *kernel.runtime_args.values(),
        )
    )
    addresses = {word for words in lists for word in words} | {
        cb.address for cb, _ in started.program.layout if cb.aliased
    }
    return any(allocation.address <= address < allocation.end for address in addresses)
