"""Shard specs that fit a tensor, for ops whose output has a new shape and for advice."""

from engine.hardware.addresses import ceil_div, round_up
from engine.hardware.chips import L1_ALIGNMENT
from engine.hardware.cores import CoreRangeSet
from engine.hardware.tiles import TILE
from engine.placement.config import (
    DRAM_MEMORY_CONFIG,
    BufferType,
    MemoryConfig,
    ShardOrientation,
    ShardSpec,
    TensorMemoryLayout,
)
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
