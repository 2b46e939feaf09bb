"""max_pool2d and avg_pool2d."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.effects.contractions import PoolType
from engine.errors import require
from engine.hardware.addresses import ceil_div, round_up
from engine.hardware.cores import CoreCoord, as_range_set, num_cores_to_corerangeset
from engine.hardware.formats import BFLOAT16, FLOAT32, DataType
from engine.hardware.tiles import FACE, TILE
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import host, layout, mover, pointwise
from engine.hosts.builtin.ops.configs import WIDE_DST, ComputeKernelConfig
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.keywords import only_at_default
from engine.hosts.builtin.ops.outputs import output_spec, scratch
from engine.hosts.builtin.ops.reducer import Reduction, reduced
from engine.hosts.builtin.ops.windows import Axis, Window
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import (
    BLOCK_SHARDED,
    HEIGHT_SHARDED,
    WIDTH_SHARDED,
    BufferType,
    Layout,
    MemoryConfig,
    ShardSpec,
    TensorMemoryLayout,
)
from engine.placement.fitting import without_idle_cores
from engine.placement.spec import TensorSpec

_CB_BYTES_A_CHANNEL, _OUTPUT_STEP = 96, 512
_only_the_defaults = only_at_default(dram_slice_config=None, reallocate_halo_output=True, config_tensor_in_dram=False)


def _shards(kind: TensorMemoryLayout, rows: int, channels: int, steps: tuple[int, int], grid: CoreCoord) -> ShardSpec:
    """Both sides of a shard are multiples of their steps, and the channels are cut evenly."""
    cores, units = grid.x * grid.y, ceil_div(channels, steps[1])
    most_down, most_across = {HEIGHT_SHARDED: (cores, 1), WIDTH_SHARDED: (1, cores)}.get(kind, (grid.y, grid.x))
    across = next(count for count in range(most_across, 0, -1) if units % count == 0)
    height = round_up(ceil_div(rows, most_down), steps[0])
    down = ceil_div(rows, height)
    used = (
        as_range_set((across, down))
        if kind is BLOCK_SHARDED
        else num_cores_to_corerangeset(across * down, grid, row_wise=True)
    )
    return ShardSpec(used, (height, units // across * steps[1]))


def _output_spec(x: Tensor, spec: TensorSpec, scheme: TensorMemoryLayout | None) -> TensorSpec:
    """Given no scheme, ttnn takes the one that needs least of L1: its CBs go with a shard's width."""
    if x.is_sharded():
        require(scheme is None, "A sharding scheme should not be specified for a sharded input tensor.")
        return without_idle_cores(output_spec(x, None, spec.shape, spec.dtype, spec.layout))
    (rows, channels), choices = spec.shape[-2:], []
    for kind in (scheme,) if scheme else (WIDTH_SHARDED, HEIGHT_SHARDED, BLOCK_SHARDED):
        whole_tiles = (
            spec.tiled or (kind is not HEIGHT_SHARDED and x.spec.tiled) or (kind is BLOCK_SHARDED and not scheme)
        )
        shard = _shards(
            kind, rows, channels, (TILE if spec.tiled else 1, TILE if whole_tiles else FACE), x.home.chip.grid
        )
        cost = _CB_BYTES_A_CHANNEL * shard.extent[1] + round_up(2 * math.prod(shard.extent), _OUTPUT_STEP)
        if scheme or kind is HEIGHT_SHARDED or not whole_tiles or channels % TILE == 0:
            choices.append((cost, MemoryConfig(kind, BufferType.L1, shard)))
    memory = min(choices, key=lambda choice: choice[0])[1]
    assert memory.shard_spec is not None
    width = round_up(channels, memory.shard_spec.extent[1])
    return TensorSpec(
        spec.shape,
        spec.dtype,
        spec.layout,
        memory,
        (1, 1, rows, width) if width > channels and not spec.tiled else None,
    )


def _prepare(
    x: Tensor,
    window: Window,
    dtype: DataType,
    wanted: Layout,
    memory: MemoryConfig | None,
    scheme: TensorMemoryLayout | None,
) -> TensorSpec:
    window.check(x)
    require(layout.row_dtype(x.dtype) is BFLOAT16, "Only BFLOAT16 supported for now")
    require(
        layout.row_dtype(dtype) is BFLOAT16,
        "Pool2D: Only BFLOAT16, BFLOAT8_B, and BFLOAT4_B output data types are supported",
    )
    require(
        all(2 * max(axis.before, axis.after) <= axis.kernel for axis in (window.down, window.across)),
        "Pool2D: Padding should not exceed half of kernel size",
    )
    shape = [1, 1, math.prod(window.places), window.channels]
    return (
        output_spec(x, memory, shape, dtype, wanted)
        if memory
        else _output_spec(x, scratch(x, shape, dtype, wanted), scheme)
    )


