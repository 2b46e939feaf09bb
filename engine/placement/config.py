"""ttnn's descriptions of layout and memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from engine.errors import PartialEnum, not_modelled, require
from engine.hardware.cores import CoreGrid, CoreRangeSet, as_range_set


class Layout(Enum):
    ROW_MAJOR = 0
    TILE = 1


class BufferType(PartialEnum):
    DRAM = 0
    L1 = 1


class TensorMemoryLayout(PartialEnum):
    INTERLEAVED = 0
    HEIGHT_SHARDED = 2
    WIDTH_SHARDED = 3
    BLOCK_SHARDED = 4


INTERLEAVED, HEIGHT_SHARDED, WIDTH_SHARDED, BLOCK_SHARDED = TensorMemoryLayout


class ShardOrientation(Enum):
    ROW_MAJOR = 0
    COL_MAJOR = 1


class ShardStrategy(Enum):
    HEIGHT = 1
    WIDTH = 2
    BLOCK = 3


@dataclass
class Tile:
    """Only the whole tile is modelled: an op refuses any other."""

    tile_shape: Sequence[int] = (32, 32)
    transpose_tile: bool = False

    def __post_init__(self) -> None:
        self.tile_shape = list(self.tile_shape)


@dataclass(frozen=True, init=False)
class ShardSpec:
    grid: CoreRangeSet
    extent: tuple[int, int]
    orientation: ShardOrientation

    def __init__(
        self,
        grid: CoreRangeSet,
        shard_shape: Sequence[int],
        shard_orientation: ShardOrientation = ShardOrientation.ROW_MAJOR,
    ) -> None:
        extent = tuple(int(size) for size in shard_shape)
        require(len(extent) == 2 and min(extent) > 0, f"A shard shape is two positive sizes, not {list(extent)}")
        require(isinstance(shard_orientation, ShardOrientation), f"{shard_orientation!r} is not a ShardOrientation")
        object.__setattr__(self, "grid", as_range_set(grid))
        object.__setattr__(self, "extent", extent)
        object.__setattr__(self, "orientation", shard_orientation)

    @property
    def shape(self) -> list[int]:
        return list(self.extent)

    @property
    def row_wise(self) -> bool:
        return self.orientation is ShardOrientation.ROW_MAJOR

    def num_cores(self) -> int:
        return self.grid.num_cores()


@dataclass(frozen=True)
class MemoryConfig:
    memory_layout: TensorMemoryLayout = TensorMemoryLayout.INTERLEAVED
    buffer_type: BufferType = BufferType.DRAM
    shard_spec: ShardSpec | None = None

    def is_sharded(self) -> bool:
        return self.memory_layout is not TensorMemoryLayout.INTERLEAVED

    @property
    def interleaved(self) -> bool:
        return not self.is_sharded()

    @property
    def splits_rows(self) -> bool:
        return self.memory_layout in (TensorMemoryLayout.WIDTH_SHARDED, TensorMemoryLayout.BLOCK_SHARDED)

    def describe(self) -> str:
        if self.shard_spec is None or self.interleaved:
            return f"interleaved {self.buffer_type.name}"
        height, width = self.shard_spec.extent
        kind = self.memory_layout.name.lower().replace("_", "-")
        return f"{kind} {self.buffer_type.name}, shards of {height}×{width}"


DRAM_MEMORY_CONFIG = MemoryConfig()
L1_MEMORY_CONFIG = MemoryConfig(buffer_type=BufferType.L1)


def create_sharded_memory_config(
    shape: Sequence[int],
    core_grid: CoreGrid | CoreRangeSet,
    strategy: ShardStrategy,
    orientation: ShardOrientation | None = None,
    use_height_and_width_as_shard_shape: bool = False,
) -> MemoryConfig:
    require(isinstance(core_grid, CoreGrid | CoreRangeSet), "Invalid core_grid type")
    if not isinstance(strategy, ShardStrategy):
        raise not_modelled(f"the sharding strategy {strategy!r}")
    orientation = orientation or ShardOrientation.ROW_MAJOR
    row_wise = orientation is ShardOrientation.ROW_MAJOR
    *outer, width = shape
    if use_height_and_width_as_shard_shape:
        extent = (outer[-1], width) if row_wise else (width, outer[-1])
    else:
        require(isinstance(core_grid, CoreGrid), "height and width must be shard shape with CoreRangeSet")
        x, y = as_range_set(core_grid).bounding_box().grid_size()
        cuts = {ShardStrategy.HEIGHT: (x * y, 1), ShardStrategy.WIDTH: (1, x * y)}
        down, across = cuts.get(strategy, (y, x) if row_wise else (x, y))
        height = math.prod(outer)
        require(
            height % down == 0 and width % across == 0,
            f"Invalid sharding core_grid: {height}×{width} does not divide into {down}×{across} equal shards",
        )
        extent = (height // down, width // across)
    layout = TensorMemoryLayout[f"{strategy.name}_SHARDED"]
    return MemoryConfig(layout, BufferType.L1, ShardSpec(as_range_set(core_grid), extent, orientation))
