"""The program config that ttnn chooses when it is given none. It sets the order of accumulation and the shards."""

import math
from typing import Any

from engine.errors import require
from engine.hardware.addresses import ceil_div
from engine.hardware.cores import CoreCoord
from engine.hardware.formats import FLOAT32
from engine.hosts.builtin.ops.matmul_configs import (
    MatmulProgramConfig,
    Multicast1D,
    Multicast2D,
    Problem,
    Reuse,
    shard_tiles,
)
from engine.placement.config import (
    BLOCK_SHARDED,
    HEIGHT_SHARDED,
    WIDTH_SHARDED,
    BufferType,
)

_NARROW_RATIO = 8


def _blocks(grid: CoreCoord, step: int, rows: int, columns: int) -> dict[str, Any]:
    """Subblocks change no value, and ttnn picks ones that fit, so they are left at one tile."""
    sizes = {"in0_block_w": step, "per_core_M": rows, "per_core_N": columns, "out_subblock_h": 1, "out_subblock_w": 1}
    return {"compute_with_storage_grid_size": grid, **sizes}


def _divisor(whole: int, most: int) -> int:
    return next(size for size in range(most, 0, -1) if whole % size == 0)


def _is_narrow(height: int, width: int) -> bool:
    return max(height, width) // min(height, width) > _NARROW_RATIO


def _fits(problem: Problem, rows: int, columns: int, step: int, room: int) -> bool:
    """ttnn's own estimate of its CBs."""
    a, b = problem.a.dtype.tile_bytes, problem.b.dtype.tile_bytes
    partial = (FLOAT32 if problem.compute.fp32_dest_acc_en else problem.dtype).tile_bytes
    bias = columns * problem.bias.tile_bytes if problem.bias else 0
    return 2 * step * (rows * a + columns * b) + rows * columns * (a + partial) + bias < room


def _in_a_line(problem: Problem, grid: CoreCoord, wide: bool, step: int, fuse_batch: bool) -> Multicast1D:
    cores, rows = grid.x * grid.y, problem.total_m if fuse_batch else problem.m
    sizes = (rows, ceil_div(problem.n, cores)) if wide else (ceil_div(rows, cores), problem.n)
    return Multicast1D(**_blocks(grid, step, *sizes), fuse_batch=fuse_batch, mcast_in0=wide)


