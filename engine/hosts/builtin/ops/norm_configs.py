"""The program configs of layer_norm and rms_norm, and what ttnn asks of a sharded input."""

from dataclasses import dataclass

from engine.errors import require
from engine.hardware.addresses import ceil_div
from engine.hardware.cores import CoreCoord
from engine.hardware.formats import BFLOAT16, DataType
from engine.hardware.tiles import TILE
from engine.hosts.builtin.ops.builder import require_room
from engine.hosts.builtin.ops.configs import ComputeKernelConfig, Config, require_grid
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import MemoryConfig, TensorMemoryLayout


@dataclass(kw_only=True, slots=True)
class LayerNormProgramConfig(Config):
    legacy_reduction: bool = False
    legacy_rsqrt: bool = False
    use_welford: bool = False


@dataclass(kw_only=True, slots=True)
class LayerNormDefaultProgramConfig(LayerNormProgramConfig):
    pass


@dataclass(kw_only=True, slots=True)
class LayerNormShardedMultiCoreProgramConfig(LayerNormProgramConfig):
    compute_with_storage_grid_size: CoreCoord
    subblock_w: int
    block_h: int
    block_w: int
    inplace: bool


def check_shards(
    tensor: Tensor, memory: MemoryConfig, config: LayerNormProgramConfig | None, compute: ComputeKernelConfig
) -> None:
    own, shard = tensor.spec.memory, tensor.spec.memory.shard_spec
    if own.interleaved or shard is None:
        require(
            not isinstance(config, LayerNormShardedMultiCoreProgramConfig),
            "LayerNormShardedMultiCoreProgramConfig needs a sharded input",
        )
        return
    require(
        own.memory_layout is not TensorMemoryLayout.HEIGHT_SHARDED,
        "Height sharded inputs are not supported. Shard it by blocks or by width, or use interleaved memory.",
    )
    require(memory.is_sharded(), "Sharded inputs require sharded outputs.")
    require(
        (memory.memory_layout, memory.buffer_type) == (own.memory_layout, own.buffer_type),
        f"Input and output memory layouts must match, got input: {own.describe()} vs output: {memory.describe()}",
    )
    require(
        not isinstance(config, LayerNormDefaultProgramConfig),
        "A sharded input needs LayerNormShardedMultiCoreProgramConfig, or no program config",
    )
    if not isinstance(config, LayerNormShardedMultiCoreProgramConfig):
        return
    require_grid(type(config).__name__, config.compute_with_storage_grid_size, tensor.home.chip)
    (m, k), (x, y) = tensor.spec.page_grid, shard.grid.bounding_box().grid_size()
    if shard.extent[0] == m * TILE:
        width_cuts, height_cuts = ("num_cores", shard.num_cores()), ("1", 1)
    else:
        width_cuts, height_cuts = (("num_cores_c", x), ("num_cores_r", y))[:: 1 if shard.row_wise else -1]
    for field, size, (letter, tiles), (cores_name, cores), held in (
        ("block_w", config.block_w, ("K", k), width_cuts, shard.extent[1]),
        ("block_h", config.block_h, ("M", m), height_cuts, shard.extent[0]),
    ):
        wanted = ceil_div(tiles, cores)
        require(size == wanted, f"{field} ({size}) must equal to {letter} (in tiles) / {cores_name} ({wanted})")
        require(size * TILE == held, f"{field} ({size}) must be the shard's size in tiles ({held // TILE})")
    require(config.subblock_w and config.block_w % config.subblock_w == 0, "block_w must be divisible by subblock_w.")
    require(
        config.subblock_w <= compute.dst_capacity,
        f"subblock_w={config.subblock_w}, but subblock width must be at most {compute.dst_capacity} tiles with this "
        "compute kernel config",
    )


def require_room_to_stream(tensor: Tensor, centre: bool, affine_rows: int) -> None:
    """Where whole rows do not fit, ttnn streams them through CBs of a fixed size, and refuses if those do not fit."""
    sizes = ((58, 78, 82) if centre else (55, 79, 87))[affine_rows]
    wider = (12 if centre else 24) if tensor.dtype.bits == 32 else 0
    require_room(tensor.home, tensor.home.chip.cores[:1], {"streamed rows": (BFLOAT16, sizes + wider)})


def require_room_for_shards(tensor: Tensor, centre: bool, affine: list[DataType], held: DataType) -> None:
    """ttnn's sharded kernel keeps two whole shards in DST's format, beside the statistics of each row of tiles."""
    shard = tensor.spec.memory.shard_spec
    assert shard is not None
    height, width = (size // TILE for size in shard.extent)
    across, passes = ceil_div(tensor.spec.page_grid[1], width), 2 if centre else 1
    statistics = 1 + passes * (2 * height + across) + ceil_div(height, across) + height
    cbs = {"constants": (BFLOAT16, 2), "statistics": (held, statistics)}
    cbs |= {f"affine {number}": (dtype, width) for number, dtype in enumerate(affine)}
    cbs |= {"x": (held, height * width), "x - mean": (held, height * width)}
    require_room(tensor.home, shard.grid.cores(), cbs)
