"""A tensor, a CB slot or a DST slot at one step, as a matrix of cells. Only the pages that are asked for are read."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.effects import marks as marking
from engine.events.states import CircularBuffer
from engine.explain import moments
from engine.explain.places import Element, cb_slot_address, dst_slot_address, element_in_page
from engine.hardware import codec
from engine.hardware.cores import CoreCoord
from engine.hardware.formats import FLOAT32, DataType
from engine.hardware.tiles import FACE, TILE
from engine.placement.config import Layout
from engine.placement.spec import TensorSpec
from engine.recording.launches import Launch
from engine.recording.model import Golden, Op
from engine.recording.replay import Moment, Replay
from engine.recording.snapshots import Bytes, Snapshot
from views import palette


class Cells(NamedTuple):
    """Arrays of one shape."""

    values: np.ndarray
    states: np.ndarray  # Positions in palette.CELL_STATES.
    golden: np.ndarray | None  # None if the op has none, or it was too large to keep.
    bits: np.ndarray  # The stored word; for a block float, its sign and digits.
    exponents: np.ndarray | None  # A block float's shared exponent.


def states_of(marks: np.ndarray) -> np.ndarray:
    order = (
        (marking.UNWRITTEN, palette.NEVER_WRITTEN),
        (marking.STALE, palette.STALE),
        (marking.PAD, palette.PADDING),
        (marking.LEAK | marking.CRUSHED, palette.SPOILED),
        (marking.DATA, palette.DATA),
    )
    return np.select([marks & bits != 0 for bits, _ in order], [state for _, state in order], palette.CONSTANT)


class Surface:
    """`spec` gives its shape and pages; rows and columns are those of `spec.matrix_shape`."""

    spec: TensorSpec
    golden: Golden | None = None
    finished: bool = True  # Nothing more will be written to it.

    def pages(self, numbers: np.ndarray) -> Bytes:
        raise NotImplementedError

    def page_address(self, page: int) -> int | None:
        """None on the host."""
        raise NotImplementedError

    def element(self, row: int, column: int) -> Element | None:
        page, number = self.spec.page_of(row, column)
        address = self.page_address(page)
        return None if address is None else element_in_page(address, self.spec.dtype, number)

    def window(self, rows: range, columns: range) -> Cells:
        """Ranges may have steps, to sample a large tensor."""
        dtype = self.spec.dtype
        pages, numbers = np.broadcast_arrays(
            *self.spec.page_of(np.array(rows, np.int64)[:, None], np.array(columns, np.int64))
        )
        wanted, positions = np.unique(pages, return_inverse=True)
        at, (raw, marks) = (positions.reshape(pages.shape), numbers), self.pages(wanted)
        values, states = codec.unpack(raw, dtype)[at], states_of(marking.of_elements(marks, dtype)[at])
        golden = None
        if self.golden is not None:
            if self.golden.exact:
                golden = values
            elif self.golden.values is not None:
                golden = self.golden.values[pages, numbers]
            if self.golden.wrong is not None:
                wrong = self.golden.wrong[pages, numbers] & (self.finished | (states == palette.DATA))
                states = np.where(wrong, palette.WRONG, states)
        if dtype.is_block:
            return Cells(values, states, golden, codec.block_codes(raw, dtype)[at], raw[at[0], numbers // FACE])
        return Cells(values, states, golden, raw.view(f"u{dtype.itemsize}")[at], None)


@dataclass(eq=False)
class TensorSurface(Surface):
    replay: Replay
    op: Op
    snapshot: Snapshot
    step: int | None = None  # It is None for an input, and for an output at the op's end.

    def __post_init__(self) -> None:
        self.spec = self.snapshot.spec
        self.golden = self.op.golden if self.op.outputs[:1] == [self.snapshot] else None
        self._launch = None if self.step is None else moments.writer_of(self.op, self.snapshot)
        self.finished = self._launch is None or (self.step or 0) >= self._launch.last_step

    def pages(self, numbers: np.ndarray) -> Bytes:
        return moments.tensor_pages(self.replay, self._launch, self.snapshot, self.step or 0, numbers)

    def page_address(self, page: int) -> int | None:
        return self.snapshot.buffer.page_address(int(page)) if self.snapshot.buffer else None

    def page_states(self) -> np.ndarray:
        """One state for each page, in the shape of the page grid, without reading any page."""
        spec, (rows, columns) = self.spec, self.spec.page_grid
        ends = [(np.arange(count) + 1) * size - 1 for count, size in zip((rows, columns), spec.page_shape, strict=True)]
        states = np.where(spec.is_logical(ends[0][:, None], ends[1]), palette.DATA, palette.PADDING).ravel()
        if self.golden is not None and self.golden.wrong is not None:
            states[self.golden.wrong.any(axis=1)] = palette.WRONG
        if (unset := self.snapshot.unset) is not False:
            states[slice(None) if unset is True else unset.all(axis=1)] = palette.NEVER_WRITTEN
        already_written = [one.buffer for one in self.op.inputs if one.unset is False]
        if self._launch is not None and self.snapshot.buffer not in already_written:
            states[moments.page_steps(self.replay, self._launch, self.snapshot)[0] > self.step] = palette.NEVER_WRITTEN
        return states.reshape(rows, columns)


@dataclass(eq=False)
class SlotSurface(Surface):
    """One page of L1 or DST."""

    replay: Replay
    launch: Launch
    step: int
    address: int
    spec: TensorSpec
    cleared: bool = False  # A DST slot that reads as zero.

    def pages(self, numbers: np.ndarray) -> Bytes:
        size = self.spec.page_count * self.spec.page_bytes
        found = Bytes(np.zeros(size, np.uint8), np.zeros(size, np.uint8))
        if not self.cleared:
            found = self.replay.read(Moment(self.launch, step=self.step), self.address, size)
        return Bytes(*(part.reshape(self.spec.page_count, -1)[numbers] for part in found))

    def page_address(self, page: int) -> int:
        return self.address + int(page) * self.spec.page_bytes


def slot_spec(cb: CircularBuffer) -> TensorSpec:
    """A tile where a page has a tile's size; otherwise one row."""
    if cb.dtype.is_block or (cb.page_size == cb.dtype.tile_bytes and not cb.row_width):
        return TensorSpec((TILE, TILE), cb.dtype, Layout.TILE)
    elements = max(cb.page_size // cb.dtype.itemsize, 1)
    width = min(cb.row_width or elements, elements)
    return TensorSpec((elements // width, width), cb.dtype, Layout.ROW_MAJOR)


def cb_surface(
    replay: Replay, launch: Launch, step: int, core: CoreCoord, cb: CircularBuffer, slot: int
) -> SlotSurface:
    return SlotSurface(replay, launch, step, cb_slot_address(replay.recording.chip, core, cb, slot), slot_spec(cb))


def dst_surface(
    replay: Replay, launch: Launch, step: int, core: CoreCoord, slot: int, held: DataType | None
) -> SlotSurface:
    """`held` is the slot's entry in DstState.formats."""
    address = dst_slot_address(replay.recording.chip, core, slot)
    return SlotSurface(
        replay, launch, step, address, TensorSpec((TILE, TILE), held or FLOAT32, Layout.TILE), held is None
    )
