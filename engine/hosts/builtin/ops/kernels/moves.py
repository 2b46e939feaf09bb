"""The reader and writer that move runs of bytes between tensors, through one CB and with no compute kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine import kernel as k
from engine.hardware.addresses import Word
from engine.hardware.chips import L1_ALIGNMENT
from engine.hosts.builtin.ops.kernels.walks import Walk, blocks, clamp, look_up, my_share
from engine.placement.pages import Accessor

CB_RUNS, CB_SCRATCH = 0, 24
READ_ALIGNMENT = 64  # the strictest of any chip


@dataclass(frozen=True, eq=False)
class Side:
    """Where each run lies in one tensor: a page for its group, and a further page and offset for its piece."""

    tensor: Accessor
    group_page: Walk
    pages: np.ndarray
    offsets: np.ndarray

    def address(self, group: Word, piece: Word) -> Word:
        return self.tensor.get_noc_addr(
            self.group_page(group) + look_up(self.pages, piece), look_up(self.offsets, piece)
        )


@dataclass(frozen=True, eq=False)
class Runs:
    """Groups of pieces. With no source, they are filled with `value`, an integer of `width` bytes."""

    source: Side | None
    target: Side
    groups: int
    sizes: np.ndarray  # of each piece
    aligned: bool
    value: int = 0
    width: int = 4

    @property
    def count(self) -> int:
        return self.groups * len(self.sizes)

    def __repr__(self) -> str:
        return f"{self.count} runs {self.source.tensor if self.source else 'filled'} → {self.target.tensor}"


def _locate(runs: Runs, number: int, position: Word) -> tuple[Word, Word, Word]:
    """The group, piece and size of a core's run. The size is 0 past the end of its share."""
    share = my_share(number)
    run = share.unit(clamp(position, 0, clamp(share.count - 1, 0, runs.count)))
    group = run // len(runs.sizes)
    piece = run - group * len(runs.sizes)
    live = position < share.count
    return group, piece, look_up(runs.sizes, piece) * (1 if np.asarray(live).all() else live)


def _offset_in_block(runs: Runs, piece: Word, position: Word, slot: int) -> Word:
    """Where the reader leaves a run and the writer finds it: as far from alignment as its target is."""
    if runs.aligned:
        return position * slot
    return position * slot + look_up(runs.target.offsets, piece) % L1_ALIGNMENT


def read_runs(all_runs: Sequence[tuple[Runs, int]], block: int, slot: int) -> None:
    """Each of `all_runs` comes with the most runs that any core has of it."""
    for number, (runs, most) in enumerate(all_runs):
        for start, count in blocks(most, block):
            k.cb_reserve_back(CB_RUNS, block)
            for i in k.burst(count):
                group, piece, size = _locate(runs, number, start + i)
                l1 = k.get_write_ptr(CB_RUNS) + _offset_in_block(runs, piece, i, slot)
                if runs.source is None:
                    k.l1_fill(l1, size, runs.value, runs.width)
                elif runs.aligned:
                    k.noc_async_read(runs.source.address(group, piece), l1, size)
                    k.noc_async_read_barrier()
                else:
                    # The NoC cannot shift bytes, so they land beside their alignment and the core moves them.
                    source = runs.source.address(group, piece)
                    landing = k.get_write_ptr(CB_SCRATCH) + i * slot + source % READ_ALIGNMENT
                    k.noc_async_read(source, landing, size)
                    k.noc_async_read_barrier()
                    k.l1_memmove(l1, landing, size)
            k.cb_push_back(CB_RUNS, block)


def write_runs(all_runs: Sequence[tuple[Runs, int]], block: int, slot: int) -> None:
    for number, (runs, most) in enumerate(all_runs):
        for start, count in blocks(most, block):
            k.cb_wait_front(CB_RUNS, block)
            for i in k.burst(count):
                group, piece, size = _locate(runs, number, start + i)
                l1 = k.get_read_ptr(CB_RUNS) + _offset_in_block(runs, piece, i, slot)
                k.noc_async_write(l1, runs.target.address(group, piece), size)
            k.noc_async_write_barrier()
            k.cb_pop_front(CB_RUNS, block)
