"""One write to memory: a rule applied to regions. A row of a region is one core's share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from engine.hardware.addresses import Word, ceil_div
from engine.hardware.formats import DataType
from engine.hardware.tiles import TILE_ELEMENTS

Arrays = Sequence[np.ndarray]
_BYTES_AT_A_TIME = 384 << 10  # So that a rule's temporaries stay in the processor's cache.


class Region(NamedTuple):
    """Items of `size` bytes at NoC addresses of shape (rows, items)."""

    addresses: np.ndarray
    size: int

    def address_of(self, row: int, element: Word, dtype: DataType) -> Word:
        """Where an element lies, counting through all the items of a row."""
        tile, within = divmod(element, TILE_ELEMENTS)
        item, byte = divmod(tile * dtype.tile_bytes + dtype.byte_of(within), self.size)
        return self.addresses[row, item % self.addresses.shape[1]] + byte


class Rule:
    """Arrays given and returned are (rows, items, bytes); results may be any shape that broadcasts to that."""

    # Whether item n of the result needs only item n of each source.
    itemwise = True

    @property
    def output(self) -> DataType | None:
        """The format written; None for bytes that are moved unread."""
        return None

    @property
    def formats(self) -> tuple[DataType, ...]:
        """The format in which each source is read."""
        return ()

    @property
    def verb(self) -> str:
        return type(self).__name__.lower()

    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        raise NotImplementedError

    def mark(self, sources: Arrays, marks: Arrays, immediate: Any) -> np.ndarray:
        raise NotImplementedError

    def origins(self, element: int) -> list[np.ndarray]:
        """For each source, the elements that an element of the result is made from."""
        return []


@dataclass(eq=False, slots=True)
class Effect:
    rule: Rule
    target: Region
    sources: tuple[Region, ...] = ()
    immediate: np.ndarray | None = None  # what the call itself supplies, as (rows, items, bytes)
    lanes: np.ndarray | None = None  # the core of each row; by default row n is lane n
    issued: int = 0  # the tick of the call that asked for it
    tick: int = 0  # the tick at which it happened
    # For each source, how many of the launch's effects had happened when it was read. By default, all before this one.
    read_after: tuple[int, ...] | None = None

    def in_parts(self, whole: bool) -> list["Effect"]:
        """Itself, or a few of its rows at a time."""
        rows = len(self.target.addresses)
        if not whole and rows > 1:
            largest = max(region.addresses.size * region.size for region in (self.target, *self.sources))
            if largest > _BYTES_AT_A_TIME:
                step = ceil_div(rows, ceil_div(largest, _BYTES_AT_A_TIME))
                return [self.part(slice(start, start + step)) for start in range(0, rows, step)]
        return [self]

    def part(self, rows: slice | list[int]) -> "Effect":
        """The share of some rows, as an effect of its own."""
        chosen = rows if isinstance(rows, slice) else slice(rows[0], rows[0] + 1) if len(rows) == 1 else np.array(rows)
        lanes = (_counted(len(self.target.addresses)) if self.lanes is None else self.lanes)[chosen]
        target, immediate = Region(self.target.addresses[chosen], self.target.size), self.immediate
        sources = tuple([Region(addresses[chosen], size) for addresses, size in self.sources])
        if immediate is not None and len(immediate) > 1:
            immediate = immediate[chosen]
        return Effect(self.rule, target, sources, immediate, lanes, self.issued, self.tick, self.read_after)

    def lane_of(self, row: Word) -> Word:
        return row if self.lanes is None else self.lanes[row]


_counted = lru_cache(maxsize=256)(np.arange)


def spread(result: np.ndarray, shape: tuple[int, ...], size: int) -> np.ndarray:
    """A rule's result as one run of bytes for each item of a target."""
    wanted = (*shape, size)
    return result if result.shape == wanted else np.broadcast_to(result, wanted)
