"""The program config of attention, and what ttnn asks of it and of the operands."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from engine.errors import require
from engine.hardware.addresses import ceil_div
from engine.hardware.cores import CoreCoord, CoreRangeSet
from engine.hardware.formats import BFLOAT16, DataType
from engine.hardware.fpu import MathFidelity
from engine.hardware.tiles import TILE
from engine.hosts.builtin.ops.builder import require_room
from engine.hosts.builtin.ops.configs import Config
from engine.hosts.builtin.ops.keywords import refuse_changed_fields
from engine.hosts.builtin.ops.outputs import require_dtype, require_tiled
from engine.hosts.builtin.tensor import Tensor

_FIXED_FIELDS = {"max_k_splits": 1, "matmul_math_fidelity": None, "segmented_accumulation": False}
_ESTIMATE = "These sizes are tilescope's estimate of ttnn's CBs, to within a few tiles."


@dataclass(kw_only=True, slots=True)
class SDPAProgramConfig(Config):
    compute_with_storage_grid_size: CoreCoord
    q_chunk_size: int
    k_chunk_size: int
    sub_core_grids: CoreRangeSet | None = None
    exp_approx_mode: bool | None = None
    max_cores_per_head_batch: int = 16
    max_k_splits: int = 1
    matmul_math_fidelity: MathFidelity | None = None
    segmented_accumulation: bool = False


def checked_cores(q: Tensor, k: Tensor, v: Tensor, heads: int, config: SDPAProgramConfig | None) -> Sequence[CoreCoord]:
    """Check what both forms of attention ask of their operands, and give the cores to run on."""
    require_tiled("SDPA", q, k, v)
    for tensor in (q, k, v):
        require_dtype(tensor, (BFLOAT16, DataType.BFLOAT8_B, DataType.BFLOAT4_B), "Data type of input tensor")
        require(tensor.shape[-1] % TILE == 0, "Padding is not supported on the head_dim dimension")
    require(k.shape == v.shape, f"K and V must have the same shape. Got K: {k.shape}, V: {v.shape}")
    require(q.shape[-1] == k.shape[-1], f"Q and K hidden dim must match. Got Q: {q.shape[-1]}, K: {k.shape[-1]}")
    require(
        k.shape[1] > 0 and heads % k.shape[1] == 0,
        f"Q num_heads must be >= K num_heads and divisible by K num_heads. Got Q: {heads}, K: {k.shape[1]}",
    )
    cores = q.home.chip.cores
    if config is None:
        return cores
    refuse_changed_fields(config, _FIXED_FIELDS)
    count = math.prod(config.compute_with_storage_grid_size)
    require(
        0 < count <= len(cores),
        f"Provided grid must not contain more cores than the device. Got {count} cores, expected at most {len(cores)}.",
    )
    return config.sub_core_grids.cores() if config.sub_core_grids else cores[:count]


def require_room_for_chunks(
    q: Tensor, k: Tensor, mask: Tensor | None, config: SDPAProgramConfig, cores: Sequence[CoreCoord], held: DataType
) -> None:
    rows, columns, size = config.q_chunk_size // TILE, config.k_chunk_size // TILE, q.shape[-1] // TILE
    chunks = math.prod(q.shape[:2]) * ceil_div(q.shape[2], config.q_chunk_size)
    cbs = {"q": (q.dtype, rows * size * (2 if chunks > len(cores) else 1)), "k and v": (k.dtype, 4 * columns * size)}
    cbs["mask"] = (BFLOAT16, 2) if mask is None else (mask.dtype, 2 * rows * columns)
    cbs |= {"scores": (held, rows * columns + 2 * rows), "sums": (BFLOAT16, 2 * rows * size + 3 * rows + 2)}
    require_room(q.home, cores, cbs | {"out": (q.dtype, min(rows, 2) * size)}, _ESTIMATE)
