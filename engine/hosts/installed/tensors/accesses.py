"""Which buffers some reads or writes reach."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from engine.hardware.addresses import chip_of, is_dram, split_address
from engine.hardware.chips import Chip
from engine.hosts.installed.tensors.allocations import MOST_ALIGNMENT, Allocation

_DRAM_START = 1 << 40  # DRAM's offsets are counted from here, so that one search serves both memories.
_CHIP_SPAN = 2 * _DRAM_START  # And so for the chips.


class Accesses(NamedTuple):
    """Runs of offsets. A buffer has the same in every bank, so the bank does not matter."""

    starts: np.ndarray
    ends: np.ndarray


def of(addresses: np.ndarray, sizes: np.ndarray, chip: Chip, lowest_in_l1: int) -> Accesses:
    nodes, offsets = split_address(addresses)
    in_dram = is_dram(nodes)
    kept = np.flatnonzero(in_dram | (offsets < chip.l1_size) & (offsets + sizes > lowest_in_l1))
    starts = offsets[kept] + np.where(in_dram[kept], _DRAM_START, 0)
    if chip.count > 1:
        starts += chip_of(nodes[kept]) * _CHIP_SPAN
    return Accesses(starts, starts + sizes[kept])


def touched(allocations: Iterable[Allocation], accesses: Accesses) -> list[Allocation]:
    """An allocation whose tensor is not known yet grows to hold what reaches it."""
    if not len(accesses.starts) or not (ordered := sorted(allocations, key=lambda allocation: allocation.key)):
        return []
    lows = np.array([one.address + one.in_dram * _DRAM_START + one.chip * _CHIP_SPAN for one in ordered])
    bounds = lows + [one.bound - one.address for one in ordered]
    bounds[:-1] = np.minimum(bounds[:-1], lows[1:])
    first, last = bounds.searchsorted(accesses.starts, "right"), lows.searchsorted(accesses.ends) - 1
    hits, reach = first <= last, np.zeros(len(ordered), np.int64)
    np.maximum.at(reach, last[hits], accesses.ends[hits])
    for row in np.flatnonzero(first < last).tolist():
        reach[first[row] : last[row]] = bounds[first[row] : last[row]]
    found = [(ordered[at], int(min(reach[at], bounds[at]) - lows[at])) for at in np.flatnonzero(reach).tolist()]
    for allocation, size in found:
        allocation.size = max(allocation.size, size)
    return [allocation for allocation, _ in found]


def runs(accesses: Accesses) -> Iterator[tuple[bool, int, int]]:
    """Whether each unbroken run of offsets is in DRAM, where it starts, and where it ends."""
    order = accesses.starts.argsort()
    starts, ends = accesses.starts[order], np.maximum.accumulate(accesses.ends[order])
    breaks = np.flatnonzero(starts[1:] - ends[:-1] >= MOST_ALIGNMENT)
    for start, end in zip([*starts[:1], *starts[breaks + 1]], [*ends[breaks], *ends[-1:]], strict=True):
        yield bool(start >= _DRAM_START), int(start % _DRAM_START), int(end % _DRAM_START)
