"""The bytes of every L1, DST and DRAM bank. Pages are backed only once they are touched."""

import mmap

import numpy as np

from engine.effects.effect import Region, spread
from engine.hardware.addresses import DST_SLOTS, NODE_COUNT, NODE_SHIFT, chip_of, dst_offset, is_dram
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
        self.shift = np.zeros(NODE_COUNT * (chip_of(nodes[0]) + 1), np.int64)
        self.shift[list(nodes)] = np.arange(len(nodes)) * bank_bytes - (np.array(nodes) << NODE_SHIFT)
        self._windows: dict[int, np.ndarray] = {}

    def locate(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """A view whose n-th element is the item at byte n, so that one indexing moves whole items; and the indices."""
        size = region.size
        if size not in self._windows:
            self._windows[size] = np.ndarray((len(self.flat) - size + 1,), f"V{size}", self.flat, strides=(1,))
        return self._windows[size], region.addresses + self.shift[region.addresses >> NODE_SHIFT]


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

    def word(self, address: int) -> int:
        return int.from_bytes(self._run(address, 4).tobytes(), "little")

    def read(self, region: Region) -> np.ndarray:
        if region.addresses.shape == (1, 1):
            return self._run(region.addresses.item(), region.size).copy()
        window, indices = self._locate(region)
        return window[indices].view(np.uint8).reshape(*indices.shape, region.size)

    def write(self, region: Region, raw: np.ndarray) -> None:
        if region.addresses.shape == (1, 1):
            self._run(region.addresses.item(), region.size)[...] = raw
            return
        window, indices = self._locate(region)
        if raw.shape[-1] != region.size or raw.strides[-1] != 1:
            raw = np.ascontiguousarray(spread(raw, raw.shape[:-1], region.size))
        window[indices] = raw.view(window.dtype)[..., 0]

    def copy(self, source: Region, target: Region, flipped: np.ndarray | None = None) -> None:
        """Everything is read before anything is written. The `flipped` bits of each byte change on the way."""
        if target.addresses.shape == (1, 1):
            raw, place = (
                self._run(source.addresses.item(), source.size),
                self._run(target.addresses.item(), target.size),
            )
            if flipped is None:
                place[...] = raw
            else:
                np.bitwise_xor(raw, flipped, place)
            return
        raw = Memory.read(self, source)
        Memory.write(self, target, raw if flipped is None else np.bitwise_xor(raw, flipped, raw))

    def _run(self, address: int, size: int) -> np.ndarray:
        """A view of one item, which is several times quicker than indexing by an array."""
        node = address >> NODE_SHIFT
        banks = self._dram if is_dram(node) else self._cores
        start = address + banks.shift.item(node)
        if not 0 <= start <= len(banks.flat) - size:
            raise IndexError(f"there is no memory at {address:#x}")
        return banks.flat[None, None, start : start + size]

    def _locate(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        return (self._dram if is_dram(region.addresses.item(0) >> NODE_SHIFT) else self._cores).locate(region)
