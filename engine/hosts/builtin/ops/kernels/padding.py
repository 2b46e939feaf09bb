"""Widening the rows of a height-sharded tensor on the cores that hold them."""

from engine import kernel as k
from engine.hosts.builtin.ops.kernels.walks import blocks, my_share

CB_SHARD, CB_PADDED = 0, 16


def fill_rows(pitch: int, value: int, itemsize: int, block: int) -> None:
    """The writer fills each output row with the pad value."""
    for _, count in blocks(my_share().count, block):
        k.cb_reserve_back(CB_PADDED, count)
        k.l1_fill(k.get_write_ptr(CB_PADDED), count * pitch, value, itemsize)
        k.cb_push_back(CB_PADDED, count)


def overlay_rows(row_bytes: int, source_pitch: int, pitch: int, front: int, block: int) -> None:
    """The reader copies each input row over it, byte by byte, so that no alignment matters."""
    for start, count in blocks(my_share().count, block):
        k.cb_wait_front(CB_PADDED, count)
        for i in k.burst(count):
            source = k.get_read_ptr(CB_SHARD) + (start + i) * source_pitch
            k.l1_memmove(k.get_read_ptr(CB_PADDED) + i * pitch + front, source, row_bytes)
        k.cb_pop_front(CB_PADDED, count)
