"""What reductions, softmax and norms share. A line is the tiles along the reduced dimension."""

from dataclasses import dataclass

from engine import kernel as k
from engine.hardware.addresses import Word
from engine.hardware.tiles import FACE, TILE
from engine.hosts.builtin.ops.kernels.tiles import CB_OUT, load_tiles, pack_out
from engine.hosts.builtin.ops.kernels.walks import blocks, clamp, my_share
from engine.placement.pages import Accessor

CB_IN, CB_SCALER, CB_MASK, CB_MASKED = 0, 2, 3, 27
ONE = 0x3F80  # in bfloat16


@dataclass(frozen=True)
class Lines:
    length: int  # tiles
    stride: int  # pages between them
    span: int  # pages from one group of `stride` lines to the next
    size: int  # the dimension's logical size
    dim: k.ReduceDim | None  # None for a batch dimension, where tiles meet element by element

    def page(self, line: Word, position: Word) -> Word:
        return line // self.stride * self.span + line % self.stride + position * self.stride

    @property
    def is_ragged(self) -> bool:
        """Whether its last tile holds padding."""
        return self.dim is not None and self.size % TILE != 0

    @property
    def bcast(self) -> k.BroadcastType:
        """What spreads a reduction's results back over the line."""
        return k.BroadcastType.COL if self.dim is k.ReduceDim.REDUCE_ROW else k.BroadcastType.ROW

    def __str__(self) -> str:
        return f"{self.size} values in {self.length} tiles, {self.stride} pages apart"


def make_scaler() -> None:
    """A tile of ones, which reduce_tile multiplies by."""
    k.cb_reserve_back(CB_SCALER, 1)
    k.l1_fill(k.get_write_ptr(CB_SCALER), k.get_tile_size(CB_SCALER), ONE, 2)
    k.cb_push_back(CB_SCALER, 1)


def make_mask(lines: Lines) -> None:
    """A tile that is 1 where the last tile of a line holds data, and 0 where it holds padding."""
    k.cb_reserve_back(CB_MASK, 1)
    mask, data = k.get_write_ptr(CB_MASK), lines.size % TILE
    k.l1_fill(mask, k.get_tile_size(CB_MASK), 0, 2)
    for face_row in k.burst(4 * FACE):
        face = face_row // FACE
        if lines.dim is k.ReduceDim.REDUCE_ROW:
            ones = clamp(data - face % 2 * FACE, 0, FACE)
        else:
            ones = FACE * (face // 2 * FACE + face_row % FACE < data)
        k.l1_fill(mask + face_row * FACE * 2, ones * 2, ONE, 2)
    k.cb_push_back(CB_MASK, 1)


def mask_padding(slot: int, count: int, value: float, spare_slot: int) -> None:
    """Set the padding of DST tiles to a value that the reduction will ignore."""
    k.cb_wait_front(CB_MASK, 1)
    load_tiles(CB_MASK, 0, 1, spare_slot)
    k.mask_tile_init()
    for i in k.burst(count):
        k.mask_value_tile(slot + i, spare_slot, value)


def mask_last_tile(position: int, neutral: float) -> None:
    """A line's last tile, with its padding made neutral → CB_MASKED."""
    k.tile_regs_acquire()
    load_tiles(CB_IN, position, 1, 0)
    mask_padding(0, 1, neutral, spare_slot=1)
    pack_out(CB_MASKED)
    k.cb_wait_front(CB_MASKED, 1)


def reduce_tiles(cb: int, first: int, count: int, pool: k.PoolType, dim: k.ReduceDim | None) -> None:
    """Fold tiles of a CB into DST 0."""
    k.cb_wait_front(CB_SCALER, 1)
    if dim is k.ReduceDim.REDUCE_ROW and pool is not k.PoolType.MAX:
        k.reconfig_data_format(CB_SCALER, cb)
    else:
        k.reconfig_data_format(cb, CB_SCALER)
    k.reduce_init(cb, CB_SCALER, CB_OUT, pool=pool, dim=dim)
    for i in k.burst(count):
        k.reduce_tile(cb, CB_SCALER, first + i, 0, 0)


def reduce_line(lines: Lines, pool: k.PoolType, masked: bool) -> None:
    """Fold a whole line into DST 0. With `masked`, its last tile comes from CB_MASKED."""
    if lines.length > masked:
        reduce_tiles(CB_IN, 0, lines.length - masked, pool, lines.dim)
    if masked:
        reduce_tiles(CB_MASKED, 0, 1, pool, lines.dim)


def read_lines(tensor: Accessor, lines: Lines, block: int) -> None:
    """A line's blocks go last first, so that the tile with the padding arrives before DST is taken for the sum."""
    make_scaler()
    size = k.get_tile_size(CB_IN)
    for line in my_share().units():
        for start, count in reversed(list(blocks(lines.length, block))):
            k.cb_reserve_back(CB_IN, block)
            for i in k.burst(count):
                k.noc_async_read_page(lines.page(line, start + i), tensor, k.get_write_ptr(CB_IN) + i * size)
            k.noc_async_read_barrier()
            k.cb_push_back(CB_IN, block)


def write_lines(output: Accessor, lines: Lines, block: int, masked: bool) -> None:
    if masked:
        make_mask(lines)
    size = k.get_tile_size(CB_OUT)
    for line in my_share().units():
        for start, count in blocks(lines.length, block):
            k.cb_wait_front(CB_OUT, block)
            for i in k.burst(count):
                k.noc_async_write_page(lines.page(line, start + i), output, k.get_read_ptr(CB_OUT) + i * size)
            k.noc_async_write_barrier()
            k.cb_pop_front(CB_OUT, block)
