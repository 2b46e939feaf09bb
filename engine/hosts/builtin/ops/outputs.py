"""Where an op's output goes when the caller says little, and what ttnn asks of the operands that it follows."""

import math
from collections.abc import Sequence

from engine.errors import require
from engine.hardware.chips import L1_ALIGNMENT
from engine.hardware.cores import as_range_set
from engine.hardware.formats import DataType
from engine.hardware.tiles import TILE
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import DRAM_MEMORY_CONFIG, BufferType, Layout, MemoryConfig, ShardOrientation, ShardSpec
from engine.placement.fitting import fit_shards, without_idle_cores
from engine.placement.pages import place, require_whole_tiles
from engine.placement.spec import TensorSpec


def output_spec(
    like: Tensor,
    memory_config: MemoryConfig | None = None,
    shape: Sequence[int] | None = None,
    dtype: DataType | None = None,
    layout: Layout | None = None,
) -> TensorSpec:
    """By default the input's memory config, with its shards fitted again to a new shape on the same cores."""
    own, chip = like.spec, like.home.chip
    spec = TensorSpec(own.shape if shape is None else tuple(shape), dtype or own.dtype, layout or own.layout)
    memory = memory_config or own.memory
    if not isinstance(memory, MemoryConfig):
        raise TypeError(f"memory_config must be a ttnn.MemoryConfig, not {memory!r}")
    if memory.interleaved or (memory_config and memory.shard_spec):
        return spec.derive(memory=memory)
    if not spec.volume:
        return spec.derive(memory=MemoryConfig(buffer_type=memory.buffer_type))
    shard = own.memory.shard_spec
    if (
        shard
        and memory.memory_layout is own.memory.memory_layout
        and spec.matrix_shape == own.derive(memory=DRAM_MEMORY_CONFIG).matrix_shape
    ):
        kept = spec.derive(memory=MemoryConfig(memory.memory_layout, memory.buffer_type, shard))
        if not spec.tiled or shard.extent[0] % TILE == shard.extent[1] % TILE == 0:
            place(kept, chip)  # It raises if these shards are invalid for the output.
            return kept
    if shard is None:
        return spread(like, spec, memory)
    return spec.derive(memory=fit_shards(spec, memory.memory_layout, shard.grid, shard.orientation, memory.buffer_type))


def spread(like: Tensor, spec: TensorSpec, memory: MemoryConfig) -> TensorSpec:
    """Shards of this memory config's kind and orientation, made afresh over as much of the device as they can use."""
    if memory.interleaved or not spec.volume:
        return spec.derive(memory=MemoryConfig(buffer_type=memory.buffer_type))
    grid = as_range_set(like.home.chip.grid)
    orientation = memory.shard_spec.orientation if memory.shard_spec else ShardOrientation.ROW_MAJOR
    fitted = fit_shards(spec, memory.memory_layout, grid, orientation, memory.buffer_type)
    return without_idle_cores(spec.derive(memory=fitted))


def rescaled(like: Tensor, spec: TensorSpec) -> TensorSpec | None:
    """The input's shards on the same cores, each side grown or shrunk as the tensor's is, if that gives valid ones."""
    memory, shard = like.spec.memory, like.spec.memory.shard_spec
    if shard is None or not spec.volume:
        return None
    sides = zip(shard.extent, spec.derive(memory=DRAM_MEMORY_CONFIG).matrix_shape, like.spec.matrix_shape, strict=True)
    height, width = (size * new / old for size, new, old in sides)
    steps = (TILE, TILE) if spec.tiled else (1, L1_ALIGNMENT // spec.dtype.itemsize if memory.splits_rows else 1)
    if height % steps[0] or width % steps[1]:
        return None
    scaled = ShardSpec(shard.grid, (int(height), int(width)), shard.orientation)
    return spec.derive(memory=MemoryConfig(memory.memory_layout, memory.buffer_type, scaled))


def require_shard_spec(like: Tensor, memory: MemoryConfig | None) -> None:
    """For the ops that cannot choose shards of their own."""
    require(
        memory is None or memory.interleaved or memory.shard_spec or like.is_sharded(),
        "A sharded memory config needs a shard spec here, since the input has none to pass on. "
        "Make one with ttnn.create_sharded_memory_config.",
    )


def require_dtype(tensor: Tensor, allowed: Sequence[DataType], what: str) -> None:
    names = ", ".join(dtype.name for dtype in allowed)
    require(tensor.dtype in allowed, f"{what} must be one of {names}, got: DataType::{tensor.dtype.name}")


def require_tiled(op: str, *tensors: Tensor) -> None:
    require(
        all(tensor.spec.tiled for tensor in tensors),
        f"Inputs to {op} must be tilized. Use ttnn.to_layout(tensor, ttnn.TILE_LAYOUT).",
    )


def require_ternary_layout(*operands: Tensor) -> None:
    require(
        all(operand.spec.tiled or operand.is_sharded() for operand in operands),
        "Ternary operation requires tensor to be in Tile layout when working with non-sharded input tensor. "
        "Use ttnn.to_layout.",
    )


def agreed_dtype(asked: DataType | None, given: Tensor | None, default: DataType) -> DataType:
    """For the ops that take both a dtype and a preallocated output."""
    if given is None:
        return asked or default
    require(
        asked in (None, given.dtype),
        "If both output dtype and output tensor are provided, their dtypes should match",
    )
    return given.dtype


def make_output(like: Tensor, spec: TensorSpec, given: Tensor | None = None) -> Tensor:
    if given is None:
        return allocate(spec, like.home)
    require(
        (given.spec.shape, given.layout) == (spec.shape, spec.layout),
        f"The preallocated output is {given.spec.describe()}, but the result is {spec.describe()}",
    )
    return given


def scratch(
    like: Tensor, shape: Sequence[int] | None = None, dtype: DataType | None = None, layout: Layout | None = None
) -> TensorSpec:
    """For a result that only the same op will read."""
    return output_spec(like, DRAM_MEMORY_CONFIG, shape, dtype, layout)


def require_fillable(tensor: Tensor) -> None:
    """For the ops that in ttnn begin by filling the padding."""
    spec, slices = tensor.spec, math.prod(tensor.spec.shape_2d[:-2])
    require(
        slices <= 1
        or not (spec.tiled and spec.has_padding and tensor.is_sharded())
        or spec.memory.buffer_type is BufferType.DRAM,
        f"FillPadL1ShardedProgramFactory: N_slices > 1 not yet supported (got {slices}). The padding of a sharded "
        "tensor can be filled only if it is one matrix. Use ttnn.sharded_to_interleaved first.",
    )


def require_tilizable(*tensors: Tensor) -> None:
    """For the ops that in ttnn begin by tilizing a row-major operand in its own shards."""
    for tensor in tensors:
        if not tensor.spec.tiled and (shard := tensor.spec.memory.shard_spec):
            require_whole_tiles(shard.extent)
