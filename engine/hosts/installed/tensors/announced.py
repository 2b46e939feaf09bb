"""The buffers of a host in another process. It announces the pages of each, and its launches show their formats."""

from typing import NamedTuple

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

    def as_tensor(self, dtype: DataType) -> Told:
        """A column of tiles, or one row for each page. Shards are not told, so they are shown as they lie."""
        memory = f"BufferType::{'DRAM' if self.in_dram else 'L1'}"
        memory += "" if self.is_sharded else " TensorMemoryLayout::INTERLEAVED"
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
        self._unformatted: dict[Allocation, Announced] = {}

    def add(self, owner: int, buffer: Announced, now: Event) -> None:
        in_dram, start, end = bool(buffer.in_dram), buffer.address, buffer.address + buffer.bank_bytes
        met = self._ledger.between(in_dram, start, end)
        # The host makes more objects for views of a buffer, and for each of its devices.
        if any(one.told and one.address <= start and end <= one.end for one in met):
            return
        for allocation in met:
            self._free(allocation, now)
        allocation = Allocation(in_dram, start, buffer.bank_bytes, buffer.bank_bytes, now, is_written=True)
        allocation.told, self._unformatted[allocation] = buffer.as_tensor(DataType.UINT8), buffer
        self._owned[owner] = self._ledger.live[allocation.place] = allocation

    def free(self, owner: int, now: Event) -> None:
        if (allocation := self._owned.pop(owner, None)) and allocation.freed is None:
            self._free(allocation, now)

    def _free(self, allocation: Allocation, now: Event) -> None:
        self._ledger.free(allocation, now)
        self._unformatted.pop(allocation, None)

    def learn_from(self, started: Started) -> None:
        """Before the launch is recorded."""
        for allocation in self._unformatted.keys() & {*started.read, *started.written}:
            if dtype := _format_of(allocation, started):
                allocation.told = self._unformatted.pop(allocation).as_tensor(dtype)
        started.overrun = [one for one in started.written if one.told and _is_overrun(one, started)]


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


def _is_overrun(allocation: Allocation, started: Started) -> bool:
    """Whether it is written only by lines that have run on from the end of the buffer below it."""
    below = [one for one in started.written if one.in_dram == allocation.in_dram and one.address < allocation.address]
    if not below or not (lines := _writing_lines(allocation, started.events)):
        return False
    if not lines <= _writing_lines(max(below, key=lambda one: one.address), started.events):
        return False
    if not _is_given(allocation, started):
        return any(_is_given(one, started) for one in below)
    # One line may well write several outputs. An input of which it writes only a part is none of them.
    actions = started.events.actions
    read, written = (actions["size"][_within(allocation, actions[side])].sum() for side in ("source", "target"))
    return bool(written < read and _starts_at_first_page(allocation, started.events))


def _starts_at_first_page(allocation: Allocation, events: Events) -> bool:
    targets = events.actions["target"]
    return bool(split_address(targets[_within(allocation, targets)])[1].min() == allocation.address)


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