def _placed(tiles: Tensor, spec: TensorSpec) -> Tensor:
    if spec.tiled:
        return pointwise.cast(tiles, spec)
    return mover.copied(layout.as_rows(tiles), spec)


def _channels_last(result: Any, shape: Sequence[int]) -> Any:
    return result.permute(0, 2, 3, 1).reshape(shape)


@operation
@_only_the_defaults
@only_at_default(return_indices=False)
def max_pool2d(
    input_tensor: Tensor,
    batch_size: int,
    input_h: int,
    input_w: int,
    channels: int,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool = False,
    *,
    memory_config: MemoryConfig | None = None,
    applied_shard_scheme: TensorMemoryLayout | None = None,
    deallocate_input: bool = False,
    dtype: DataType = BFLOAT16,
    output_layout: Layout = Layout.ROW_MAJOR,
) -> Tensor:
    window = Window.of((batch_size, input_h, input_w, channels), kernel_size, stride, padding, dilation, ceil_mode)
    spec = _prepare(input_tensor, window, dtype, output_layout, memory_config, applied_shard_scheme)

    def reference(torch: Any, x: Any) -> Any:
        image = window.for_torch(torch, x, -math.inf)
        return _channels_last(
            torch.max_pool2d(image, tuple(kernel_size), tuple(stride), 0, tuple(dilation)), spec.shape
        )

    expect(reference, input_tensor)
    layers = window.layers(input_tensor, -math.inf)
    if deallocate_input and input_tensor.is_sharded():
        input_tensor.storage.release()
    return _placed(reduced(layers, [-4], Reduction(PoolType.MAX, WIDE_DST), scratch(layers, spec.shape)), spec)


def _counts(axis: Axis, with_padding: bool) -> np.ndarray:
    """How many taps count at each place. Those past the padding, which rounding up adds, never do."""
    first, last = (-axis.before, axis.size + axis.after) if with_padding else (0, axis.size)
    starts = np.arange(axis.outputs) * axis.stride - axis.before
    return np.minimum(starts + axis.kernel, last) - np.maximum(starts, first)


@operation
@_only_the_defaults
def avg_pool2d(
    input_tensor: Tensor,
    batch_size: int,
    input_h: int,
    input_w: int,
    channels: int,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    memory_config: MemoryConfig | None = None,
    applied_shard_scheme: TensorMemoryLayout | None = None,
    compute_kernel_config: ComputeKernelConfig | None = None,
    deallocate_input: bool = False,
    dtype: DataType = BFLOAT16,
    output_layout: Layout = Layout.ROW_MAJOR,
) -> Tensor:
    window = Window.of((batch_size, input_h, input_w, channels), kernel_size, stride, padding, (1, 1), ceil_mode)
    spec = _prepare(input_tensor, window, dtype, output_layout, memory_config, applied_shard_scheme)
    config = compute_kernel_config or WIDE_DST
    divisors = np.outer(*(_counts(axis, count_include_pad) for axis in (window.down, window.across)))
    shares = np.tile(
        1 / (np.full_like(divisors, divisor_override) if divisor_override else divisors).reshape(-1, 1), (batch_size, 1)
    )

    def linear(torch: Any, x: Any) -> Any:
        sums = torch.nn.functional.avg_pool2d(
            window.for_torch(torch, x, 0), tuple(kernel_size), tuple(stride), divisor_override=1
        )
        return _channels_last(sums, spec.shape) * torch.from_numpy(shares).float()

    expect(linear, input_tensor)
    layers = window.layers(input_tensor, 0)
    if deallocate_input and input_tensor.is_sharded():
        input_tensor.storage.release()
    factors = host.from_values(shares, scratch(layers, shares.shape, FLOAT32), layers.home)
    sums = reduced(layers, [-4], Reduction(PoolType.SUM, config))
    return _placed(
        pointwise.run("multiply", [sums, factors], [Step("multiply")], scratch(layers, spec.shape), fpu=config), spec
    )
