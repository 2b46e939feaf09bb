"""Kernels between rows and tiles. A unit of work is 32 rows of `chunk` tiles."""

from dataclasses import dataclass

from engine import kernel as k
from engine.hardware.addresses import Word, ceil_div
from engine.hardware.tiles import TILE
from engine.hosts.builtin.ops.kernels.tiles import CB_OUT
from engine.hosts.builtin.ops.kernels.walks import Walk, clamp, my_share
from engine.placement.pages import Accessor

CB_IN = 0


@dataclass(frozen=True)
class Strips:
    """How the planes of a tiled tensor line up with those of a row-major one."""

    tile_rows: int  # of one plane, that are worked on
    tile_columns: int
    chunk: int
    height: int  # of a row-major plane
    width: int
    itemsize: int
    first_tile: Walk  # of each strip of 32 rows

    @property
    def chunks(self) -> int:
        return ceil_div(self.tile_columns, self.chunk)

    @property
    def pitch(self) -> int:
        return self.chunk * TILE * self.itemsize

    def tile(self, unit: Word, i: Word) -> tuple[Word, Word]:
        """The page of a unit's tile, and whether there is such a tile."""
        column = unit % self.chunks * self.chunk + i
        return self.first_tile(unit // self.chunks) + clamp(
            column, 0, self.tile_columns - 1
        ), column < self.tile_columns

    def row(self, unit: Word, i: Word) -> tuple[Word, Word, Word]:
        """The page, offset and size of the part of a row that lies in a unit; the size is 0 in the padding."""
        strip, offset = unit // self.chunks, unit % self.chunks * self.pitch
        row = strip % self.tile_rows * TILE + i
        size = clamp(self.width * self.itemsize - offset, 0, self.pitch) * (row < self.height)
        return strip // self.tile_rows * self.height + clamp(row, 0, self.height - 1), offset, size

    def __str__(self) -> str:
        return f"{self.height}×{self.width} in chunks of {self.chunk} tiles"


def read_rows(rows: Accessor, strips: Strips, padding: int | None) -> None:
    """`padding` is the bit pattern of the pad value, if there is padding."""
    for unit in my_share().units():
        k.cb_reserve_back(CB_IN, strips.chunk)
        if padding is not None:
            k.l1_fill(k.get_write_ptr(CB_IN), TILE * strips.pitch, padding, strips.itemsize)
        for i in k.burst(TILE):
            page, offset, size = strips.row(unit, i)
            k.noc_async_read(rows.get_noc_addr(page, offset), k.get_write_ptr(CB_IN) + i * strips.pitch, size)
        k.noc_async_read_barrier()
        k.cb_push_back(CB_IN, strips.chunk)


def tilize(chunk: int) -> None:
    k.compute_kernel_hw_startup(CB_IN, CB_OUT)
    k.tilize_init(CB_IN, chunk, CB_OUT)
    for _ in range(my_share().count):
        k.cb_wait_front(CB_IN, chunk)
        k.cb_reserve_back(CB_OUT, chunk)
        k.tilize_block(CB_IN, chunk, CB_OUT)
        k.cb_push_back(CB_OUT, chunk)
        k.cb_pop_front(CB_IN, chunk)
    k.tilize_uninit(CB_IN, CB_OUT)


def write_strips(tiles: Accessor, strips: Strips) -> None:
    size = k.get_tile_size(CB_OUT)
    for unit in my_share().units():
        k.cb_wait_front(CB_OUT, strips.chunk)
        for i in k.burst(strips.chunk):
            page, exists = strips.tile(unit, i)
            k.noc_async_write(k.get_read_ptr(CB_OUT) + i * size, tiles.get_noc_addr(page), size * exists)
        k.noc_async_write_barrier()
        k.cb_pop_front(CB_OUT, strips.chunk)


def read_strips(tiles: Accessor, strips: Strips) -> None:
    size = k.get_tile_size(CB_IN)
    for unit in my_share().units():
        k.cb_reserve_back(CB_IN, strips.chunk)
        for i in k.burst(strips.chunk):
            k.noc_async_read_page(strips.tile(unit, i)[0], tiles, k.get_write_ptr(CB_IN) + i * size)
        k.noc_async_read_barrier()
        k.cb_push_back(CB_IN, strips.chunk)


def untilize(chunk: int) -> None:
    k.compute_kernel_hw_startup(CB_IN, CB_OUT)
    k.pack_untilize_init(CB_IN, CB_OUT, block_ct_dim=chunk)
    for _ in range(my_share().count):
        k.cb_wait_front(CB_IN, chunk)
        k.cb_reserve_back(CB_OUT, chunk)
        k.pack_untilize_block(CB_IN, 1, CB_OUT)
        k.cb_push_back(CB_OUT, chunk)
        k.cb_pop_front(CB_IN, chunk)
    k.pack_untilize_uninit(CB_OUT)


def write_rows(rows: Accessor, strips: Strips) -> None:
    for unit in my_share().units():
        k.cb_wait_front(CB_OUT, strips.chunk)
        for i in k.burst(TILE):
            page, offset, size = strips.row(unit, i)
            k.noc_async_write(k.get_read_ptr(CB_OUT) + i * strips.pitch, rows.get_noc_addr(page, offset), size)
        k.noc_async_write_barrier()
        k.cb_pop_front(CB_OUT, strips.chunk)
