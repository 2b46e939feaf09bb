"""How the unpacker presents a tile to the math units, and how DST holds their results."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from engine.effects import marks as marking
from engine.hardware import codec
from engine.hardware.addresses import Word
from engine.hardware.formats import FLOAT32, INT32, UINT32, DataType
from engine.hardware.tiles import COLUMN_OF, INDEX, ROW_OF, TILE_ELEMENTS

# For each element as seen, the stored element that it shows.
VIEWS = {
    "rows": INDEX[0, COLUMN_OF],
    "cols": INDEX[ROW_OF, 0],
    "scalar": np.zeros(TILE_ELEMENTS, np.int64),
    "transpose": INDEX[COLUMN_OF, ROW_OF],
    "tilize": ROW_OF * 32 + COLUMN_OF,
}
ROUNDINGS = {
    "away": codec.round_ties_away,
    "even": codec.round_ties_even,
    "truncate": lambda values: codec.truncate(values, 7),
}


class SrcOrder(Enum):
    Regular = 0
    Reverse = 1


class BroadcastType(Enum):
    NONE = None
    ROW = "rows"
    COL = "cols"
    SCALAR = "scalar"


def dst_format(dtype: DataType) -> DataType:
    """The 32-bit format in which DST holds values of this one."""
    return UINT32 if dtype is UINT32 else INT32 if dtype.is_integer else FLOAT32


def into_dst(values: np.ndarray, dtype: DataType, rounding: str | None) -> np.ndarray:
    held = np.ascontiguousarray(codec.host_values(values, dtype))
    return (ROUNDINGS[rounding](held) if rounding and dtype is FLOAT32 else held).view(np.uint8)


@dataclass(frozen=True)
class Operand:
    dtype: DataType
    fraction_bits: int = codec.FULL_PRECISION
    view: str | None = None

    def values(self, raw: np.ndarray) -> np.ndarray:
        if self.view and self.dtype.bits == 16:
            # Half as many bytes to move.
            return codec.unpack(self._viewed(raw.view(np.uint16)).view(np.uint8), self.dtype)
        return self._viewed(codec.unpack(raw, self.dtype, self.fraction_bits))

    def marks(self, byte_marks: np.ndarray) -> np.ndarray:
        return self._viewed(marking.of_elements(byte_marks, self.dtype))

    def stored_at(self, element: Word) -> Word:
        if self.view is None:
            return element
        tile, within = divmod(element, TILE_ELEMENTS)
        return tile * TILE_ELEMENTS + VIEWS[self.view][within]

    def _viewed(self, elements: np.ndarray) -> np.ndarray:
        return elements if self.view is None else elements.take(VIEWS[self.view], axis=-1, mode="wrap")
