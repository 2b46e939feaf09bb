"""The compute kernels of sum, mean, max and min."""

from collections.abc import Sequence

from engine import kernel as k
from engine.hardware.formats import BFLOAT16
from engine.hosts.builtin.ops.kernels.elementwise import Step, apply
from engine.hosts.builtin.ops.kernels.lines import (
    CB_IN,
    CB_MASKED,
    Lines,
    make_mask,
    mask_last_tile,
    mask_padding,
    reduce_tiles,
)
from engine.hosts.builtin.ops.kernels.tiles import CB_OUT, load_tiles, pack_out, write_tiles
from engine.hosts.builtin.ops.kernels.walks import blocks, my_share
from engine.placement.pages import Accessor

_FOLDS = {k.PoolType.SUM: "add", k.PoolType.MAX: "maximum", k.PoolType.MIN: "minimum"}


def scale(factor: float, divisor: int, count: int = 1) -> None:
    for name, value in (("mul", factor), ("div", divisor)):
        if value != 1:
            k.binop_with_scalar_tile_init()
            for i in k.burst(count):
                getattr(k, f"{name}_unary_tile")(i, float(value))


def reduce_on_fpu(
    lines: Lines, block: int, pool: k.PoolType, neutral: float, factor: float, divisor: int, steps: Sequence[Step]
) -> None:
    k.compute_kernel_hw_startup(CB_IN, CB_OUT)
    for _ in range(my_share().count):
        for number, (_, count) in enumerate(reversed(list(blocks(lines.length, block)))):
            k.cb_wait_front(CB_IN, block)
            masks = number == 0 and lines.is_ragged
            if masks:
                mask_last_tile(count - 1, neutral)
            if number == 0:
                k.tile_regs_acquire()
            if masks:
                reduce_tiles(CB_MASKED, 0, 1, pool, lines.dim)
                k.cb_pop_front(CB_MASKED, 1)
            if count > masks:
                reduce_tiles(CB_IN, 0, count - masks, pool, lines.dim)
            k.cb_pop_front(CB_IN, block)
        scale(factor, divisor)
        for step in steps:
            apply(step, 1)
        pack_out(CB_OUT)
        k.reduce_uninit()


def read_across(tensor: Accessor, lines: Lines, block: int) -> None:
    """For a block of lines at a time, the first tile of each, then the second of each, and so on."""
    share, size = my_share(), k.get_tile_size(CB_IN)
    for start, count in blocks(share.count, block):
        for position in range(lines.length):
            k.cb_reserve_back(CB_IN, block)
            for i in k.burst(count):
                k.noc_async_read_page(
                    lines.page(share.unit(start + i), position), tensor, k.get_write_ptr(CB_IN) + i * size
                )
            k.noc_async_read_barrier()
            k.cb_push_back(CB_IN, block)


def reduce_on_sfpu(
    lines: Lines,
    block: int,
    pool: k.PoolType,
    neutral: float,
    factor: float,
    divisor: int,
    steps: Sequence[Step],
    rounds: bool,
) -> None:
    """Tiles meet element by element, and the one that is left is folded. With `rounds`, DST keeps only 16 bits."""
    k.compute_kernel_hw_startup(CB_IN, CB_OUT)
    for _, count in blocks(my_share().count, block):
        k.tile_regs_acquire()
        for position in range(lines.length):
            slot = block if position else 0
            k.cb_wait_front(CB_IN, block)
            load_tiles(CB_IN, 0, count, slot)
            k.cb_pop_front(CB_IN, block)
            if lines.is_ragged and position == lines.length - 1:
                mask_padding(slot, count, neutral, spare_slot=2 * block)
            if position:
                apply(Step(_FOLDS[pool]), count, spacing=block)
            if rounds:
                apply(Step("typecast", (BFLOAT16,)), count)
        if lines.dim is not None:
            k.sfpu_reduce_tile_init()
            for i in k.burst(count):
                k.sfpu_reduce_tile(i, pool, lines.dim)
        scale(factor, divisor, count)
        for step in steps:
            apply(step, count)
        pack_out(CB_OUT, count)


def write_results(output: Accessor, lines: Lines, block: int) -> None:
    if lines.is_ragged:
        make_mask(lines)
    write_tiles(output, block)