def _unsharded(problem: Problem, grid: CoreCoord, room: int) -> MatmulProgramConfig | None:
    memories, (m, k, n) = (problem.a.memory, problem.b.memory, problem.memory), (problem.m, problem.k, problem.n)
    interleaved = all(memory.interleaved for memory in memories)
    in_dram = interleaved and all(memory.buffer_type is BufferType.DRAM for memory in memories)
    narrow = interleaved and (_is_narrow(m, n) or (in_dram and min(m, n) == 1))
    side = next((size for size in (16, 8, 4, 2) if _fits(problem, size, size, 2, room)), 1)
    down, across = ceil_div(m, side), ceil_div(n, side)
    step = 1 if k % 2 and (problem.memory.is_sharded() or down * across > 1) else 2
    if not in_dram and (down * across > grid.x * grid.y or k % step):
        return None
    spreads = down * across > 1 and down <= grid.y and across <= grid.x and not (in_dram and problem.batches[1] > 1)
    wanted = None if spreads else problem.memory.memory_layout
    if (spreads and down == 1) or (narrow and n > m) or wanted is WIDTH_SHARDED:
        return _in_a_line(problem, problem.chip.grid, True, 2 - k % 2, fuse_batch=False)
    if (spreads and across == 1) or narrow or wanted is HEIGHT_SHARDED:
        return _in_a_line(problem, problem.chip.grid, False, 2 - k % 2, fuse_batch=False)
    if in_dram:
        sizes = _blocks(grid, 1 if k % grid.x else k // grid.x, ceil_div(m, grid.y), ceil_div(n, grid.x))
    elif spreads or wanted is BLOCK_SHARDED:
        sizes = _blocks(grid, step, min(side, m), min(side, n))
    else:
        return None
    return Multicast2D(**sizes, transpose_mcast=False, fuse_batch=problem.memory.is_sharded())


def _on_a_grid(problem: Problem, grid: CoreCoord, room: int) -> MatmulProgramConfig | None:
    a, b, (m, k, n) = problem.a.memory, problem.b.memory, (problem.total_m, problem.k, problem.n)
    if problem.batches[1] > 1:
        if a.is_sharded():
            rows, step = shard_tiles(problem.a)
            return Reuse(**_blocks(grid, step, rows, n))
        if b.interleaved and not _fits(problem, problem.m, n, 1, room):
            return _unsharded(problem, grid, room)
        return Reuse(**_blocks(grid, 1, problem.m, shard_tiles(problem.b)[1] if b.is_sharded() else n))
    if a.memory_layout is BLOCK_SHARDED and a.shard_spec:
        rows, width = shard_tiles(problem.a)
        sizes = _blocks(grid, math.gcd(width, k), rows, max(n * width // k, 1))
        return Multicast2D(**sizes, transpose_mcast=not a.shard_spec.row_wise)
    if a.is_sharded() or _is_narrow(m, n) or min(problem.m, k, n) == 1:
        wide = a.memory_layout is WIDTH_SHARDED or (a.interleaved and m <= n)
        step = k if a.memory_layout is HEIGHT_SHARDED else _divisor(k, ceil_div(k, grid.x * grid.y))
        return _in_a_line(problem, grid, wide, step, fuse_batch=True)
    return Multicast2D(**_blocks(grid, _divisor(k, 4), ceil_div(m, grid.y), ceil_div(n, grid.x)), transpose_mcast=False)


def _from_shards(problem: Problem, room: int) -> MatmulProgramConfig | None:
    shard, kind, (m, k, n) = (
        problem.a.memory.shard_spec,
        problem.a.memory.memory_layout,
        (problem.total_m, problem.k, problem.n),
    )
    assert shard is not None
    grid, (rows, width) = shard.grid.bounding_box().grid_size(), shard_tiles(problem.a)
    if problem.batches[1] > 1:
        return Reuse(**_blocks(grid, width, rows, n))
    require(
        problem.b.memory.interleaved, "Input tensor B must have INTERLEAVED memory layout, or pass a program config"
    )
    if kind is WIDTH_SHARDED and max(grid) > 1:
        sizes = _blocks(grid, math.gcd(width, k), m, ceil_div(n, shard.num_cores()))
        return Multicast1D(**sizes, fuse_batch=True, mcast_in0=True)
    if kind is HEIGHT_SHARDED and max(grid) > 1:
        return Multicast1D(**_blocks(grid, k, rows, n), fuse_batch=True, mcast_in0=False)
    if kind is BLOCK_SHARDED and min(grid) > 1:
        across, down = grid if shard.row_wise else grid[::-1]
        require(
            down in (m // rows, ceil_div(m, rows)) and across in (k // width, ceil_div(k, width)),
            "Num cores must match provided grid size: input A's shards must fill their grid",
        )
        sizes = _blocks(grid, math.gcd(width, k) if across == k // width else 1, ceil_div(m, down), ceil_div(n, across))
        return Multicast2D(**sizes, transpose_mcast=not shard.row_wise)
    return _on_a_grid(problem, problem.chip.grid, room)


def choose(problem: Problem, core_grid: CoreCoord | None, room: int) -> MatmulProgramConfig | None:
    """None stands for the plainest program. As in ttnn, a core grid that is too large gives way to the device's."""
    whole = problem.chip.grid
    if core_grid is not None:
        return _on_a_grid(problem, core_grid if core_grid.x <= whole.x and core_grid.y <= whole.y else whole, room)
    return _from_shards(problem, room) if problem.a.memory.is_sharded() else _unsharded(problem, whole, room)
