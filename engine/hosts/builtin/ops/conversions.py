"""The same values in another layout, format or memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.errors import require
from engine.hardware.cores import GridLike, as_range_set
from engine.hardware.formats import DataType
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import host, mover, pointwise, tile_padding
from engine.hosts.builtin.ops import layout as layouts
from engine.hosts.builtin.ops.keywords import on_chosen_cores, only_at_default
from engine.hosts.builtin.ops.outputs import agreed_dtype, make_output, output_spec, require_shard_spec, scratch
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import (
    DRAM_MEMORY_CONFIG,
    BufferType,
    Layout,
    MemoryConfig,
    ShardOrientation,
    ShardSpec,
    TensorMemoryLayout,
)


def _expect_cast(tensor: Tensor, dtype: DataType | None) -> None:
    if dtype is None or dtype is tensor.dtype or tensor.dtype.is_integer or not dtype.is_integer:
        expect(None, tensor)
    else:
        limits = np.iinfo(dtype.native)
        expect(lambda torch, x: x.double().clamp(limits.min, limits.max), tensor)


def converted(
    tensor: Tensor, memory_config: MemoryConfig | None, dtype: DataType | None, given: Tensor | None = None
) -> Tensor:
    """A new tensor, always."""
    dtype = given.dtype if given is not None else dtype
    require_shard_spec(tensor, memory_config)
    _expect_cast(tensor, dtype)
    spec = output_spec(tensor, memory_config, dtype=dtype)
    if spec.dtype is not tensor.dtype:
        return pointwise.cast(tensor, spec, given)
    return mover.copy(tensor, make_output(tensor, replace(spec, padded_to=tensor.spec.padded_to), given))


@operation
@on_chosen_cores
def to_layout(
    tensor: Tensor,
    layout: Layout,
    dtype: DataType | None = None,
    memory_config: MemoryConfig | None = None,
    *,
    pad_value: float = 0.0,
) -> Tensor:
    if tensor.layout is layout:
        return tensor
    if layout is Layout.ROW_MAJOR:
        dtype = layouts.row_dtype(dtype or tensor.dtype)
    if tensor.device() is None:
        return host.convert_on_host(tensor, dtype, layout, pad_value)
    require(
        layout is Layout.TILE or dtype is layouts.row_dtype(tensor.dtype),
        "dtype cannot be different from tensor dtype when converting to ROW_MAJOR_LAYOUT on device. Use ttnn.typecast.",
    )
    require_shard_spec(tensor, memory_config)
    _expect_cast(tensor, dtype)
    spec = output_spec(tensor, memory_config, dtype=dtype, layout=layout)
    if pointwise.conversion(tensor.dtype, spec.dtype):
        return tile_padding.fill_padding(pointwise.cast(tensor, spec), pad_value)
    return layouts.in_layout(tensor, spec, pad_value)


@operation
@on_chosen_cores
def typecast(
    input_tensor: Tensor,
    dtype: DataType | None = None,
    output_dtype: DataType | None = None,
    *,
    input_dtype: DataType | None = None,
    memory_config: MemoryConfig | None = None,
    output_tensor: Tensor | None = None,
) -> Tensor:
    """(tensor, dtype), or (tensor, input dtype, output dtype)."""
    if output_dtype is not None:
        input_dtype, dtype = input_dtype or dtype, output_dtype
    if dtype is None:
        raise TypeError("ttnn.typecast needs a dtype")
    require(input_dtype in (None, input_tensor.dtype), "input dtype and input tensor's dtype provided should match")
    dtype = agreed_dtype(dtype, output_tensor, dtype)
    if input_tensor.device() is None:
        return host.convert_on_host(input_tensor, dtype)
    own, wanted = (
        memory.memory_layout for memory in (input_tensor.memory_config(), memory_config or input_tensor.memory_config())
    )
    require(
        own is wanted,
        f"Typecast operation requires Input and Output memory layout to match. Input layout: {own.name}, Output "
        f"layout: {wanted.name}. Use ttnn.to_memory_config as well.",
    )
    return converted(input_tensor, memory_config, dtype, output_tensor)


@operation
def to_dtype(tensor: Tensor, dtype: DataType) -> Tensor:
    require(tensor.device() is None, "to_dtype works on the host; for a tensor on the device, use ttnn.typecast")
    return host.convert_on_host(tensor, dtype, Layout.TILE if dtype.is_block else None)


@operation
@only_at_default(compute_kernel_config=None)
def clone(input: Tensor, dtype: DataType | None = None, memory_config: MemoryConfig | None = None) -> Tensor:
    require(
        input.spec.tiled or dtype in (None, input.dtype),
        "Clone: data type conversion is only supported with tile layout",
    )
    require(
        memory_config is None or memory_config.is_sharded() == input.is_sharded(),
        "Clone: mixed sharded/interleaved layout not currently supported. Use ttnn.to_memory_config.",
    )
    return converted(input, memory_config, dtype)


@operation
def assign(
    input_tensor: Tensor,
    input_b: Tensor | None = None,
    *,
    memory_config: MemoryConfig | None = None,
    dtype: DataType | None = None,
    output_tensor: Tensor | None = None,
) -> Tensor:
    """(source, target), or (source, memory_config=…) for a new tensor."""
    return (
        converted(input_tensor, memory_config, dtype, output_tensor) if input_b is None else copy(input_tensor, input_b)
    )


@operation
def copy(input_a: Tensor, input_b: Tensor) -> Tensor:
    return converted(input_a, input_b.memory_config(), None, input_b)


@operation
def to_memory_config(
    tensor: Tensor, memory_config: MemoryConfig, dtype: DataType | None = None, *, output_tensor: Tensor | None = None
) -> Tensor:
    """As in ttnn, a tensor that is already there comes back as it is, even if `dtype` is another."""
    if tensor.buffer and tensor.memory_config() == memory_config and output_tensor is None:
        return tensor
    return converted(tensor, memory_config, dtype, output_tensor)


@operation
@only_at_default(keep_l1_aligned=False)
def interleaved_to_sharded(
    input_tensor: Tensor,
    grid: GridLike | MemoryConfig | None = None,
    shard_shape: Sequence[int] | DataType | None = None,
    shard_scheme: TensorMemoryLayout = TensorMemoryLayout.HEIGHT_SHARDED,
    shard_orientation: ShardOrientation = ShardOrientation.ROW_MAJOR,
    output_dtype: DataType | None = None,
    *,
    sharded_memory_config: MemoryConfig | None = None,
    preallocated_output: Tensor | None = None,
) -> Tensor:
    """(tensor, memory config[, dtype]), or (tensor, grid, shard shape, scheme, orientation[, dtype])."""
    memory = grid if isinstance(grid, MemoryConfig) else sharded_memory_config
    if memory is None:
        if grid is None or isinstance(grid, MemoryConfig) or not isinstance(shard_shape, Sequence):
            raise TypeError("interleaved_to_sharded needs a sharded memory config, or a grid and a shard shape")
        memory = MemoryConfig(
            shard_scheme, BufferType.L1, ShardSpec(as_range_set(grid), shard_shape, shard_orientation)
        )
    require(memory.is_sharded(), "Output memory config must be sharded")
    require(
        not input_tensor.is_sharded(),
        "Input tensor memory layout must be INTERLEAVED, but it is sharded. Use ttnn.reshard or ttnn.to_memory_config.",
    )
    dtype = shard_shape if isinstance(shard_shape, DataType) else output_dtype
    return converted(input_tensor, memory, dtype, preallocated_output)


@operation
def sharded_to_interleaved(
    input_tensor: Tensor,
    memory_config: MemoryConfig | None = None,
    output_dtype: DataType | None = None,
) -> Tensor:
    memory = memory_config or DRAM_MEMORY_CONFIG
    require(memory.interleaved, "Output memory config must be interleaved")
    return converted(input_tensor, memory, output_dtype) if input_tensor.is_sharded() else input_tensor


@operation
def reshard(input_tensor: Tensor, output_memory_config: MemoryConfig, output_tensor: Tensor | None = None) -> Tensor:
    require(
        input_tensor.is_sharded() and output_memory_config.is_sharded(),
        "reshard's input and output must both be sharded",
    )
    return converted(input_tensor, output_memory_config, None, output_tensor)


@operation
def reallocate(tensor: Tensor, memory_config: MemoryConfig | None = None) -> Tensor:
    """Free the tensor and allocate it again, so that it moves into the first hole. It goes by way of DRAM."""
    expect(None, tensor)
    spec, parked = output_spec(tensor, memory_config), mover.copied(tensor, scratch(tensor))
    tensor.storage.release()
    return mover.copied(parked, spec)
