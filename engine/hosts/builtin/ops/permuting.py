"""permute and transpose."""

import math
from collections.abc import Sequence

from engine.errors import require
from engine.hardware.addresses import ceil_div
from engine.hardware.formats import DataType
from engine.hardware.tiles import TILE
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import layout, mover, pointwise, reshaping
from engine.hosts.builtin.ops.builder import DST_TILES, Builder, busiest, even_block, split, split_pages
from engine.hosts.builtin.ops.kernels import permuting, tiles
from engine.hosts.builtin.ops.kernels.permuting import CB_ROWS, CB_TILE, CB_TURNED, BlockRows
from engine.hosts.builtin.ops.kernels.walks import Walk, strides_of
from engine.hosts.builtin.ops.outputs import output_spec, rescaled, scratch, spread
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import (
    BLOCK_SHARDED,
    HEIGHT_SHARDED,
    WIDTH_SHARDED,
    MemoryConfig,
    ShardSpec,
)
from engine.placement.spec import TensorSpec, normalize_dim
from engine.program import READER, WRITER


def copy_pages(tensor: Tensor, dims: Sequence[int], spec: TensorSpec) -> Tensor:
    """Whole rows or whole tiles change places; the last dimension stays."""
    output, strides = allocate(spec, tensor.home), mover.box(tensor).row_strides
    source = mover.Box(tensor, [strides[dim] for dim in dims[:-1]])
    return mover.move("permute", [mover.runs(mover.cells(output), source, mover.box(output))], [tensor], output)


def transpose_tiles(tensor: Tensor, dims: Sequence[int], spec: TensorSpec) -> Tensor:
    """The last two dimensions swap, so each tile is transposed whole."""
    strides = strides_of(tensor.spec.pages_by_dimension)
    page_for = Walk.over(spec.pages_by_dimension, [strides[dim] for dim in dims])
    return gather_tiles("transpose", tensor, page_for, spec, transposed=True)


def gather_tiles(name: str, tensor: Tensor, page_for: Walk, spec: TensorSpec, transposed: bool = False) -> Tensor:
    """Each tile of the output is the input's tile that `page_for` names."""
    output = allocate(spec, tensor.home)
    builder = Builder(name, split_pages(output))
    block, cb = even_block(busiest(builder.work), DST_TILES), 0 if transposed else tiles.CB_OUT
    if transposed:
        builder.cb(cb, "in", tensor.dtype, 2 * block)
    builder.cb(tiles.CB_OUT, "out", spec.dtype, 2 * block)
    builder.dataflow(READER, tiles.read_tiles, streams=[tiles.Stream(cb, tensor.accessor, page_for)], block=block)
    if transposed:
        builder.compute(tiles.transpose_tiles, block=block)
    builder.dataflow(WRITER, tiles.write_tiles, output=output.accessor, block=block)
    return builder.launch([tensor], output)


def turn_rows(rows: Tensor, dims: Sequence[int], spec: TensorSpec) -> Tensor:
    """The width moves: 32×32 blocks are tilized, transposed and untilized, all over the grid."""
    if spec.page_grid[1] > 1:
        return mover.copied(turn_rows(rows, dims, scratch(rows, spec.shape)), spec)
    if TILE * rows.dtype.itemsize < rows.home.chip.dram_alignment:
        wider = pointwise.as_dtype(rows, DataType.UINT16)
        return pointwise.cast(turn_rows(wider, dims, scratch(wider, spec.shape)), spec)
    rows = layout.whole_rows(rows)
    output, shape, last = allocate(spec, rows.home), rows.spec.shape, len(dims) - 1
    x, others = dims[-1], [dim for dim in dims[:-1] if dim != last]
    source_strides, target_strides = strides_of(shape[:-1]), dict(zip(dims, strides_of(spec.shape[:-1]), strict=False))
    sizes, itemsize = [shape[dim] for dim in others], rows.dtype.itemsize
    source_walk, target_walk = (
        Walk.over(sizes, [strides[dim] for dim in others]) for strides in (source_strides, target_strides)
    )
    source = BlockRows(rows.accessor, source_walk, source_strides[x], shape[x], shape[last], itemsize, False)
    target = BlockRows(output.accessor, target_walk, target_strides[last], shape[last], shape[x], itemsize, True)
    builder = Builder(
        "permute", split(rows.home, math.prod(sizes) * ceil_div(shape[x], TILE) * ceil_div(shape[last], TILE))
    )
    for index, name in ((CB_ROWS, "rows"), (CB_TILE, "tilized"), (CB_TURNED, "out")):
        builder.cb(index, name, rows.dtype, 2, row_width=0 if index == CB_TILE else TILE)
    builder.dataflow(READER, permuting.gather_blocks, source=source)
    builder.compute(permuting.turn_blocks)
    builder.dataflow(WRITER, permuting.scatter_blocks, target=target)
    return builder.launch([rows], output)


