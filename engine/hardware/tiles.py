"""A tile is 32×32 elements, stored as four row-major 16×16 faces."""

import numpy as np

from engine.hardware.addresses import Word

TILE = 32
FACE = 16
TILE_ELEMENTS = TILE * TILE


def element_index(row: Word, column: Word) -> Word:
    return 512 * (row // FACE) + 256 * (column // FACE) + FACE * (row % FACE) + column % FACE


# INDEX[row, column] is where an element is stored; ROW_OF and COLUMN_OF go the other way.
INDEX = element_index(*np.indices((TILE, TILE)))
ROW_OF, COLUMN_OF = np.divmod(np.argsort(INDEX.ravel()), TILE)


def _face_rows(values: np.ndarray) -> np.ndarray:
    """Each run of 16 elements as one item, which numpy moves far faster than 16 items."""
    return np.ascontiguousarray(values).view(f"V{FACE * values.itemsize}")


def tilize(matrix: np.ndarray) -> np.ndarray:
    """(32·rows, 32·columns) → (rows·columns, 1024)."""
    height, width = matrix.shape
    runs = _face_rows(matrix).reshape(height // TILE, 2, FACE, width // TILE, 2).transpose(0, 3, 1, 4, 2)
    return runs.copy().view(matrix.dtype).reshape(-1, TILE_ELEMENTS)


def untilize(tiles: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """rows·columns tiles → (32·rows, 32·columns)."""
    runs = _face_rows(tiles).reshape(rows, columns, 2, 2, FACE).transpose(0, 2, 4, 1, 3)
    return runs.copy().view(tiles.dtype).reshape(rows * TILE, columns * TILE)
