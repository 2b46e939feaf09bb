"""Shard specs that fit a tensor, for ops whose output has a new shape and for advice."""

from engine.hardware.addresses import ceil_div, round_up
from engine.hardware.chips import L1_ALIGNMENT
from engine.hardware.cores import CoreRange, CoreRangeSet, covering
from engine.hardware.tiles import TILE
from engine.placement.config import (
    DRAM_MEMORY_CONFIG,
    BufferType,
    MemoryConfig,
    ShardOrientation,
    ShardSpec,
    TensorMemoryLayout,
)
from engine.placement.pages import shard_cores
from engine.placement.spec import TensorSpec


def fit_shards(
    spec: TensorSpec,
    kind: TensorMemoryLayout,
    grid: CoreRangeSet,
    orientation: ShardOrientation = ShardOrientation.ROW_MAJOR,
    buffer_type: BufferType = BufferType.L1,
) -> MemoryConfig:
    """The smallest valid shards that spread this tensor over the grid."""
    height, width = (max(size, 1) for size in spec.derive(memory=DRAM_MEMORY_CONFIG).matrix_shape)
    x, y = grid.bounding_box().grid_size()
    down, across = {
        TensorMemoryLayout.HEIGHT_SHARDED: (grid.num_cores(), 1),
        TensorMemoryLayout.WIDTH_SHARDED: (1, grid.num_cores()),
    }.get(kind, (y, x) if orientation is ShardOrientation.ROW_MAJOR else (x, y))
    step_down, step_across = (TILE, TILE) if spec.tiled else (1, L1_ALIGNMENT // spec.dtype.itemsize)
    shard_width = round_up(ceil_div(width, across), step_across) if across > 1 else width
    extent = (round_up(ceil_div(height, down), step_down), shard_width)
    return MemoryConfig(kind, buffer_type, ShardSpec(grid, extent, orientation))


def without_idle_cores(spec: TensorSpec) -> TensorSpec:
    """The same shards, on a grid of only the cores that hold one."""
    memory, shard = spec.memory, spec.memory.shard_spec
    if shard is None or memory.interleaved or not spec.volume:
        return spec
    cores = shard_cores(spec)
    if memory.memory_layout is TensorMemoryLayout.BLOCK_SHARDED:
        grid = CoreRangeSet(CoreRange(cores[0], cores[-1]))
    else:
        grid = covering(cores, shard.row_wise)
    used = ShardSpec(grid, shard.extent, shard.orientation)
    return spec.derive(memory=MemoryConfig(memory.memory_layout, memory.buffer_type, used))
