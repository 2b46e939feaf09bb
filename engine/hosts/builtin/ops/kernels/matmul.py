"""Matrix products. A unit of work is a block of output tiles that fits in DST."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine import kernel as k
from engine.hardware.addresses import Word, ceil_div
from engine.hardware.cores import CoreCoord
from engine.hosts.builtin.ops.kernels.elementwise import Step, apply
from engine.hosts.builtin.ops.kernels.tiles import CB_OUT, load_tiles, pack_out
from engine.hosts.builtin.ops.kernels.walks import Walk, blocks, clamp, my_share
from engine.placement.pages import Accessor

CB_A, CB_B, CB_BIAS, CB_PARTIAL = 0, 1, 3, 24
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
    spill: int  # After this many tiles along the depth, the sums leave DST.

    def steps(self, first: int) -> list[tuple[int, int]]:
        """The start and length of each step from one spill to the next."""
        return [(first + start, count) for start, count in blocks(min(self.spill, self.depth - first), self.step)]

    @property
    def spills(self) -> range:
        return range(0, self.depth, self.spill)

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
    a: Accessor,
    b: Accessor,
    bias: Accessor | None,
    a_matrix: Walk,
    b_matrix: Walk,
    tiling: Blocking,
    multicast: Multicast | None,
) -> None:
    a_tiles, b_tiles = tiling.rows * tiling.step, tiling.step * tiling.columns
    for unit in my_share().units():
        matrix, top, left = tiling.block(unit)
        for start, count in (step for first in tiling.spills for step in tiling.steps(first)):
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
        if bias is not None:
            k.cb_reserve_back(CB_BIAS, tiling.columns)
            for i in k.burst(tiling.columns):
                landing = k.get_write_ptr(CB_BIAS) + i * k.get_tile_size(CB_BIAS)
                k.noc_async_read_page(clamp(left + i, 0, tiling.n - 1), bias, landing)
            k.noc_async_read_barrier()
            k.cb_push_back(CB_BIAS, tiling.columns)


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


def multiply(tiling: Blocking, in_l1: bool, biased: bool, steps: Sequence[Step]) -> None:
    """With `in_l1` the packer adds each block to the partial sums. Otherwise they come back into DST first."""
    tiles, last = tiling.rows * tiling.columns, tiling.spills[-1]
    k.compute_kernel_hw_startup(CB_A, CB_B, CB_OUT, src_order=k.SrcOrder.Reverse)
    for _ in range(my_share().count):
        for first in tiling.spills:
            stays = first == last and not biased
            adds = in_l1 and first > 0 and not stays
            k.tile_regs_acquire()
            if first > 0:
                k.cb_wait_front(CB_PARTIAL, tiles)
                if not adds:
                    load_tiles(CB_PARTIAL, 0, tiles, 0)
                k.cb_pop_front(CB_PARTIAL, tiles)
            if not adds:
                k.reconfig_data_format(CB_B, CB_A)
                k.matmul_block_init(CB_A, CB_B, False, tiling.columns, tiling.rows, tiling.step)
            accumulate(tiling, first)
            if adds:
                k.pack_reconfig_l1_acc(1)
            if not stays:
                pack_out(CB_PARTIAL, tiles)
            if adds:
                k.pack_reconfig_l1_acc(0)
        if biased:
            add_bias(tiling)
        for step in steps:
            apply(step, tiles)
        pack_out(CB_OUT, tiles)


def accumulate(tiling: Blocking, first: int) -> None:
    rows, columns = tiling.rows, tiling.columns
    for _, count in tiling.steps(first):
        k.cb_wait_front(CB_A, rows * tiling.step)
        k.cb_wait_front(CB_B, tiling.step * columns)
        for i in k.burst(count):
            k.matmul_block(CB_A, CB_B, i, i * columns, 0, False, columns, rows, count)
        k.cb_pop_front(CB_A, rows * tiling.step)
        k.cb_pop_front(CB_B, tiling.step * columns)


def add_bias(tiling: Blocking) -> None:
    tiles = tiling.rows * tiling.columns
    k.cb_wait_front(CB_PARTIAL, tiles)
    k.cb_wait_front(CB_BIAS, tiling.columns)
    k.tile_regs_acquire()
    k.reconfig_data_format(CB_PARTIAL, CB_BIAS)
    k.add_bcast_rows_init(CB_PARTIAL, CB_BIAS)
    for i in k.burst(tiles):
        k.add_tiles_bcast_rows(CB_PARTIAL, CB_BIAS, i, i % tiling.columns, i)
    k.cb_pop_front(CB_PARTIAL, tiles)
    k.cb_pop_front(CB_BIAS, tiling.columns)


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
