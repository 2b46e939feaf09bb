"""One program for every op that only moves data: each says which boxes of its inputs go where."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.hardware import codec
from engine.hardware.addresses import round_up
from engine.hardware.chips import L1_ALIGNMENT
from engine.hardware.formats import DataType
from engine.hosts.builtin.ops.builder import Builder, busiest, even_block, split, split_pages
from engine.hosts.builtin.ops.kernels import moves
from engine.hosts.builtin.ops.kernels.moves import CB_RUNS, CB_SCRATCH, READ_ALIGNMENT, Runs, Side
from engine.hosts.builtin.ops.kernels.walks import Walk, strides_of
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.spec import TensorSpec
from engine.program import READER, WRITER

_LONGEST_RUN = 8192
_BLOCK_BYTES = 32768


@dataclass(frozen=True)
class Box:
    """Part of a tensor as nested loops over its cells: tiles if it is tiled, and otherwise elements.

    The last loop runs along a row; `row_strides` are in rows, and go with the other loops.
    """

    tensor: Tensor
    row_strides: Sequence[int]
    first_row: int = 0
    first_column: int = 0
    column_step: int = 1
    cycles: bool = False  # past its end a row starts again, instead of going on into the next


def cells(tensor: Tensor, logical: bool = False) -> tuple[int, ...]:
    """With `logical`, not counting tiles that are wholly padding."""
    return (
        (tensor.spec.derive() if logical else tensor.spec).pages_by_dimension
        if tensor.spec.tiled
        else tensor.spec.shape_2d
    )


def box(tensor: Tensor, starts: Sequence[int] = (), steps: Sequence[int] = ()) -> Box:
    """From `starts` in `steps`. Both go with the last dimensions."""
    sizes = cells(tensor)
    starts, steps = (0,) * (len(sizes) - len(starts)) + tuple(starts), (1,) * (len(sizes) - len(steps)) + tuple(steps)
    strides = strides_of(sizes[:-1])
    first_row = sum(start * stride for start, stride in zip(starts, strides, strict=False))
    return Box(
        tensor, [step * stride for step, stride in zip(steps, strides, strict=False)], first_row, starts[-1], steps[-1]
    )


def bit_pattern(value: float, dtype: DataType) -> int:
    """A value as the integer that a kernel stores."""
    return int.from_bytes(codec.encode(np.array([value]), dtype).tobytes(), "little")


def runs(sizes: Sequence[int], source: Box | float, target: Box) -> Runs | None:
    """Copy a box of these sizes, or fill it with a value. A row may be longer than the tensor's, and then wraps."""
    *outer, length = sizes
    if not math.prod(sizes):
        return None
    spec = target.tensor.spec
    boxes = [source, target] if isinstance(source, Box) else [target]
    if spec.tiled or any(part.column_step != 1 for part in boxes):
        starts = np.arange(length)
    else:
        longest = np.arange(0, length, _LONGEST_RUN // spec.dtype.itemsize)
        starts = np.unique(np.concatenate([longest, *(_page_starts(part, length) for part in boxes)]))
    lengths = np.diff(starts, append=length) * (spec.page_bytes if spec.tiled else spec.dtype.itemsize)
    sides = [_side(part, outer, starts) for part in boxes]
    aligned = not (sides[-1].offsets % L1_ALIGNMENT).any() and not (sides[0].offsets % READ_ALIGNMENT).any()
    if isinstance(source, Box):
        return Runs(sides[0], sides[1], math.prod(outer), lengths, aligned)
    return Runs(
        None, sides[0], math.prod(outer), lengths, aligned, bit_pattern(source, spec.dtype), spec.dtype.itemsize
    )


def in_order(source: Tensor, target: Tensor, volume: int) -> list[Runs | None]:
    """The first elements of one row-major tensor become those of another, whose rows may have another length."""
    widths = [side.spec.shape_2d[-1] or 1 for side in (source, target)]
    period = math.lcm(*widths)
    groups, rest = divmod(volume, period)
    strides = [(side, period // width) for side, width in zip((source, target), widths, strict=True)]
    whole, last = ([Box(side, [rows], first * rows) for side, rows in strides] for first in (0, groups))
    return [runs((groups, period), *whole), runs((1, rest), *last)]


def _page_starts(part: Box, length: int) -> np.ndarray:
    spec = part.tensor.spec
    width, end = spec.shape_2d[-1], part.first_column + length
    starts = (np.arange(0, end, width)[:, None] + np.arange(0, width, spec.page_shape[1])).ravel()
    return starts[(starts > part.first_column) & (starts < end)] - part.first_column


def _side(part: Box, outer: Sequence[int], starts: np.ndarray) -> Side:
    spec = part.tensor.spec
    across = spec.page_grid[1]
    rows, columns = np.divmod(part.first_column + starts * part.column_step, cells(part.tensor)[-1])
    pages, offsets = np.divmod(columns, 1 if spec.tiled else spec.page_shape[1])
    walk = Walk.over(outer, [stride * across for stride in part.row_strides], part.first_row * across)
    return Side(
        part.tensor.accessor,
        walk,
        rows * (0 if part.cycles else across) + pages,
        offsets * spec.dtype.itemsize if offsets.any() else offsets[:1],
    )


def slot_bytes(longest: int, aligned: bool) -> int:
    """A CB page holds one run, and must start where the NoC can read to."""
    return round_up(longest, READ_ALIGNMENT) + (0 if aligned else READ_ALIGNMENT)


def slots_a_block(most_runs: int, slot: int) -> int:
    return even_block(most_runs, max(_BLOCK_BYTES // slot, 1))


def move(name: str, parts: Sequence[Runs | None], inputs: Sequence[Tensor], output: Tensor) -> Tensor:
    all_runs = [part for part in parts if part is not None]
    if not all_runs:
        return Builder(name, {}).launch(inputs, output)
    one_a_page = len(all_runs) == 1 and all_runs[0].count == output.spec.page_count
    works = [split_pages(output)] if one_a_page else [split(output.home, part.count) for part in all_runs]
    cores = max(works, key=len)
    builder = Builder(name, {core: [word for work in works for word in work.get(core, (0, 0, 1, 1))] for core in cores})
    mosts = [busiest(work) for work in works]
    aligned = all(part.aligned or part.source is None for part in all_runs)
    slot = slot_bytes(max(int(part.sizes.max()) for part in all_runs), all(part.aligned for part in all_runs))
    block = slots_a_block(max(mosts), slot)
    builder.cb(
        CB_RUNS, "pages", output.dtype, 2 * block, slot, 0 if output.spec.tiled else slot // output.dtype.itemsize
    )
    if not aligned:
        builder.cb(CB_SCRATCH, "unaligned", output.dtype, block, slot)
    shared = {"all_runs": list(zip(all_runs, mosts, strict=True)), "block": block, "slot": slot}
    builder.dataflow(READER, moves.read_runs, **shared)
    builder.dataflow(WRITER, moves.write_runs, **shared)
    return builder.launch(inputs, output)


def copy(source: Tensor, output: Tensor) -> Tensor:
    """Every page as it is, padding too, to another place."""
    sizes = list(map(min, cells(source), cells(output)))
    move("copy", [runs(sizes, box(source), box(output))], [source], output)
    if source.spec.tiled:
        output.storage.contents.padding_op = source.snapshot.padding_op
    return output


def copied(source: Tensor, spec: TensorSpec) -> Tensor:
    """A copy in a new tensor."""
    return copy(source, allocate(spec, source.home))


def recut(source: Tensor, target: Tensor, volume: int) -> Tensor:
    """The first elements of one row-major tensor, in the rows of another. The rest of its last row is zeroed."""
    width = target.spec.shape_2d[-1]
    rest = runs((-volume % width,), 0, Box(target, [], volume // width, volume % width))
    return move("reshape", [*in_order(source, target, volume), rest], [source], target)
