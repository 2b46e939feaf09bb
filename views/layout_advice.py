"""A shard spec as `tilescope layout` takes it, and the valid ones that are nearest to an invalid one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from engine.hardware.addresses import ceil_div, round_up
from engine.hardware.chips import Chip
from engine.hardware.cores import as_range_set
from engine.hardware.tiles import TILE
from engine.placement.config import BufferType, MemoryConfig, ShardOrientation, ShardSpec, TensorMemoryLayout
from engine.placement.fitting import fit_shards
from engine.placement.pages import place
from engine.placement.spec import TensorSpec
from views.layout_report import Footprint

STRATEGIES = ("height", "width", "block")
_OFFERED = 3


@dataclass(frozen=True)
class Sharding:
    strategy: str
    grid: tuple[int, int]  # Columns come first.
    shape: tuple[int, int] | None  # None stands for the smallest shards that spread the tensor over the grid.
    orientation: ShardOrientation
    memory: BufferType

    def footprint(self, tensor: TensorSpec, chip: Chip) -> Footprint:
        """Raises ttnn's RuntimeError if it is invalid."""
        kind, grid = TensorMemoryLayout[f"{self.strategy.upper()}_SHARDED"], as_range_set(self.grid)
        if self.shape is None:
            config = fit_shards(tensor, kind, grid, self.orientation, self.memory)
        else:
            config = MemoryConfig(kind, self.memory, ShardSpec(grid, self.shape, self.orientation))
        spec = tensor.derive(memory=config)
        place(spec, chip)
        return Footprint(spec, chip)


def whole_grid(chip: Chip, memory: BufferType) -> tuple[int, int]:
    return (chip.dram_banks, 1) if memory is BufferType.DRAM else (chip.grid.x, chip.grid.y)


def nearest_valid(tensor: TensorSpec, chip: Chip, wanted: Sharding) -> list[Footprint]:
    """The smallest changes first. Those that do not fit in memory are offered only if none does."""
    valid = []
    for candidate in _candidates(tensor, chip, wanted):
        try:
            valid.append(candidate.footprint(tensor, chip))
        except RuntimeError:
            continue
    distinct = list(dict.fromkeys(valid))
    return ([footprint for footprint in distinct if footprint.fits] or distinct)[:_OFFERED]


def _candidates(tensor: TensorSpec, chip: Chip, wanted: Sharding) -> Iterator[Sharding]:
    whole = whole_grid(chip, wanted.memory)
    near = replace(wanted, grid=(min(wanted.grid[0], whole[0]), min(wanted.grid[1], whole[1])))
    if wanted.shape is not None:
        mended = replace(near, shape=_mended_shape(tensor, wanted.strategy, wanted.shape))
        yield mended
        yield from _on_a_grid_that_suffices(tensor, mended, whole)
    yield replace(near, shape=None)
    yield from (replace(near, strategy=strategy) for strategy in STRATEGIES if wanted.shape is not None)
    yield replace(wanted, grid=whole, shape=None)
    yield from (replace(wanted, strategy=strategy, grid=whole, shape=None) for strategy in STRATEGIES)


def _mended_shape(tensor: TensorSpec, strategy: str, shape: tuple[int, int]) -> tuple[int, int]:
    """Whole tiles, and the whole of the dimension that the strategy does not cut."""
    height, width = (round_up(size, TILE if tensor.tiled else 1) for size in shape)
    rows, columns = (max(size, 1) for size in tensor.matrix_shape)
    return rows if strategy == "width" else min(height, rows), columns if strategy == "height" else min(width, columns)


def _on_a_grid_that_suffices(tensor: TensorSpec, sharding: Sharding, whole: tuple[int, int]) -> Iterator[Sharding]:
    """The one with the fewest cores, and of those the most like the grid that was asked for."""
    assert sharding.shape is not None
    down, across = (ceil_div(size, part) for size, part in zip(tensor.matrix_shape, sharding.shape, strict=True))
    grids = [(x, y) for x in range(1, whole[0] + 1) for y in range(1, whole[1] + 1) if x * y >= down * across]
    if sharding.strategy == "block":
        needed = (across, down) if sharding.orientation is ShardOrientation.ROW_MAJOR else (down, across)
        grids = [grid for grid in grids if grid == needed]
    x, y = sharding.grid
    if grids:
        yield replace(sharding, grid=min(grids, key=lambda g: (g[0] * g[1], abs(g[0] - x) + abs(g[1] - y))))
