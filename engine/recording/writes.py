"""An index of the writes of one launch, by address."""

from typing import NamedTuple

import numpy as np

from engine.effects.effect import Effect
from engine.hardware.addresses import NODE_SHIFT
from engine.placement.allocator import Buffer
from engine.recording.launches import Launch


class Write(NamedTuple):
    """One item of one effect."""

    launch: Launch
    number: int
    row: int
    item: int

    @property
    def effect(self) -> Effect:
        return self.launch.effects[self.number]

    @property
    def address(self) -> int:
        return int(self.effect.target.addresses[self.row, self.item])

    @property
    def lane(self) -> int:
        return int(self.effect.lane_of(self.row))

    @property
    def step(self) -> int:
        return self.launch.step_of(self.effect.tick, self.lane)


class WriteIndex:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        effects = launch.effects
        shapes = np.array([effect.target.addresses.shape for effect in effects], np.int64).reshape(-1, 2)
        counts = shapes.prod(axis=1)
        starts = np.concatenate([np.zeros(0, np.int64), *(effect.target.addresses.ravel() for effect in effects)])
        numbers = np.arange(len(effects)).repeat(counts)
        rows, items = np.divmod(np.arange(len(starts)) - (counts.cumsum() - counts)[numbers], shapes[numbers, 1])
        lanes = [np.arange(len(e.target.addresses)) if e.lanes is None else e.lanes for e in effects]
        row_lanes = np.concatenate([np.zeros(0, np.int64), *lanes])
        steps = np.array([launch.step_of(effect.tick, 0) for effect in effects], np.int64)[numbers]
        steps += row_lanes[(shapes[:, 0].cumsum() - shapes[:, 0])[numbers] + rows]
        ends = starts + np.array([effect.target.size for effect in effects], np.int64)[numbers]
        order = np.argsort((starts >> NODE_SHIFT).astype(np.uint16), kind="stable")
        self.starts, self.ends, self.steps = starts[order], ends[order], steps[order]
        self._numbers, self._rows, self._items = numbers[order], rows[order], items[order]
        self._nodes = self.starts >> NODE_SHIFT
        self._page_steps: dict[Buffer, tuple[np.ndarray, np.ndarray]] = {}

    def overlapping(self, address: int, size: int, before: int | None = None, step: int | None = None) -> np.ndarray:
        """The positions of the writes to these bytes, oldest first: before an effect, or up to a step."""
        node = address >> NODE_SHIFT
        first, last = self._nodes.searchsorted([node, node + 1])
        if before is not None:
            last = first + self._numbers[first:last].searchsorted(before)
        hits = (self.starts[first:last] < address + size) & (self.ends[first:last] > address)
        if step is not None:
            hits &= self.steps[first:last] <= step
        return first + np.flatnonzero(hits)

    def write(self, position: int) -> Write:
        return Write(self._launch, int(self._numbers[position]), int(self._rows[position]), int(self._items[position]))

    def page_steps(self, buffer: Buffer) -> tuple[np.ndarray, np.ndarray]:
        if buffer not in self._page_steps:
            addresses = buffer.page_addresses()[:, 0]
            order = addresses.argsort()
            low = (addresses[order] + buffer.page_bytes).searchsorted(self.starts, side="right")
            counts = np.maximum(addresses[order].searchsorted(self.ends) - low, 0)
            pages = order[np.arange(counts.sum()) + (low - counts.cumsum() + counts).repeat(counts)]
            first, last = np.full(len(order), np.iinfo(np.int64).max), np.full(len(order), -1)
            np.minimum.at(first, pages, self.steps.repeat(counts))
            np.maximum.at(last, pages, self.steps.repeat(counts))
            self._page_steps[buffer] = np.minimum(first, last), last
        return self._page_steps[buffer]