def permute_rows(rows: Tensor, dims: Sequence[int], spec: TensorSpec) -> Tensor:
    return (copy_pages if dims[-1] == len(dims) - 1 else turn_rows)(rows, dims, spec)


def permuted(tensor: Tensor, dims: Sequence[int], spec: TensorSpec, pad_value: float) -> Tensor:
    rank = len(dims)
    moved = [dim for place, dim in enumerate(dims) if dim != place]
    if all(tensor.shape[dim] == 1 and dim < rank - 2 for dim in moved):
        return reshaping.reshaped(tensor, spec, pad_value)
    if spec.tiled and list(dims[-2:]) == [rank - 2, rank - 1]:
        return copy_pages(tensor, dims, spec)
    if spec.tiled and list(dims[-2:]) == [rank - 1, rank - 2]:
        return transpose_tiles(tensor, dims, spec)
    return layout.in_layout(permute_rows(layout.as_rows(tensor), dims, layout.rows_spec(tensor, spec)), spec, pad_value)


def _permuted_spec(tensor: Tensor, dims: Sequence[int]) -> TensorSpec:
    """Where ttnn puts the result when it is not told."""
    own, rank = tensor.spec, len(dims)
    memory, shard, spec = own.memory, own.memory.shard_spec, output_spec(tensor, None, [own.shape[d] for d in dims])
    if shard is None or memory.interleaved or not own.volume:
        return spec
    transposes, (height, width) = list(dims) == [*range(rank - 2), rank - 1, rank - 2], own.padded_2d[-2:]
    # In one plane, each core can transpose its own shard.
    if transposes and own.matrix_shape[0] == height and (own.tiled or not memory.splits_rows):
        turned = {
            HEIGHT_SHARDED: (WIDTH_SHARDED, (width, shard.extent[0])),
            WIDTH_SHARDED: (HEIGHT_SHARDED, (shard.extent[1], height)),
        }
        if memory.memory_layout in turned:
            kind, extent = turned[memory.memory_layout]
            return spec.derive(
                memory=MemoryConfig(kind, memory.buffer_type, ShardSpec(shard.grid, extent, shard.orientation))
            )
    if scaled := rescaled(tensor, spec):
        return scaled
    if memory.memory_layout is BLOCK_SHARDED:
        return spread(tensor, spec, memory)
    return spec.derive(memory=MemoryConfig(buffer_type=memory.buffer_type)) if transposes else spec


def _permute(
    tensor: Tensor, order: Sequence[int], memory_config: MemoryConfig | None, pad_value: float | None
) -> Tensor:
    rank = len(tensor.shape)
    require(
        len(order) == rank,
        "The number of dimensions in the tensor input does not match the length of the desired ordering: "
        f"{list(tensor.shape)} and {list(order)}",
    )
    dims = [normalize_dim(dim, rank) for dim in order]
    require(sorted(dims) == list(range(rank)), f"Invalid permute dims {list(order)}: each dimension must appear once")
    expect(lambda torch, x: x.permute(dims), tensor)
    shape = [tensor.shape[dim] for dim in dims]
    spec = _permuted_spec(tensor, dims) if memory_config is None else output_spec(tensor, memory_config, shape)
    return permuted(tensor, dims, spec, pad_value or 0)


@operation
def permute(
    input_tensor: Tensor,
    dims: Sequence[int],
    pad_value: float | None = 0.0,
    *,
    memory_config: MemoryConfig | None = None,
) -> Tensor:
    return _permute(input_tensor, dims, memory_config, pad_value)


@operation
def transpose(
    input_tensor: Tensor,
    dim1: int,
    dim2: int,
    pad_value: float | None = 0.0,
    *,
    memory_config: MemoryConfig | None = None,
) -> Tensor:
    dims = list(range(len(input_tensor.shape)))
    first, second = (normalize_dim(dim, len(dims)) for dim in (dim1, dim2))
    if dims:
        dims[first], dims[second] = dims[second], dims[first]
    result = _permute(input_tensor, dims, memory_config, pad_value)
    if first == second and result.storage is input_tensor.storage and result.dtype is DataType.BFLOAT8_B:
        # ttnn takes it through bfloat16 and back.
        return mover.copied(result, result.spec)
    return result
