"""The bytes of every L1, DST and DRAM bank. Pages are backed only once they are touched."""

import mmap

import numpy as np

from engine.effects.effect import Region, spread
from engine.hardware.addresses import DST_SLOTS, NODE_COUNT, NODE_SHIFT, dst_offset, is_dram
from engine.hardware.chips import Chip

CORE_BYTES = dst_offset(DST_SLOTS)
_FIRST_DRAM_BYTES = 8 << 20


class Banks:
    """Equal banks in one flat array."""

    def __init__(self, nodes: tuple[int, ...], bank_bytes: int, flat: np.ndarray | None = None) -> None:
        self.bank_bytes = bank_bytes
        if flat is None:
            flat = np.frombuffer(mmap.mmap(-1, len(nodes) * bank_bytes, access=mmap.ACCESS_COPY), np.uint8)
        self.flat = flat
        self.rows = self.flat.reshape(len(nodes), bank_bytes)
        self._shift = np.zeros(NODE_COUNT, np.int64)
        self._shift[list(nodes)] = np.arange(len(nodes)) * bank_bytes - (np.array(nodes) << NODE_SHIFT)
        self._windows: dict[int, np.ndarray] = {}

    def locate(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """A view whose n-th element is the item at byte n, so that one indexing moves whole items; and the indices."""
        size = region.size
        if size not in self._windows:
            self._windows[size] = np.ndarray((len(self.flat) - size + 1,), f"V{size}", self.flat, strides=(1,))
        return self._windows[size], region.addresses + self._shift[region.addresses >> NODE_SHIFT]


class Memory:
    """A region lies wholly in DRAM or wholly on cores."""

    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        self._cores = Banks(chip.l1_nodes, CORE_BYTES)
        self._dram = Banks(chip.dram_nodes, _FIRST_DRAM_BYTES)
        self.dram_reach = 0

    def reach_dram(self, end: int) -> None:
        """Make every DRAM bank at least this long."""
        if end > self._dram.bank_bytes:
            longer = Banks(self._chip.dram_nodes, min(4 * end, self._chip.dram_size))
            longer.rows[:, : self.dram_reach] = self._dram.rows[:, : self.dram_reach]
            self._dram = longer
        self.dram_reach = max(self.dram_reach, end)

    def read(self, region: Region) -> np.ndarray:
        window, indices = self._locate(region)
        return window[indices].view(np.uint8).reshape(*indices.shape, region.size)

    def write(self, region: Region, raw: np.ndarray) -> None:
        window, indices = self._locate(region)
        if raw.shape[-1] != region.size or raw.strides[-1] != 1:
            raw = np.ascontiguousarray(spread(raw, raw.shape[:-1], region.size))
        window[indices] = raw.view(window.dtype)[..., 0]

    def _locate(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        return (self._dram if is_dram(region.addresses.item(0) >> NODE_SHIFT) else self._cores).locate(region)
