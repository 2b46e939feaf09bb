"""Where a matmul's program config puts things in L1: the output's shards and the CBs."""

from engine.hardware.addresses import ceil_div
from engine.hardware.cores import CoreRangeSet, as_range_set, num_cores_to_corerangeset
from engine.hardware.formats import DataType
from engine.hardware.tiles import TILE
from engine.hosts.builtin.ops.matmul_configs import (
    DramSharded,
    MatmulProgramConfig,
    Multicast2D,
    OnAGrid,
    Problem,
    Reuse,
)
from engine.placement.config import HEIGHT_SHARDED, BufferType, MemoryConfig, ShardOrientation, ShardSpec


def output_memory(config: MatmulProgramConfig | None, problem: Problem) -> MemoryConfig:
    """A sharded output has one block a core, whatever shard spec was asked for."""
    memory = problem.memory
    if config is None or memory.interleaved:
        return memory
    down, across = ceil_div(problem.rows_under(config), config.per_core_M), ceil_div(problem.n, config.per_core_N)
    inputs = [spec.memory.shard_spec for spec in (problem.a, problem.b) if spec.memory.shard_spec]
    grid: CoreRangeSet
    if isinstance(config, Multicast2D):
        row_wise = not config.transpose_mcast
        grid = as_range_set((across, down) if row_wise else (down, across))
    else:
        row_wise = not isinstance(config, Reuse) or bool(inputs and inputs[0].row_wise)
        whole = config.compute_with_storage_grid_size if isinstance(config, OnAGrid) else problem.chip.grid
        grid = num_cores_to_corerangeset(down * across, whole, row_wise)
    orientation = ShardOrientation.ROW_MAJOR if row_wise else ShardOrientation.COL_MAJOR
    shard = ShardSpec(grid, (config.per_core_M * TILE, config.per_core_N * TILE), orientation)
    return MemoryConfig(memory.memory_layout, memory.buffer_type, shard)


def cbs_of(config: MatmulProgramConfig, problem: Problem) -> dict[str, tuple[DataType, int]]:
    """The CBs that ttnn would lay out in L1, with their sizes in tiles. One that lies over a shard takes no room."""
    a, b, partial = problem.a, problem.b, problem.partial_dtype(config)
    height, width = (
        getattr(config, "out_block_h", config.per_core_M),
        getattr(config, "out_block_w", config.per_core_N),
    )
    passes = problem.k // config.in0_block_w * (1 if getattr(config, "fuse_batch", True) else problem.batches[0])
    depth = config.in0_block_w * (2 if passes > 1 or isinstance(config, Reuse) else 1)
    rows = min(height, problem.m) if isinstance(config, Reuse) else height
    a_in_place = a.memory.memory_layout is HEIGHT_SHARDED or (a.memory.is_sharded() and isinstance(config, Reuse))
    b_in_place = b.memory.is_sharded() and b.memory.buffer_type is BufferType.L1 and not isinstance(config, DramSharded)
    shares_out = partial is problem.dtype and (
        problem.memory.interleaved or (height, width) == (config.per_core_M, config.per_core_N)
    )
    a_tiles = 0 if a_in_place else rows * depth
    if a_in_place and config.in0_block_w < problem.k:
        a_tiles = config.per_core_M * problem.k
    return {
        "in0": (a.dtype, a_tiles),
        "in1": (b.dtype, 0 if b_in_place else width * depth),
        "out": (problem.dtype, 0 if problem.memory.is_sharded() else height * width),
        "partial sums": (partial, 0 if shares_out else height * width),
        "bias": (problem.bias or partial, width if problem.bias else 0),
    }
