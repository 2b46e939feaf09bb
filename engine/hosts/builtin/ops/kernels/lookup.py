"""The kernels of embedding: each index is fetched, loaded, and used as the page of a row."""

from engine import kernel as k
from engine.hosts.builtin.ops.kernels.moves import READ_ALIGNMENT
from engine.hosts.builtin.ops.kernels.walks import blocks, my_share
from engine.placement.pages import Accessor

CB_ROWS, CB_INDICES = 0, 1


def gather_rows(indices: Accessor, per_row: int, table: Accessor, row_bytes: int, slot: int, block: int) -> None:
    share = my_share()
    for start, count in blocks(share.count, block):
        k.cb_reserve_back(CB_ROWS, count)
        for i in k.burst(count):
            token = share.unit(start + i)
            source = indices.get_noc_addr(token // per_row, token % per_row * 4)
            landing = k.get_write_ptr(CB_INDICES) + i * READ_ALIGNMENT + source % READ_ALIGNMENT
            k.noc_async_read(source, landing, 4)
            k.noc_async_read_barrier()
            row = k.l1_load(landing)
            k.noc_async_read(table.get_noc_addr(row), k.get_write_ptr(CB_ROWS) + i * slot, row_bytes)
        k.noc_async_read_barrier()
        k.cb_push_back(CB_ROWS, count)


def write_rows(output: Accessor, row_bytes: int, slot: int, block: int) -> None:
    share = my_share()
    for start, count in blocks(share.count, block):
        k.cb_wait_front(CB_ROWS, count)
        for i in k.burst(count):
            k.noc_async_write_page(share.unit(start + i), output, k.get_read_ptr(CB_ROWS) + i * slot, row_bytes)
        k.noc_async_write_barrier()
        k.cb_pop_front(CB_ROWS, count)
