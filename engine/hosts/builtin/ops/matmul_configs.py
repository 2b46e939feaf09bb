"""A matmul's program configs, and the sizes that they are judged against. Sizes are in tiles."""

import math
from dataclasses import dataclass, field
from typing import Any

from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord, CoreRangeSet
from engine.hardware.formats import BFLOAT16, FLOAT32, DataType
from engine.hardware.tiles import TILE
from engine.hosts.builtin.ops.configs import ComputeKernelConfig, Config
from engine.placement.config import MemoryConfig
from engine.placement.spec import TensorSpec


@dataclass(kw_only=True, slots=True)
class MatmulProgramConfig(Config):
    in0_block_w: int
    per_core_M: int
    per_core_N: int


@dataclass(kw_only=True, slots=True)
class OnAGrid(MatmulProgramConfig):
    compute_with_storage_grid_size: CoreCoord
    out_subblock_h: int
    out_subblock_w: int
    allowed_worker_cores: CoreRangeSet | None = None


@dataclass(kw_only=True, slots=True)
class MatmulMultiCoreReuseProgramConfig(OnAGrid):
    pass


@dataclass(kw_only=True, slots=True)
class Multicasting(OnAGrid):
    out_block_h: int | None = None
    out_block_w: int | None = None
    fused_activation: Any = None

    def __post_init__(self) -> None:
        self.out_block_h = self.per_core_M if self.out_block_h is None else self.out_block_h
        self.out_block_w = self.per_core_N if self.out_block_w is None else self.out_block_w
        Config.__post_init__(self)


@dataclass(kw_only=True, slots=True)
class MatmulMultiCoreReuseMultiCastProgramConfig(Multicasting):
    transpose_mcast: bool
    fuse_batch: bool = True


@dataclass(kw_only=True, slots=True)
class MatmulMultiCoreReuseMultiCast1DProgramConfig(Multicasting):
    fuse_batch: bool
    mcast_in0: bool
    gather_in0: bool = False
    hop_cores: CoreRangeSet = field(default_factory=CoreRangeSet)
    num_global_cb_receivers: int = 1
    untilize_out: bool = False
    stream_in1: bool = False


@dataclass(kw_only=True, slots=True)
class MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(MatmulProgramConfig):
    fused_activation: Any = None
    num_workers_per_dram_bank: int = 1


Reuse = MatmulMultiCoreReuseProgramConfig
Multicast2D = MatmulMultiCoreReuseMultiCastProgramConfig
Multicast1D = MatmulMultiCoreReuseMultiCast1DProgramConfig
DramSharded = MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig
# Fields that are refused by name unless they have these values.
FIXED_FIELDS = {
    "allowed_worker_cores": None,
    "gather_in0": False,
    "hop_cores": CoreRangeSet(),
    "num_global_cb_receivers": 1,
    "untilize_out": False,
    "stream_in1": False,
    "num_workers_per_dram_bank": 1,
}


@dataclass(frozen=True)
class Problem:
    """A product as ttnn's host sees it, after any transposes."""

    a: TensorSpec
    b: TensorSpec
    bias: DataType | None  # Only if it is added in the same program.
    dtype: DataType
    memory: MemoryConfig
    compute: ComputeKernelConfig
    chip: Chip

    @property
    def m(self) -> int:
        """Of one matrix."""
        return self.a.pages_by_dimension[-2]

    @property
    def total_m(self) -> int:
        return self.a.page_grid[0]

    @property
    def k(self) -> int:
        return self.a.page_grid[1]

    @property
    def n(self) -> int:
        return self.b.page_grid[1]

    @property
    def batches(self) -> tuple[int, int]:
        return math.prod(self.a.shape[:-2]), math.prod(self.b.shape[:-2])

    def rows_under(self, config: MatmulProgramConfig) -> int:
        """The height that a config's blocks divide among the cores."""
        return self.total_m if getattr(config, "fuse_batch", True) else self.m

    def adds_in_l1(self, config: MatmulProgramConfig) -> bool:
        """Whether the packer adds each block along K to the sums so far."""
        return self.compute.packer_l1_acc and self.k > config.in0_block_w

    def partial_dtype(self, config: MatmulProgramConfig) -> DataType:
        """The format in which the sums so far wait in L1 for the next block along K."""
        return FLOAT32 if self.compute.fp32_dest_acc_en else BFLOAT16 if self.adds_in_l1(config) else self.dtype


def shard_tiles(spec: TensorSpec) -> tuple[int, int]:
    assert spec.memory.shard_spec is not None
    height, width = spec.memory.shard_spec.extent
    return height // TILE, width // TILE
