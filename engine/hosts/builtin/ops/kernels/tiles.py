"""The reader and the writer of whole tiles."""

from collections.abc import Sequence
from typing import NamedTuple

from engine import kernel as k
from engine.hosts.builtin.ops.kernels.walks import Walk, blocks, my_share
from engine.placement.pages import Accessor

CB_OUT = 16


class Stream(NamedTuple):
    cb: int
    tensor: Accessor
    page_for: Walk  # the page that each output tile needs

    def __repr__(self) -> str:
        return f"CB {self.cb} ← {self.tensor}"


def read_tiles(streams: Sequence[Stream], block: int) -> None:
    share = my_share()
    for start, count in blocks(share.count, block):
        for cb, tensor, page_for in streams:
            k.cb_reserve_back(cb, count)
            for i in k.burst(count):
                page = page_for(share.unit(start + i))
                k.noc_async_read_page(page, tensor, k.get_write_ptr(cb) + i * k.get_tile_size(cb))
        k.noc_async_read_barrier()
        for stream in streams:
            k.cb_push_back(stream.cb, count)


def write_tiles(output: Accessor, block: int) -> None:
    share = my_share()
    for start, count in blocks(share.count, block):
        k.cb_wait_front(CB_OUT, count)
        for i in k.burst(count):
            k.noc_async_write_page(share.unit(start + i), output, k.get_read_ptr(CB_OUT) + i * k.get_tile_size(CB_OUT))
        k.noc_async_write_barrier()
        k.cb_pop_front(CB_OUT, count)


def pack_out(cb: int, count: int = 1, pages: int | None = None) -> None:
    """End the math, and send DST's tiles to a CB. `pages` keeps a short block from upsetting the CB's laps."""
    k.tile_regs_commit()
    k.cb_reserve_back(cb, pages or count)
    k.tile_regs_wait()
    k.pack_reconfig_data_format(cb)
    for i in k.burst(count):
        k.pack_tile(i, cb)
    k.tile_regs_release()
    k.cb_push_back(cb, pages or count)


def load_tiles(cb: int, first: int, count: int, slot: int, bcast: k.BroadcastType = k.BroadcastType.NONE) -> None:
    """Tiles of a CB → DST, with one row, column or element repeated if `bcast` says so."""
    k.reconfig_data_format_srca(cb)
    if bcast is k.BroadcastType.NONE:
        k.copy_init(cb)
        for i in k.burst(count):
            k.copy_tile(cb, first + i, slot + i)
    else:
        k.reconfig_data_format_srcb(cb)
        k.unary_bcast_init(cb, bcast=bcast)
        for i in k.burst(count):
            k.unary_bcast(cb, first + i, slot + i, bcast=bcast)


def transpose_tiles(block: int) -> None:
    k.compute_kernel_hw_startup(0, CB_OUT)
    k.transpose_init(0)
    for _, count in blocks(my_share().count, block):
        k.cb_wait_front(0, count)
        k.tile_regs_acquire()
        for i in k.burst(count):
            k.transpose_tile(0, i, i)
        k.cb_pop_front(0, count)
        pack_out(CB_OUT, count)
