"""layer_norm and rms_norm along a line that fits in L1."""

from collections.abc import Sequence

from engine import kernel as k
from engine.hosts.builtin.ops.kernels.elementwise import Step, apply
from engine.hosts.builtin.ops.kernels.lines import (
    CB_IN,
    CB_MASKED,
    Lines,
    mask_last_tile,
    mask_padding,
    read_lines,
    reduce_line,
    reduce_tiles,
)
from engine.hosts.builtin.ops.kernels.reducing import scale
from engine.hosts.builtin.ops.kernels.tiles import CB_OUT, load_tiles, pack_out
from engine.hosts.builtin.ops.kernels.walks import blocks, my_share
from engine.placement.pages import Accessor

CB_WEIGHT, CB_BIAS, CB_CENTRED, CB_SQUARES, CB_STATISTIC, CB_SCALED = 5, 6, 24, 25, 26, 28
_AFFINE = {CB_WEIGHT: "mul", CB_BIAS: "add"}


def read_inputs(tensor: Accessor, lines: Lines, affine: dict[int, Accessor]) -> None:
    for cb, row in affine.items():
        k.cb_reserve_back(cb, lines.length)
        for i in k.burst(lines.length):
            k.noc_async_read_page(i, row, k.get_write_ptr(cb) + i * k.get_tile_size(cb))
        k.noc_async_read_barrier()
        k.cb_push_back(cb, lines.length)
    read_lines(tensor, lines, lines.length)


def normalise(lines: Lines, block: int, centre: bool, epsilon: float, affine: Sequence[int]) -> None:
    k.compute_kernel_hw_startup(CB_IN, CB_OUT)
    for _ in range(my_share().count):
        k.cb_wait_front(CB_IN, lines.length)
        if centre:
            find_mean(lines)
        for start, count in blocks(lines.length, block):
            subtract_mean(start, count, lines, centre)
        if centre:
            k.cb_pop_front(CB_STATISTIC, 1)
        k.cb_pop_front(CB_IN, lines.length)
        k.cb_wait_front(CB_CENTRED, lines.length)
        for start, count in blocks(lines.length, block):
            square(start, count)
        find_scale(lines, epsilon)
        for start, count in blocks(lines.length, block):
            scale_and_shift(start, count, block, affine)
        k.cb_pop_front(CB_CENTRED, lines.length)
        k.cb_pop_front(CB_STATISTIC, 1)


def find_mean(lines: Lines) -> None:
    if lines.is_ragged:
        mask_last_tile(lines.length - 1, 0.0)
    k.tile_regs_acquire()
    reduce_line(lines, k.PoolType.SUM, lines.is_ragged)
    if lines.is_ragged:
        k.cb_pop_front(CB_MASKED, 1)
    scale(1, lines.size)
    pack_out(CB_STATISTIC)
    k.reduce_uninit()
    k.cb_wait_front(CB_STATISTIC, 1)


def subtract_mean(start: int, count: int, lines: Lines, centre: bool) -> None:
    """x - mean, with zeros in the padding → CB_CENTRED."""
    k.tile_regs_acquire()
    if centre:
        k.reconfig_data_format(CB_IN, CB_STATISTIC)
        k.sub_bcast_cols_init(CB_IN, CB_STATISTIC)
        for i in k.burst(count):
            k.sub_tiles_bcast_cols(CB_IN, CB_STATISTIC, start + i, 0, i)
    else:
        load_tiles(CB_IN, start, count, 0)
    if lines.is_ragged and start + count == lines.length:
        mask_padding(count - 1, 1, 0.0, spare_slot=count)
    pack_out(CB_CENTRED, count)


def square(start: int, count: int) -> None:
    k.tile_regs_acquire()
    k.reconfig_data_format(CB_CENTRED, CB_CENTRED)
    k.mul_init(CB_CENTRED, CB_CENTRED)
    for i in k.burst(count):
        k.mul_tiles(CB_CENTRED, CB_CENTRED, start + i, start + i, i)
    pack_out(CB_SQUARES, count)


def find_scale(lines: Lines, epsilon: float) -> None:
    k.cb_wait_front(CB_SQUARES, lines.length)
    k.tile_regs_acquire()
    reduce_tiles(CB_SQUARES, 0, lines.length, k.PoolType.SUM, lines.dim)
    k.cb_pop_front(CB_SQUARES, lines.length)
    scale(1, lines.size)
    k.binop_with_scalar_tile_init()
    k.add_unary_tile(0, epsilon)
    apply(Step("rsqrt"), 1)
    pack_out(CB_STATISTIC)
    k.reduce_uninit()
    k.cb_wait_front(CB_STATISTIC, 1)


def scale_and_shift(start: int, count: int, block: int, affine: Sequence[int]) -> None:
    k.tile_regs_acquire()
    k.reconfig_data_format(CB_CENTRED, CB_STATISTIC)
    k.mul_bcast_cols_init(CB_CENTRED, CB_STATISTIC)
    for i in k.burst(count):
        k.mul_tiles_bcast_cols(CB_CENTRED, CB_STATISTIC, start + i, 0, i)
    for cb in affine:
        pack_out(CB_SCALED, count, pages=block)
        k.cb_wait_front(CB_SCALED, block)
        k.cb_wait_front(cb, start + count)
        k.tile_regs_acquire()
        k.reconfig_data_format(CB_SCALED, cb)
        getattr(k, f"{_AFFINE[cb]}_bcast_rows_init")(CB_SCALED, cb)
        for i in k.burst(count):
            getattr(k, f"{_AFFINE[cb]}_tiles_bcast_rows")(CB_SCALED, cb, i, start + i, i)
        k.cb_pop_front(CB_SCALED, block)
    pack_out(CB_OUT, count, pages=block)
