"""The same values in another layout, format or memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.errors import not_modelled, require
from engine.hardware.cores import GridLike, as_range_set
from engine.hardware.formats import DataType
from engine.ops import host, mover, pointwise
from engine.ops import layout as layouts
from engine.ops.builder import DST_TILES, Builder, busiest, split
from engine.ops.kernels import tilizing
from engine.ops.keywords import on_chosen_cores, only_at_default
from engine.ops.outputs import make_output, output_spec, require_fillable, require_shard_spec, scratch
from engine.placement.config import (
    DRAM_MEMORY_CONFIG,
    BufferType,
    Layout,
    MemoryConfig,
    ShardOrientation,
    ShardSpec,
    TensorMemoryLayout,
)
from engine.placement.spec import TensorSpec
from engine.program import READER
from engine.runtime.operation import expect, operation
from engine.runtime.tensor import Tensor, allocate


def _expect_cast(tensor: Tensor, dtype: DataType | None) -> None:
    if dtype is None or dtype is tensor.dtype or tensor.dtype.is_integer or not dtype.is_integer:
        expect(None, tensor, moves=True)
    else:
        limits = np.iinfo(dtype.native)
        expect(lambda torch, x: x.double().clamp(limits.min, limits.max), tensor, pointwise=True)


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
        return fill_padding(pointwise.cast(tensor, spec), pad_value)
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
    expect(None, tensor, moves=True)
    spec, device = output_spec(tensor, memory_config), tensor.home
    parked = mover.copy(tensor, allocate(scratch(tensor), device))
    tensor.storage.release()
    return mover.copy(parked, allocate(spec, device))


def fill_padding(tensor: Tensor, value: float) -> Tensor:
    """In place."""
    spec = tensor.spec
    if not spec.tiled or not spec.has_padding or not spec.volume:
        return tensor
    if spec.dtype.is_block:
        return pointwise.cast(with_padding(tensor, value), spec, tensor)
    rows, columns = spec.pages_by_dimension[-2:]
    edges = tilizing.Edges(rows, columns, *spec.shape_2d[-2:])
    builder = Builder("fill_padding", split(tensor.home, spec.page_count // (rows * columns) * edges.in_a_plane))
    block = min(busiest(builder.work), DST_TILES)
    builder.cb(tilizing.CB_IN, "edge tiles", spec.dtype, block)
    pattern, data_op = mover.bit_pattern(value, spec.dtype), tensor.snapshot.data_op
    builder.dataflow(
        READER,
        tilizing.fill_padding,
        tensor=tensor.accessor,
        edges=edges,
        value=pattern,
        itemsize=spec.dtype.itemsize,
        block=block,
    )
    builder.launch([tensor], tensor).storage.contents.data_op = data_op
    return tensor


def with_padding(tensor: Tensor, value: float) -> Tensor:
    """A copy whose padding holds this value. A block float becomes bfloat16, so that no data loses digits."""
    if tensor.dtype.is_block:
        return fill_padding(pointwise.as_dtype(tensor, layouts.row_dtype(tensor.dtype)), value)
    return fill_padding(
        mover.copy(tensor, allocate(replace(tensor.spec, memory=DRAM_MEMORY_CONFIG), tensor.home)), value
    )


def narrowed(result: Tensor, spec: TensorSpec, given: Tensor | None = None) -> Tensor:
    """An op's 32-bit result in its final format. The padding is zeroed first, so that it cannot set an exponent."""
    return pointwise.cast(fill_padding(result, 0), spec, given)


@operation
def fill_implicit_tile_padding(
    input_tensor: Tensor, fill_value: float, *, memory_config: MemoryConfig | None = None
) -> Tensor:
    require(input_tensor.buffer and input_tensor.spec.tiled, "FillPad should only be used for tile layout")
    if memory_config not in (None, input_tensor.memory_config()):
        raise not_modelled("ttnn.fill_implicit_tile_padding(memory_config=...)")
    require_fillable(input_tensor)
    expect(None, input_tensor, moves=True)
    if input_tensor.dtype.is_block and input_tensor.spec.has_padding:
        return pointwise.cast(with_padding(input_tensor, fill_value), input_tensor.spec)
    return fill_padding(input_tensor, fill_value)
