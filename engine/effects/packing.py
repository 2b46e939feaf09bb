"""The packer: DST tiles, or whole blocks that are tilized or untilized on the way, become bytes in a CB."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.effects import marks as marking
from engine.effects.contractions import ReduceDim
from engine.effects.effect import Arrays, Rule
from engine.effects.marks import CRUSHED, DATA, PAD
from engine.effects.operands import Operand
from engine.hardware import codec, tiles
from engine.hardware.formats import BFLOAT16, DataType
from engine.hardware.tiles import COLUMN_OF, FACE, ROW_OF, TILE, TILE_ELEMENTS

# What the packer lets through after a reduce_init: the first column or row of each face.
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

    @property
    def formats(self) -> tuple[DataType, ...]:
        return (self.source.dtype, self.result)[: 1 + self.accumulates]

    @property
    def verb(self) -> str:
        return self.arrangement or "pack"

    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        if self.source.dtype is self.result is BFLOAT16 and not self.accumulates:
            packed = codec.repack_bfloat16(self._arranged(self._tiles(sources[0]).view(np.uint16)))
        else:
            packed = codec.pack(self._values(sources), self.result, self.precise)
        return packed.reshape(len(packed), -1, self.item_bytes)

    def mark(self, sources: Arrays, marks: Arrays, immediate: Any) -> np.ndarray:
        if self.mask is None and (mark := marking.common(*marks)) is not None:
            return np.full((1, 1, 1), mark, np.uint8)
        seen = self._arranged(self.source.marks(self._tiles(marks[0])))
        if self.accumulates:
            seen = seen | marking.of_elements(self._tiles(marks[1]), self.result)
        if self.result.is_block:
            lost = codec.lost_to_padding(self._values(sources).view(np.float32), seen & PAD != 0, self.result)
            seen = seen | (lost & (seen & DATA != 0)) * np.uint8(CRUSHED)
        return marking.of_bytes(seen, self.result).reshape(len(seen), -1, self.item_bytes)

    def origins(self, element: int) -> list[np.ndarray]:
        if self.mask is not None and not _KEPT[self.mask][element % TILE_ELEMENTS]:
            return []
        numbers = np.arange(self.count * TILE_ELEMENTS).reshape(1, self.count, TILE_ELEMENTS)
        return [self._arranged(numbers).ravel()[[element]], np.array([element])][: 1 + self.accumulates]

    def _tiles(self, raw: np.ndarray) -> np.ndarray:
        return raw.reshape(len(raw), self.count, -1)

    def _values(self, sources: Arrays) -> np.ndarray:
        values = self._arranged(self.source.values(self._tiles(sources[0])))
        if self.accumulates:
            earlier = codec.unpack(self._tiles(sources[1]), self.result)
            if self.result is BFLOAT16:
                # The packer rounds what it adds, and then rounds the sum to even.
                return codec.round_ties_even(codec.unpack(codec.pack(values, BFLOAT16), BFLOAT16) + earlier)
            return values + earlier.view(values.dtype)
        return values

    def _arranged(self, elements: np.ndarray) -> np.ndarray:
        shape = elements.shape
        if self.arrangement == "tilize":
            elements = tiles.tilize(elements.reshape(-1, self.count * TILE)).reshape(shape)
        elif self.arrangement == "untilize":
            elements = tiles.untilize(elements, len(elements), self.count).reshape(shape)
        return elements if self.mask is None else np.where(_KEPT[self.mask], elements, elements.dtype.type(0))
