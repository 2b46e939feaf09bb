"""A row-major permute that moves the width. X is the axis that becomes last; a unit is a 32×32 block of X by W."""

from dataclasses import dataclass

from engine import kernel as k
from engine.hardware.addresses import Word, ceil_div
from engine.hardware.tiles import TILE
from engine.hosts.builtin.ops.kernels.walks import Walk, clamp, my_share
from engine.placement.pages import Accessor

CB_ROWS, CB_TILE, CB_TURNED = 0, 1, 2


@dataclass(frozen=True)
class BlockRows:
    """One tensor's side of the blocks: 32 of its rows, `stride` apart, and 32 elements of each."""

    tensor: Accessor
    first_row: Walk  # for each combination of the other axes
    stride: int
    rows: int
    width: int
    itemsize: int
    rows_vary_fastest: bool

    def part(self, unit: Word, i: Word) -> tuple[Word, Word]:
        """The address and size of a block's i-th row; the size is 0 past the edge."""
        down, across = ceil_div(self.rows, TILE), ceil_div(self.width, TILE)
        other, block = unit // (down * across), unit % (down * across)
        top, left = (block % down, block // down) if self.rows_vary_fastest else (block // across, block % across)
        row = top * TILE + i
        page = self.first_row(other) + clamp(row, 0, self.rows - 1) * self.stride
        ragged = self.rows % TILE or self.width % TILE
        size = clamp(self.width - left * TILE, 0, TILE) * (row < self.rows) if ragged else TILE
        return self.tensor.get_noc_addr(page, left * TILE * self.itemsize), size * self.itemsize

    def __str__(self) -> str:
        return f"{self.tensor}, {self.rows}×{self.width}"


def gather_blocks(source: BlockRows) -> None:
    for unit in my_share().units():
        k.cb_reserve_back(CB_ROWS, 1)
        for i in k.burst(TILE):
            address, size = source.part(unit, i)
            k.noc_async_read(address, k.get_write_ptr(CB_ROWS) + i * TILE * source.itemsize, size)
        k.noc_async_read_barrier()
        k.cb_push_back(CB_ROWS, 1)


def turn_blocks() -> None:
    k.compute_kernel_hw_startup(CB_ROWS, CB_TILE)
    for _ in range(my_share().count):
        tilize_block()
        transpose_block()
        untilize_block()
        end_untilize()


def tilize_block() -> None:
    k.tilize_init(CB_ROWS, 1, CB_TILE)
    k.cb_wait_front(CB_ROWS, 1)
    k.cb_reserve_back(CB_TILE, 1)
    k.tilize_block(CB_ROWS, 1, CB_TILE)
    k.cb_push_back(CB_TILE, 1)
    k.cb_pop_front(CB_ROWS, 1)
    k.tilize_uninit(CB_ROWS, CB_TILE)


def transpose_block() -> None:
    k.transpose_init(CB_TILE)
    k.cb_wait_front(CB_TILE, 1)
    k.tile_regs_acquire()
    k.transpose_tile(CB_TILE, 0, 0)
    k.tile_regs_commit()
    k.cb_pop_front(CB_TILE, 1)


def untilize_block() -> None:
    k.pack_untilize_dest_init(CB_TURNED, block_ct_dim=1)
    k.cb_reserve_back(CB_TURNED, 1)
    k.tile_regs_wait()
    k.pack_untilize_dest(CB_TURNED)
    k.tile_regs_release()
    k.cb_push_back(CB_TURNED, 1)


def end_untilize() -> None:
    k.pack_untilize_uninit(CB_TURNED)


def scatter_blocks(target: BlockRows) -> None:
    for unit in my_share().units():
        k.cb_wait_front(CB_TURNED, 1)
        for i in k.burst(TILE):
            address, size = target.part(unit, i)
            k.noc_async_write(k.get_read_ptr(CB_TURNED) + i * TILE * target.itemsize, address, size)
        k.noc_async_write_barrier()
        k.cb_pop_front(CB_TURNED, 1)
