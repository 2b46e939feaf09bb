"""Matrix products. A unit of work is a block of output tiles that fits in DST."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine import kernel as k
from engine.hardware.addresses import Word, ceil_div
from engine.hardware.cores import CoreCoord
from engine.ops.kernels.elementwise import Step, apply
from engine.ops.kernels.tiles import CB_OUT, pack_out
from engine.ops.kernels.walks import Walk, blocks, clamp, my_share
from engine.placement.pages import Accessor

CB_A, CB_B = 0, 1
READY, SENT = 0, 1  # semaphores


@dataclass(frozen=True)
class Blocking:
    """Sizes in tiles. Blocks past an edge repeat its last tile, and are not written."""

    m: int
    depth: int
    n: int
    rows: int
    step: int  # along the depth
    columns: int
    row_blocks: int

    def block(self, unit: Word) -> tuple[Word, Word, Word]:
        """The matrix, the first row and the first column."""
        across, rest = ceil_div(self.n, self.columns), unit // self.row_blocks
        return rest // across, unit % self.row_blocks * self.rows, rest % across * self.columns

    def __str__(self) -> str:
        return f"{self.m}×{self.depth}×{self.n} tiles in blocks of {self.rows}×{self.step}×{self.columns}"


@dataclass(frozen=True)
class Multicast:
    """Every core needs the same block of B, so one reads it and sends it to all. Coordinates are the NoC's."""

    sender: CoreCoord
    last: CoreCoord
    receivers: int


def read_operands(
    a: Accessor, b: Accessor, a_matrix: Walk, b_matrix: Walk, tiling: Blocking, multicast: Multicast | None
) -> None:
    a_tiles, b_tiles = tiling.rows * tiling.step, tiling.step * tiling.columns
    for unit in my_share().units():
        matrix, top, left = tiling.block(unit)
        for start, count in blocks(tiling.depth, tiling.step):
            k.cb_reserve_back(CB_A, a_tiles)
            for i in k.burst(tiling.rows * count):
                row = a_matrix(matrix) * tiling.m + clamp(top + i // count, 0, tiling.m - 1)
                k.noc_async_read_page(
                    row * tiling.depth + start + i % count, a, k.get_write_ptr(CB_A) + i * k.get_tile_size(CB_A)
                )
            k.cb_reserve_back(CB_B, b_tiles)
            if multicast is None or is_sender():
                for i in k.burst(count * tiling.columns):
                    row = b_matrix(matrix) * tiling.depth + start + i // tiling.columns
                    page = row * tiling.n + clamp(left + i % tiling.columns, 0, tiling.n - 1)
                    k.noc_async_read_page(page, b, k.get_write_ptr(CB_B) + i * k.get_tile_size(CB_B))
            k.noc_async_read_barrier()
            if multicast is not None:
                (send if is_sender() else receive)(multicast, count * tiling.columns)
            k.cb_push_back(CB_A, a_tiles)
            k.cb_push_back(CB_B, b_tiles)


def is_sender() -> bool:
    return bool(my_share().first == 0)


def send(multicast: Multicast, tiles: int) -> None:
    ready, sent, block = k.get_semaphore(READY), k.get_semaphore(SENT), k.get_write_ptr(CB_B)
    k.noc_semaphore_wait(ready, multicast.receivers)
    k.noc_semaphore_set(ready, 0)
    everyone = k.get_noc_multicast_addr(*multicast.sender, *multicast.last, 0)
    k.noc_async_write_multicast(block, everyone + block, tiles * k.get_tile_size(CB_B), multicast.receivers)
    k.noc_semaphore_set(sent, 1)
    k.noc_semaphore_set_multicast(sent, everyone + sent, multicast.receivers)
    k.noc_async_write_barrier()


def receive(multicast: Multicast, tiles: int) -> None:
    k.noc_semaphore_set(k.get_semaphore(SENT), 0)
    k.noc_semaphore_inc(k.get_noc_addr(*multicast.sender, k.get_semaphore(READY)), 1)
    k.noc_semaphore_wait(k.get_semaphore(SENT), 1)


def multiply(tiling: Blocking, steps: Sequence[Step]) -> None:
    rows, columns = tiling.rows, tiling.columns
    k.compute_kernel_hw_startup(CB_A, CB_B, CB_OUT, src_order=k.SrcOrder.Reverse)
    k.matmul_block_init(CB_A, CB_B, False, columns, rows, tiling.step)
    for _ in range(my_share().count):
        k.tile_regs_acquire()
        for _, count in blocks(tiling.depth, tiling.step):
            k.cb_wait_front(CB_A, rows * tiling.step)
            k.cb_wait_front(CB_B, tiling.step * columns)
            for i in k.burst(count):
                k.matmul_block(CB_A, CB_B, i, i * columns, 0, False, columns, rows, count)
            k.cb_pop_front(CB_A, rows * tiling.step)
            k.cb_pop_front(CB_B, tiling.step * columns)
        for step in steps:
            apply(step, rows * columns)
        pack_out(CB_OUT, rows * columns)


def write_blocks(output: Accessor, tiling: Blocking) -> None:
    count, size = tiling.rows * tiling.columns, k.get_tile_size(CB_OUT)
    for unit in my_share().units():
        matrix, top, left = tiling.block(unit)
        k.cb_wait_front(CB_OUT, count)
        for i in k.burst(count):
            row, column = top + i // tiling.columns, left + i % tiling.columns
            exists = (row < tiling.m) & (column < tiling.n)
            page = ((matrix * tiling.m + row) * tiling.n + column) * exists
            k.noc_async_write(k.get_read_ptr(CB_OUT) + i * size, output.get_noc_addr(page), size * exists)
        k.noc_async_write_barrier()
        k.cb_pop_front(CB_OUT, count)
