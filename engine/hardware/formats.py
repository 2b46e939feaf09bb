"""The number formats and their sizes."""

from typing import Any

import ml_dtypes
import numpy as np

from engine.errors import PartialEnum
from engine.hardware.addresses import Word
from engine.hardware.tiles import FACE, TILE_ELEMENTS

EXPONENT_BYTES = TILE_ELEMENTS // FACE


class DataType(PartialEnum):
    """Each value is (name, bits an element, significant bits, the numpy type that holds its decoded values)."""

    BFLOAT16 = ("bfloat16", 16, 8, ml_dtypes.bfloat16)
    FLOAT32 = ("float32", 32, 24, np.float32)
    UINT32 = ("uint32", 32, 32, np.uint32)
    BFLOAT8_B = ("bfloat8_b", 8, 7, np.float32)
    BFLOAT4_B = ("bfloat4_b", 4, 3, np.float32)
    UINT8 = ("uint8", 8, 8, np.uint8)
    UINT16 = ("uint16", 16, 16, np.uint16)
    INT32 = ("int32", 32, 31, np.int32)

    def __init__(self, label: str, bits: int, precision: int, native: Any) -> None:
        self.label = label
        self.bits = bits
        self.precision = precision
        self.native: np.dtype = np.dtype(native)
        self.is_block = label.endswith("_b")
        self.is_integer = "int" in label
        self.itemsize = max(bits // 8, 1)
        self.header_bytes = EXPONENT_BYTES if self.is_block else 0
        self.tile_bytes = self.header_bytes + TILE_ELEMENTS * bits // 8

    def __repr__(self) -> str:
        return f"DataType.{self.name}"

    def byte_of(self, element: Word) -> Word:
        """Where an element starts in its tile or row. For a block float, the byte with its sign and digits."""
        return self.header_bytes + element * self.bits // 8

    def element_at(self, byte: int) -> int:
        """The first element that a byte belongs to."""
        if byte < self.header_bytes:
            return byte * FACE
        return (byte - self.header_bytes) * 8 // self.bits


BFLOAT16, FLOAT32, INT32, UINT32 = DataType.BFLOAT16, DataType.FLOAT32, DataType.INT32, DataType.UINT32
USUAL_FLOATS = (FLOAT32, BFLOAT16, DataType.BFLOAT8_B)

FORMATS = list(DataType)  # A table of events names a format by its position here.
