"""The kernel of argmax and topk. A core loads each row from L1, and orders it in its own registers."""

import numpy as np

from engine import kernel as k
from engine.hardware.addresses import Word
from engine.hardware.formats import DataType
from engine.hosts.builtin.ops.kernels.moves import READ_ALIGNMENT
from engine.hosts.builtin.ops.kernels.walks import blocks, my_share
from engine.machine.python.lanes import Lanes
from engine.placement.pages import Accessor

CB_ROW, CB_INDICES, CB_VALUES, CB_LANDING = 0, 1, 2, 3


def _keys(words: np.ndarray, dtype: DataType, largest: bool) -> np.ndarray:
    """Integers that sort the best value first. As in torch, a NaN is larger than any number."""
    sign = 1 << dtype.bits - 1
    if dtype.is_integer:
        values = words - 2 * (words & sign) if dtype is DataType.INT32 else words
    else:
        sizes, infinity = words & sign - 1, 0xFF << dtype.bits - 9
        values = np.where(sizes > infinity, sign, np.where(words & sign, -sizes, sizes))
    return -values if largest else values


def _best(
    rows: Accessor, first: Word, count: int, width: int, dtype: DataType, keep: int, chunk: int, largest: bool
) -> np.ndarray:
    """The positions of the best values of `count` rows, with one line for each core. Ties go to the first."""
    size, l1, pitch = dtype.itemsize, k.get_write_ptr(CB_ROW), chunk * dtype.itemsize
    keys = positions = None
    for start, length in blocks(width, chunk):
        for row in k.burst(count):
            k.noc_async_read(rows.get_noc_addr(first + row, start * size), l1 + row * pitch, length * size)
        k.noc_async_read_barrier()
        for i in k.burst(count * length):
            words = np.array(k.l1_load(l1 + i // length * pitch + i % length * size, size)).reshape(-1, count, length)
        found, places = _keys(words, dtype, largest), np.broadcast_to(start + np.arange(length), words.shape)
        keys = found if keys is None else np.concatenate([keys, found], axis=-1)
        positions = places if positions is None else np.concatenate([positions, places], axis=-1)
        order = np.argsort(keys, axis=-1, kind="stable")[..., :keep]
        keys, positions = np.take_along_axis(keys, order, -1), np.take_along_axis(positions, order, -1)
    assert positions is not None
    return positions.reshape(len(positions), -1)


def choose(
    rows: Accessor,
    indices: Accessor,
    values: Accessor | None,
    width: int,
    dtype: DataType,
    keep: int,
    largest: bool,
    chunk: int,
    block: int,
) -> None:
    """Write the positions of the `keep` best values of each row, and those values."""
    share, size, pitch = my_share(), dtype.itemsize, indices.page_size
    for start, count in blocks(share.count, block):
        first = share.unit(start)
        best = _best(rows, first, count, width, dtype, keep, chunk, largest)
        position = best.view(Lanes) if best.size > 1 else best.item()
        for i in k.burst(count * keep):
            row, place = i // keep, i % keep
            k.l1_store(k.get_write_ptr(CB_INDICES) + row * pitch + place * 4, position)
            if values is not None:
                source = rows.get_noc_addr(first + row, position * size)
                landing = k.get_write_ptr(CB_LANDING) + i * READ_ALIGNMENT + source % READ_ALIGNMENT
                k.noc_async_read(source, landing, size)
                k.noc_async_read_barrier()
                k.l1_memmove(k.get_write_ptr(CB_VALUES) + row * pitch + place * size, landing, size)
        for row in k.burst(count):
            k.noc_async_write_page(first + row, indices, k.get_write_ptr(CB_INDICES) + row * pitch, keep * 4)
            if values is not None:
                k.noc_async_write_page(first + row, values, k.get_write_ptr(CB_VALUES) + row * pitch, keep * size)
        k.noc_async_write_barrier()
