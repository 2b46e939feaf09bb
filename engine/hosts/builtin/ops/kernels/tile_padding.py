"""The kernel that fills the padding inside tiles."""

from dataclasses import dataclass

from engine import kernel as k
from engine.hardware.addresses import Word
from engine.hardware.tiles import FACE, TILE
from engine.hosts.builtin.ops.kernels.walks import blocks, clamp, my_share
from engine.placement.pages import Accessor

CB_EDGES = 0


@dataclass(frozen=True)
class Edges:
    """The tiles of a tensor that hold padding: in each plane, the right-hand columns and then the bottom rows."""

    tile_rows: int
    tile_columns: int
    height: int
    width: int

    @property
    def _right(self) -> int:
        return self.tile_columns - self.width // TILE

    @property
    def in_a_plane(self) -> int:
        return self.tile_rows * self.tile_columns - (self.height // TILE) * (self.width // TILE)

    def tile(self, unit: Word) -> tuple[Word, Word, Word]:
        """Its page, and how many of its rows and columns are data."""
        plane, number = unit // self.in_a_plane, unit % self.in_a_plane
        inner, right, lower = max(self.width // TILE, 1), max(self._right, 1), number - self.tile_rows * self._right
        row = (lower < 0) * (number // right) + (lower >= 0) * (self.height // TILE + lower // inner)
        column = (lower < 0) * (self.width // TILE + number % right) + (lower >= 0) * (lower % inner)
        page = (plane * self.tile_rows + row) * self.tile_columns + column
        return page, self.height - row * TILE, self.width - column * TILE


def fill_padding(tensor: Accessor, edges: Edges, value: int, itemsize: int, block: int) -> None:
    share, size, scratch = my_share(), k.get_tile_size(CB_EDGES), k.get_write_ptr(CB_EDGES)
    face_rows = 4 * FACE
    for start, count in blocks(share.count, block):
        for i in k.burst(count):
            k.noc_async_read_page(edges.tile(share.unit(start + i))[0], tensor, scratch + i * size)
        k.noc_async_read_barrier()
        for i in k.burst(count * face_rows):
            _, rows, columns = edges.tile(share.unit(start + i // face_rows))
            face = i % face_rows // FACE
            kept = clamp(columns - face % 2 * FACE, 0, FACE) * (face // 2 * FACE + i % FACE < rows)
            k.l1_fill(scratch + (i * FACE + kept) * itemsize, (FACE - kept) * itemsize, value, itemsize)
        for i in k.burst(count):
            k.noc_async_write_page(edges.tile(share.unit(start + i))[0], tensor, scratch + i * size)
        k.noc_async_write_barrier()
