"""Between rows and tiles."""

import math
from collections.abc import Sequence
from dataclasses import replace

from engine.errors import require
from engine.hardware.addresses import ceil_div, round_up
from engine.hardware.formats import BFLOAT16, DataType
from engine.hardware.tiles import TILE
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import mover
from engine.hosts.builtin.ops.builder import DST_TILES, Builder, even_block, split
from engine.hosts.builtin.ops.kernels import tilizing
from engine.hosts.builtin.ops.kernels.tiles import CB_OUT
from engine.hosts.builtin.ops.kernels.tilizing import CB_IN, Strips
from engine.hosts.builtin.ops.kernels.walks import Walk, strides_of
from engine.hosts.builtin.ops.keywords import on_chosen_cores, only_at_default
from engine.hosts.builtin.ops.outputs import output_spec, scratch
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import Layout, MemoryConfig, Tile
from engine.placement.spec import TensorSpec
from engine.program import READER, WRITER
from engine.runtime.surprises import warn_of_stops

_TILIZE_CHUNK = 16


def whole_rows(rows: Tensor) -> Tensor:
    """The same row-major tensor, with each row in one page."""
    return mover.copied(rows, scratch(rows)) if rows.spec.page_grid[1] > 1 else rows


def _strips(tiles: TensorSpec, rows: TensorSpec, extent: Sequence[int], most: int) -> tuple[Strips, int]:
    """`extent` is how many tiles are worked on along each dimension."""
    # A row of a chunk must be a multiple of 64 B, the strictest alignment.
    chunk = round_up(even_block(extent[-1], most), 2 if rows.dtype.itemsize == 1 else 1)
    first_tile = Walk.over(extent[:-1], strides_of(tiles.pages_by_dimension)[:-1])
    height, width = rows.shape_2d[-2:]
    strips = Strips(extent[-2], extent[-1], chunk, height, width, rows.dtype.itemsize, first_tile)
    return strips, math.prod(extent[:-1]) * strips.chunks


def tilized(rows: Tensor, spec: TensorSpec, pad_value: float = 0) -> Tensor:
    rows = whole_rows(rows)
    output = allocate(spec, rows.home)
    strips, units = _strips(spec, rows.spec, spec.pages_by_dimension, _TILIZE_CHUNK)
    builder = Builder("tilize", split(rows.home, units if spec.volume else 0))
    depth = 2 * strips.chunk if units > len(builder.work) else strips.chunk
    builder.cb(CB_IN, "rows", rows.dtype, depth, row_width=strips.chunk * TILE)
    builder.cb(CB_OUT, "tiles", spec.dtype, strips.chunk)
    padded = spec.has_padding or strips.tile_columns % strips.chunk
    builder.dataflow(
        READER,
        tilizing.read_rows,
        rows=rows.accessor,
        strips=strips,
        padding=mover.bit_pattern(pad_value, rows.dtype) if padded else None,
    )
    builder.compute(tilizing.tilize, chunk=strips.chunk)
    builder.dataflow(WRITER, tilizing.write_strips, tiles=output.accessor, strips=strips)
    return builder.launch([rows], output)


def untilized(tiles: Tensor, spec: TensorSpec) -> Tensor:
    """`spec` may be any leading part of the tiled tensor."""
    if spec.page_grid[1] > 1:
        rows = untilized(tiles, scratch(tiles, spec.shape, spec.dtype, spec.layout))
        return mover.copied(rows, spec)
    output = allocate(spec, tiles.home)
    *batch, height, width = spec.shape_2d
    strips, units = _strips(tiles.spec, spec, (*batch, ceil_div(height, TILE), ceil_div(width, TILE)), DST_TILES)
    builder = Builder("untilize", split(tiles.home, units))
    builder.cb(CB_IN, "tiles", tiles.dtype, 2 * strips.chunk)
    builder.cb(CB_OUT, "rows", spec.dtype, strips.chunk, row_width=strips.chunk * TILE)
    builder.dataflow(READER, tilizing.read_strips, tiles=tiles.accessor, strips=strips)
    builder.compute(tilizing.untilize, chunk=strips.chunk)
    builder.dataflow(WRITER, tilizing.write_rows, rows=output.accessor, strips=strips)
    return builder.launch([tiles], output)


def row_dtype(dtype: DataType) -> DataType:
    """Block floats cannot be row-major; bfloat16 holds their values exactly."""
    return BFLOAT16 if dtype.is_block else dtype


def as_rows(tensor: Tensor) -> Tensor:
    if not tensor.spec.tiled:
        return tensor
    return untilized(tensor, scratch(tensor, dtype=row_dtype(tensor.dtype), layout=Layout.ROW_MAJOR))


def as_tiles(tensor: Tensor) -> Tensor:
    return tensor if tensor.spec.tiled else tilized(tensor, scratch(tensor, layout=Layout.TILE))


def rows_spec(like: Tensor, spec: TensorSpec) -> TensorSpec:
    """Where an op that works on rows puts them, when its result is to have `spec`."""
    return scratch(like, spec.shape, row_dtype(spec.dtype), Layout.ROW_MAJOR) if spec.tiled else spec


