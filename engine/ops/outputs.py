"""Where an op's output goes when the caller does not say, or says only in part."""

from collections.abc import Sequence

from engine.errors import require
from engine.hardware.cores import as_range_set
from engine.hardware.formats import DataType
from engine.placement.config import DRAM_MEMORY_CONFIG, Layout, MemoryConfig
from engine.placement.fitting import fit_shards
from engine.placement.pages import place
from engine.placement.spec import TensorSpec
from engine.runtime.tensor import Tensor, allocate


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
        if not spec.tiled or shard.extent[0] % 32 == shard.extent[1] % 32 == 0:
            place(kept, chip)  # raises if these shards are invalid for the output
            return kept
    grid = {"grid": shard.grid, "orientation": shard.orientation} if shard else {"grid": as_range_set(chip.grid)}
    return spec.derive(memory=fit_shards(spec, memory.memory_layout, buffer_type=memory.buffer_type, **grid))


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
