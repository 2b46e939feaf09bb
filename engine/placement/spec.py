"""A tensor's shape, format and layout, and how they cut it into pages."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine import limits
from engine.errors import refusal, require
from engine.hardware import codec, tiles
from engine.hardware.addresses import Word, round_up
from engine.hardware.chunks import by_chunks
from engine.hardware.formats import DataType
from engine.hardware.tiles import TILE
from engine.placement.config import DRAM_MEMORY_CONFIG, Layout, MemoryConfig


@dataclass(frozen=True)
class TensorSpec:
    """The padded tensor is a matrix: its rows are all dimensions but the last. Pages tile that matrix."""

    shape: tuple[int, ...]
    dtype: DataType
    layout: Layout
    memory: MemoryConfig = DRAM_MEMORY_CONFIG
    padded_to: tuple[int, ...] | None = None  # only where it is more than the layout needs

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(map(operator.index, self.shape)))
        for value, kind in ((self.dtype, DataType), (self.layout, Layout), (self.memory, MemoryConfig)):
            if not isinstance(value, kind):
                raise TypeError(f"expected a ttnn.{kind.__name__}, got {value!r}")
        if self.dtype.is_block and not self.tiled:
            raise refusal("Layout must be Layout::TILE for bfloat8_b or bfloat4_b!")
        if len(self.shape) > limits.MAX_RANK or min(self.shape, default=0) < 0:
            raise refusal(f"A shape has at most {limits.MAX_RANK} sizes, none negative; got {list(self.shape)}")
        if self.page_count * self.page_bytes > limits.MAX_TENSOR_BYTES:
            raise refusal(
                f"A {self.describe()} tensor takes {self.page_count * self.page_bytes:,} B, "
                f"and tilescope's limit is {limits.MAX_TENSOR_BYTES:,} B a tensor. Try a smaller shape."
            )

    @property
    def tiled(self) -> bool:
        return self.layout is Layout.TILE

    @cached_property
    def padded_shape(self) -> tuple[int, ...]:
        if self.padded_to is not None:
            return self.padded_to
        if self.tiled:
            *batch, height, width = self.shape_2d
            return (*batch, round_up(height, TILE), round_up(width, TILE))
        if self.memory.splits_rows:
            return (*self.shape[:-1], round_up(self.shape_2d[-1], self.page_shape[1]))
        return self.shape

    @cached_property
    def shape_2d(self) -> tuple[int, ...]:
        """The logical shape with at least two dimensions."""
        return (1, 1, *self.shape)[-max(2, len(self.shape)) :]

    @cached_property
    def padded_2d(self) -> tuple[int, ...]:
        return (1, 1, *self.padded_shape)[-len(self.shape_2d) :]

    @cached_property
    def matrix_shape(self) -> tuple[int, int]:
        return math.prod(self.padded_2d[:-1]), self.padded_2d[-1]

    @cached_property
    def page_shape(self) -> tuple[int, int]:
        if self.tiled:
            return TILE, TILE
        if self.memory.splits_rows and self.memory.shard_spec is not None:
            return 1, self.memory.shard_spec.extent[1]
        return 1, max((self.padded_to or self.shape_2d)[-1], 1)

    @cached_property
    def page_grid(self) -> tuple[int, int]:
        return self.matrix_shape[0] // self.page_shape[0], self.matrix_shape[1] // self.page_shape[1]

    @cached_property
    def pages_by_dimension(self) -> tuple[int, ...]:
        *batch, height, _ = self.padded_2d
        return (*batch, height // self.page_shape[0], self.page_grid[1])

    @property
    def page_count(self) -> int:
        return self.page_grid[0] * self.page_grid[1]

    @property
    def page_elements(self) -> int:
        return self.page_shape[0] * self.page_shape[1]

    @property
    def page_bytes(self) -> int:
        return self.dtype.tile_bytes if self.tiled else self.page_shape[1] * self.dtype.itemsize

    @property
    def volume(self) -> int:
        return math.prod(self.shape)

    @property
    def has_padding(self) -> bool:
        return self.padded_2d != self.shape_2d

    def describe(self) -> str:
        return f"{list(self.shape)} {self.dtype.label} {'tiled' if self.tiled else 'row-major'}"

    def derive(self, **changes: object) -> "TensorSpec":
        """This spec with some fields changed, and no more padding than the layout needs."""
        return replace(self, **({"padded_to": None} | changes))  # type: ignore[arg-type]

    def from_the_start(self, index: Sequence[int]) -> tuple[int, ...]:
        """Negative parts count from the end of the logical shape. An index of another rank stays as it is."""
        if len(index) != len(self.shape):
            return tuple(index)
        return tuple(at + size if at < 0 else at for at, size in zip(index, self.shape, strict=True))

    def cell_of(self, index: Sequence[int]) -> tuple[int, int]:
        """An index, which may lie in the padding, as (row, column) of the matrix."""
        full = (0, 0, *index)[-len(self.padded_2d) :]
        inside = all(0 <= at < size for at, size in zip(full, self.padded_2d, strict=False))
        if len(index) not in (len(self.shape), len(self.padded_2d)) or not inside:
            raise IndexError(f"{list(index)} is not an index of a {list(self.shape)} tensor")
        return divmod(int(np.ravel_multi_index(full, self.padded_2d)), self.matrix_shape[1])

    def index_of(self, row: int, column: int) -> tuple[int, ...]:
        index = tuple(map(int, np.unravel_index(row * self.matrix_shape[1] + column, self.padded_2d)))
        extra = len(index) - len(self.shape)
        return index if any(index[:extra]) else index[extra:]

    def page_of(self, row: Word, column: Word) -> tuple[Word, Word]:
        """The page that holds a cell, and the cell's element number in it."""
        (page_row, down), (page_column, across) = divmod(row, self.page_shape[0]), divmod(column, self.page_shape[1])
        return page_row * self.page_grid[1] + page_column, tiles.element_index(down, across) if self.tiled else across

    def cell_at(self, page: int, element: int) -> tuple[int, int]:
        page_row, page_column = divmod(page, self.page_grid[1])
        down, across = (int(tiles.ROW_OF[element]), int(tiles.COLUMN_OF[element])) if self.tiled else (0, element)
        return page_row * self.page_shape[0] + down, page_column * self.page_shape[1] + across

    def is_logical(self, row: Word, column: Word) -> Word:
        inside: Word = True
        for size, padded in zip(self.shape_2d[-2::-1], self.padded_2d[-2::-1], strict=True):
            row, position = divmod(row, padded)
            inside = inside & (position < size)
        return inside & (column < self.shape_2d[-1])

    def logical_elements(self, pages: np.ndarray) -> np.ndarray:
        """For each of these pages, which of its elements are data and not padding."""
        (height, width), (page_rows, page_columns) = self.page_shape, np.divmod(pages, self.page_grid[1])
        rows = (page_rows * height)[:, None, None] + np.arange(height)[:, None]
        inside = self.is_logical(rows, (page_columns * width)[:, None, None] + np.arange(width))
        return tiles.tilize(inside.reshape(-1, TILE)) if self.tiled else inside.reshape(len(pages), width)

    def pages_padded_alike(self) -> tuple[np.ndarray, np.ndarray]:
        """One page for each pattern of padding, and for every page which of those it is like."""
        (height, width), (down, across) = self.page_shape, self.page_grid
        rows = np.reshape(self.is_logical(np.arange(down * height), 0), (down, height)).sum(axis=1)
        columns = np.clip(self.shape_2d[-1] - width * np.arange(across), 0, width)
        _, examples, example_of = np.unique((rows[:, None] * (width + 1) + columns).ravel(), True, True)
        return examples, example_of

    def paged(self, values: np.ndarray, pad_value: float = 0) -> np.ndarray:
        """Something for each logical element → a fresh array with one row a page."""
        padded = values.reshape(self.shape_2d)
        if self.has_padding:
            logical, padded = padded, np.full(self.padded_2d, pad_value, values.dtype)
            padded[self._logical_part] = logical
        if self.tiled and padded.size:
            return tiles.tilize(padded.reshape(self.matrix_shape))
        return np.array(padded, order="C").reshape(self.page_count, self.page_elements)

    def to_pages(self, values: np.ndarray, pad_value: float = 0) -> np.ndarray:
        """Logical values → bytes, one row a page."""
        padding = codec.host_values(np.array([pad_value]), self.dtype)[0]
        return codec.encode(self.paged(codec.host_values(values, self.dtype), padding), self.dtype)

    def arrange(self, elements: np.ndarray) -> np.ndarray:
        """Something for each element of each page → the same in the padded shape."""
        if self.tiled and elements.size:
            elements = tiles.untilize(elements, *self.page_grid)
        return elements.reshape(self.padded_shape)

    def padded_values(self, pages: np.ndarray) -> np.ndarray:
        if not (self.dtype.is_block and self.tiled and pages.size):
            return self.arrange(codec.decode(pages, self.dtype))

        def rows_of_values(rows_of_tiles: np.ndarray) -> np.ndarray:
            elements = codec.decode(rows_of_tiles.reshape(-1, pages.shape[-1]), self.dtype)
            return tiles.untilize(elements, len(rows_of_tiles), self.page_grid[1]).reshape(len(rows_of_tiles), -1)

        return by_chunks(rows_of_values, pages.reshape(self.page_grid[0], -1)).reshape(self.padded_shape)

    def element_value(self, page: np.ndarray, element: int) -> float:
        return codec.unpack(page, self.dtype)[element].item()

    def first_index(self, flags: np.ndarray) -> tuple[int, ...]:
        """The first element in reading order whose flag is set. `flags` has one row a page."""
        return self.index_of(*divmod(int(self.arrange(flags).argmax()), self.matrix_shape[1]))

    def unpad(self, padded: np.ndarray) -> np.ndarray:
        return padded.reshape(self.padded_2d)[self._logical_part].reshape(self.shape)

    @property
    def _logical_part(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.shape_2d))


def normalize_dim(dim: int, rank: int) -> int:
    require(
        -max(rank, 1) <= dim < max(rank, 1),
        f"Index is out of bounds for the rank, should be between 0 and {max(rank, 1) - 1} however is {dim}",
    )
    return int(dim) % max(rank, 1)