def tiles_spec(like: Tensor, spec: TensorSpec) -> TensorSpec:
    return spec if spec.tiled else scratch(like, spec.shape, spec.dtype, Layout.TILE)


def in_layout(tensor: Tensor, spec: TensorSpec, pad_value: float = 0) -> Tensor:
    """The last step of an op that may have worked in the other layout."""
    if tensor.layout is spec.layout:
        return tensor
    return tilized(tensor, spec, pad_value) if spec.tiled else untilized(tensor, spec)


def _require_layout(tensor: Tensor, layout: Layout, op: str) -> None:
    require(tensor.layout is layout, f"Can only {op} {layout.name} data, and this tensor is {tensor.layout.name}")


@operation
@on_chosen_cores
@only_at_default(use_low_perf=False, tile=Tile())
def tilize(input_tensor: Tensor, *, memory_config: MemoryConfig | None = None, dtype: DataType | None = None) -> Tensor:
    require(
        not input_tensor.spec.derive(layout=Layout.TILE).has_padding,
        f"Input tensor's last two dimensions must be divisible by 32 to tilize, and its shape is "
        f"{list(input_tensor.shape)}. Use ttnn.to_layout or ttnn.tilize_with_val_padding.",
    )
    expect(None, input_tensor)
    return tilize_with_zero_padding(input_tensor, memory_config=memory_config, output_dtype=dtype)


@operation
@on_chosen_cores
def tilize_with_zero_padding(
    input_tensor: Tensor, *, memory_config: MemoryConfig | None = None, output_dtype: DataType | None = None
) -> Tensor:
    _require_layout(input_tensor, Layout.ROW_MAJOR, "tilize")
    expect(None, input_tensor)
    return tilized(input_tensor, output_spec(input_tensor, memory_config, dtype=output_dtype, layout=Layout.TILE))


@operation
@on_chosen_cores
def tilize_with_val_padding(
    input_tensor: Tensor,
    output_tensor_shape: Sequence[int],
    pad_value: float,
    *,
    memory_config: MemoryConfig | None = None,
    dtype: DataType | None = None,
) -> Tensor:
    _require_layout(input_tensor, Layout.ROW_MAJOR, "tilize")
    own = input_tensor.spec.shape_2d
    padded = tuple(map(int, output_tensor_shape))
    require(
        len(padded) >= len(own)
        and math.prod(padded[:-2]) == math.prod(own[:-2])
        and padded[-len(own) : -2] == own[:-2],
        f"tilize_with_val_padding pads only the last two dimensions: {list(own)} cannot become {list(padded)}",
    )
    require(
        all(size % TILE == 0 and size >= least for size, least in zip(padded[-2:], own[-2:], strict=True)),
        f"Output shape {list(padded)} must be tile-aligned and at least the input shape {list(own)}",
    )
    expect(None, input_tensor)
    spec = output_spec(input_tensor, memory_config, padded[-len(own) :], dtype, Layout.TILE)
    natural = spec.derive(shape=input_tensor.spec.shape)
    return tilized(
        input_tensor,
        natural if natural.padded_shape == spec.shape else replace(natural, padded_to=spec.shape),
        pad_value,
    )


@operation
@on_chosen_cores
def untilize(input_tensor: Tensor, *, memory_config: MemoryConfig | None = None) -> Tensor:
    _require_layout(input_tensor, Layout.TILE, "untilize")
    expect(None, input_tensor)
    spec = output_spec(input_tensor, memory_config, dtype=row_dtype(input_tensor.dtype), layout=Layout.ROW_MAJOR)
    return untilized(input_tensor, spec)


@operation
@on_chosen_cores
def untilize_with_unpadding(
    input_tensor: Tensor, output_tensor_end: Sequence[int], *, memory_config: MemoryConfig | None = None
) -> Tensor:
    _require_layout(input_tensor, Layout.TILE, "untilize")
    own = input_tensor.spec
    shape = tuple(int(end) + 1 for end in output_tensor_end)[-len(own.shape) or len(output_tensor_end) :]
    require(
        len(shape) == len(own.shape)
        and all(0 <= size <= most for size, most in zip(shape[::-1], own.padded_shape[::-1], strict=False)),
        f"The ends {list(output_tensor_end)} must lie within the padded shape {list(own.padded_shape)}",
    )
    expect(lambda torch, x: x[tuple(map(slice, shape))], shown := widened(input_tensor, shape))
    return untilized(shown, output_spec(input_tensor, memory_config, shape, row_dtype(own.dtype), Layout.ROW_MAJOR))


def widened(tensor: Tensor, stops: Sequence[int]) -> Tensor:
    """As in ttnn, a stop past a tiled tensor's logical shape turns padding into data. The user is warned."""
    shape = tuple(map(max, tensor.spec.shape, stops))
    if shape == tensor.spec.shape:
        return tensor
    warn_of_stops(stops, tensor.snapshot)
    return Tensor.over(replace(tensor.spec, shape=shape, padded_to=tensor.spec.padded_shape), tensor.storage)
