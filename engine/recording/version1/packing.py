"""Version 1's rule for the packer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.effects import marks as marking
from engine.effects.effect import Arrays, Rule
from engine.effects.marks import CRUSHED, DATA, PAD
from engine.hardware import tiles
from engine.hardware.formats import BFLOAT16, DataType
from engine.hardware.tiles import COLUMN_OF, FACE, ROW_OF, TILE
from engine.recording.version1 import numbers
from engine.recording.version1.contractions import ReduceDim
from engine.recording.version1.elementwise import Operand, common

_KEPT = {
    ReduceDim.REDUCE_ROW: COLUMN_OF % FACE == 0,
    ReduceDim.REDUCE_COL: ROW_OF % FACE == 0,
    ReduceDim.REDUCE_SCALAR: (COLUMN_OF % FACE == 0) & (ROW_OF % FACE == 0),
}


@dataclass(frozen=True)
class Pack(Rule):
    """A second source is what L1 holds, which the packer adds to."""

    source: Operand
    result: DataType
    count: int  # tiles
    item_bytes: int  # of the target
    arrangement: str | None = None  # "tilize" or "untilize"
    mask: ReduceDim | None = None
    precise: bool = False
    accumulates: bool = False

    itemwise = False

    @property
    def output(self) -> DataType:
        return self.result

    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        if self.source.dtype is self.result is BFLOAT16 and not self.accumulates:
            packed = numbers.repack_bfloat16(self._arranged(self._tiles(sources[0]).view(np.uint16)))
        else:
            packed = numbers.pack(self._values(sources), self.result, self.precise)
        return packed.reshape(len(packed), -1, self.item_bytes)

    def mark(self, sources: Arrays, marks: Arrays, immediate: Any) -> np.ndarray:
        if self.mask is None and (mark := common(*marks)) is not None:
            return np.full((1, 1, 1), mark, np.uint8)
        seen = self._arranged(self.source.marks(self._tiles(marks[0])))
        if self.accumulates:
            seen = seen | marking.of_elements(self._tiles(marks[1]), self.result)
        if self.result.is_block:
            lost = numbers.lost_to_padding(self._values(sources).view(np.float32), seen & PAD != 0, self.result)
            seen = seen | (lost & (seen & DATA != 0)) * np.uint8(CRUSHED)
        return marking.of_bytes(seen, self.result).reshape(len(seen), -1, self.item_bytes)

    def _tiles(self, raw: np.ndarray) -> np.ndarray:
        return raw.reshape(len(raw), self.count, -1)

    def _values(self, sources: Arrays) -> np.ndarray:
        values = self._arranged(self.source.values(self._tiles(sources[0])))
        if self.accumulates:
            earlier = numbers.unpack(self._tiles(sources[1]), self.result)
            return values + earlier.view(values.dtype)
        return values

    def _arranged(self, elements: np.ndarray) -> np.ndarray:
        shape = elements.shape
        if self.arrangement == "tilize":
            elements = tiles.tilize(elements.reshape(-1, self.count * TILE)).reshape(shape)
        elif self.arrangement == "untilize":
            elements = tiles.untilize(elements, len(elements), self.count).reshape(shape)
        return elements if self.mask is None else np.where(_KEPT[self.mask], elements, elements.dtype.type(0))
