"""Roughly where a launch wrote, so that a search through many launches need not read the events of each."""

from typing import NamedTuple

import numpy as np

from engine.hardware.addresses import is_dram, split_address

_MOST_SPANS = 8


class Patch(NamedTuple):
    """The same ranges of offsets on each of some nodes."""

    nodes: tuple[int, ...]
    spans: tuple[tuple[int, int], ...]


Footprint = tuple[Patch, ...]


def footprint_of(targets: np.ndarray, sizes: np.ndarray) -> Footprint:
    """It covers all of these runs of bytes, and may cover more."""
    nodes, offsets = split_address(targets)
    in_dram = is_dram(nodes)
    return tuple(
        Patch(tuple(np.flatnonzero(np.bincount(nodes[part])).tolist()), _spans(offsets[part], sizes[part]))
        for part in (~in_dram, in_dram)
        if part.any()
    )


def touches(footprint: Footprint, address: int, size: int) -> bool:
    node, offset = split_address(address)
    return any(
        start < offset + size and offset < end and node in patch.nodes
        for patch in footprint
        for start, end in patch.spans
    )


def _spans(offsets: np.ndarray, sizes: np.ndarray) -> tuple[tuple[int, int], ...]:
    """All but the widest gaps between the runs are closed."""
    starts, ends = np.sort(offsets), np.sort(offsets + sizes)
    gaps = starts[1:] - ends[:-1]
    breaks = np.flatnonzero(gaps > 0)
    breaks = np.sort(breaks[gaps[breaks].argsort()[1 - _MOST_SPANS :]])
    return tuple(zip(starts[[0, *(breaks + 1)]].tolist(), ends[[*breaks, -1]].tolist(), strict=True))
