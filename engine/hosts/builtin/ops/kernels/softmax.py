"""Softmax along a line that fits in L1."""

import math

from engine import kernel as k
from engine.hosts.builtin.ops.kernels.lines import CB_IN, CB_MASKED, Lines, mask_last_tile, reduce_line, reduce_tiles
from engine.hosts.builtin.ops.kernels.tiles import CB_OUT, load_tiles, pack_out
from engine.hosts.builtin.ops.kernels.walks import blocks, my_share

CB_EXPS, CB_RECIPROCAL, CB_MAX = 24, 25, 26


def softmax(lines: Lines, block: int, stable: bool, masked: bool) -> None:
    k.compute_kernel_hw_startup(CB_IN, CB_OUT)
    for _ in range(my_share().count):
        k.cb_wait_front(CB_IN, lines.length)
        # (CB, first tile, count): the line as it is, but for a last tile whose padding has become -inf.
        parts = [(CB_IN, start, count) for start, count in blocks(lines.length - masked, block)]
        if masked:
            mask_last_tile(lines.length - 1, -math.inf)
            parts.append((CB_MASKED, 0, 1))
        if stable:
            find_max(lines, masked)
        for cb, start, count in parts:
            exponentiate(cb, start, count, lines, stable)
        for cb, used in ((CB_MASKED, masked), (CB_MAX, stable)):
            if used:
                k.cb_pop_front(cb, 1)
        k.cb_pop_front(CB_IN, lines.length)
        sum_exps(lines)
        normalise(lines, block)


def find_max(lines: Lines, masked: bool) -> None:
    k.tile_regs_acquire()
    reduce_line(lines, k.PoolType.MAX, masked)
    pack_out(CB_MAX)
    k.reduce_uninit()
    k.cb_wait_front(CB_MAX, 1)


def exponentiate(cb: int, start: int, count: int, lines: Lines, stable: bool) -> None:
    k.tile_regs_acquire()
    if stable:
        k.reconfig_data_format(cb, CB_MAX)
        getattr(k, f"sub_bcast_{lines.bcast.value}_init")(cb, CB_MAX)
        for i in k.burst(count):
            k.sub_tiles_bcast(cb, CB_MAX, start + i, 0, i, bcast=lines.bcast)
    else:
        load_tiles(cb, start, count, 0)
    k.exp_tile_init()
    for i in k.burst(count):
        k.exp_tile(i)
    pack_out(CB_EXPS, count)


def sum_exps(lines: Lines) -> None:
    k.cb_wait_front(CB_EXPS, lines.length)
    k.tile_regs_acquire()
    reduce_tiles(CB_EXPS, 0, lines.length, k.PoolType.SUM, lines.dim)
    k.recip_tile_init()
    k.recip_tile(0)
    pack_out(CB_RECIPROCAL)
    k.reduce_uninit()


def normalise(lines: Lines, block: int) -> None:
    k.cb_wait_front(CB_RECIPROCAL, 1)
    k.reconfig_data_format(CB_EXPS, CB_RECIPROCAL)
    getattr(k, f"mul_bcast_{lines.bcast.value}_init")(CB_EXPS, CB_RECIPROCAL)
    for start, count in blocks(lines.length, block):
        k.tile_regs_acquire()
        for i in k.burst(count):
            k.mul_tiles_bcast(CB_EXPS, CB_RECIPROCAL, start + i, 0, i, bcast=lines.bcast)
        pack_out(CB_OUT, count, pages=block)
    k.cb_pop_front(CB_RECIPROCAL, 1)
    k.cb_pop_front(CB_EXPS, lines.length)
