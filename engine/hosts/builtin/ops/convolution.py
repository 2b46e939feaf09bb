"""conv2d: each window becomes a row of a matrix, which is multiplied by the weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import Enum
from typing import Any

import numpy as np

from engine.errors import require
from engine.hardware.addresses import ceil_div
from engine.hardware.cores import CoreRangeSet
from engine.hardware.formats import BFLOAT16, FLOAT32, DataType
from engine.hardware.fpu import MathFidelity
from engine.hosts.builtin.device import Device
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import functions, host, layout
from engine.hosts.builtin.ops.configs import ComputeKernelConfig, Config
from engine.hosts.builtin.ops.keywords import only_at_default, refuse_changed_fields, refuse_unknown
from engine.hosts.builtin.ops.outputs import output_spec, scratch, spread
from engine.hosts.builtin.ops.products import Accumulation, product
from engine.hosts.builtin.ops.windows import Window
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import BufferType, Layout, MemoryConfig, ShardOrientation, ShardSpec, TensorMemoryLayout
from engine.placement.fitting import fit_shards, without_idle_cores
from engine.placement.spec import TensorSpec
from engine.runtime.session import current

PaddingMode = Enum("PaddingMode", ["Zeros", "Replicate"])
_FIXED_FIELDS = {"padding_mode": PaddingMode.Zeros, "override_output_sharding_config": False}
_FOLLOWED_FIELDS = (
    *("weights_dtype", "activation", "deallocate_activation", "shard_layout", "output_layout", "transpose_shards"),
    *("override_sharding_config", "core_grid", *_FIXED_FIELDS),
)
# The keywords of prepare_conv_weights and prepare_conv_bias on which their results do not depend here.
_DESCRIBE_THE_INPUT = {
    *("input_memory_config", "input_layout", "input_dtype", "output_dtype", "batch_size", "input_height"),
    *("input_width", "in_channels", "kernel_size", "stride", "padding", "dilation", "groups", "has_bias"),
    *("compute_config", "slice_config"),
}


@dataclass(kw_only=True, slots=True)
class Conv2dConfig(Config):
    weights_dtype: DataType | None = None
    activation: Any = None
    deallocate_activation: bool = False
    reallocate_halo_output: bool = True
    config_tensors_in_dram: bool = False
    act_block_h_override: int = 0
    act_block_w_div: int = 1
    reshard_if_not_optimal: bool = False
    override_sharding_config: bool = False
    shard_layout: TensorMemoryLayout | None = None
    core_grid: CoreRangeSet | None = None
    transpose_shards: bool = False
    output_layout: Layout = Layout.TILE
    enable_act_double_buffer: bool = False
    enable_weights_double_buffer: bool = False
    full_inner_dim: bool = False
    enable_kernel_stride_folding: bool | None = None
    enable_activation_reuse: bool = False
    force_split_reader: bool | None = None
    override_output_sharding_config: bool = False
    padding_mode: PaddingMode = PaddingMode.Zeros


def _check_config(config: Conv2dConfig) -> None:
    given, default = {field.name: getattr(config, field.name) for field in fields(config)}, Conv2dConfig()
    refuse_changed_fields(config, _FIXED_FIELDS)
    require(config.act_block_h_override % 32 == 0, "Config Error: act_block_h_override must be a multiple of 32")
    require(
        config.core_grid or not config.override_sharding_config,
        "If override_sharding_config is set, core_grid must be set as well.",
    )
    if tuning := [name for name in given if name not in _FOLLOWED_FIELDS and given[name] != getattr(default, name)]:
        current().note(
            f"Conv2dConfig's {', '.join(tuning)} can change only the speed of ttnn's own kernels and their use of L1. "
            "The built-in conv2d does not judge whether those fit."
        )


@operation
def prepare_conv_weights(
    *,
    weight_tensor: Tensor,
    in_channels: int,
    out_channels: int,
    kernel_size: Sequence[int],
    device: Device,
    groups: int = 1,
    weights_format: str = "OIHW",
    conv_config: Conv2dConfig | None = None,
    **kwargs: Any,
) -> Tensor:
    """One matrix, with a row for each channel of each tap. It does not depend on the input, which `kwargs` describe."""
    refuse_unknown("prepare_conv_weights", kwargs, _DESCRIBE_THE_INPUT)
    groups, (height, width) = groups or 1, kernel_size
    require(weights_format == "OIHW", f"Only OIHW format is supported for weights, got: {weights_format}")
    require(in_channels % groups == out_channels % groups == 0, f"The channels must be divisible by groups ({groups})")
    inputs, outputs = in_channels // groups, out_channels // groups
    require(
        weight_tensor.shape == (out_channels, inputs, height, width),
        f"The weight must be {[out_channels, inputs, height, width]}, not {list(weight_tensor.shape)}",
    )
    weights = host.read_values(weight_tensor).reshape(groups, outputs, inputs, height, width)
    matrix = np.zeros((height, width, groups, inputs, groups, outputs), weights.dtype)
    matrix[:, :, np.arange(groups), :, np.arange(groups)] = weights.transpose(0, 3, 4, 2, 1)
    dtype = (conv_config and conv_config.weights_dtype) or weight_tensor.dtype
    return host.from_values(
        matrix, TensorSpec((1, 1, height * width * in_channels, out_channels), dtype, Layout.TILE), device
    )


@operation
def prepare_conv_bias(
    *, bias_tensor: Tensor, out_channels: int, device: Device, conv_config: Conv2dConfig | None = None, **kwargs: Any
) -> Tensor:
    refuse_unknown("prepare_conv_bias", kwargs, _DESCRIBE_THE_INPUT)
    shape = (1, 1, 1, out_channels)
    require(bias_tensor.shape == shape, f"The bias must be {list(shape)}, not {list(bias_tensor.shape)}")
    dtype = (conv_config and conv_config.weights_dtype) or bias_tensor.dtype
    return host.from_values(host.read_values(bias_tensor), TensorSpec(shape, dtype, Layout.TILE), device)


def _output_spec(
    x: Tensor, window: Window, spec: TensorSpec, config: Conv2dConfig, memory: MemoryConfig | None
) -> TensorSpec:
    """As in ttnn, an input in DRAM gives tiles in DRAM whatever is asked for, and one in L1 gives shards."""
    own = x.memory_config()
    is_matmul = all(
        axis.kernel == axis.stride == 1 and axis.padded == axis.size for axis in (window.down, window.across)
    )
    if own.buffer_type is BufferType.DRAM and not is_matmul:
        return spec
    if memory is not None:
        return output_spec(x, memory, spec.shape, spec.dtype, config.output_layout)
    kind = config.shard_layout or TensorMemoryLayout.BLOCK_SHARDED
    orientation = ShardOrientation.COL_MAJOR if config.transpose_shards else ShardOrientation.ROW_MAJOR
    if config.core_grid and config.override_sharding_config:
        tiled = without_idle_cores(spec.derive(memory=fit_shards(spec, kind, config.core_grid, orientation)))
    elif x.is_sharded():
        tiled = without_idle_cores(output_spec(x, None, spec.shape, spec.dtype, Layout.TILE))
    elif is_matmul and config.shard_layout is None:
        tiled = spec
    else:
        tiled = spread(x, spec, MemoryConfig(kind, BufferType.L1, ShardSpec(CoreRangeSet(), (1, 1), orientation)))
    return tiled if config.output_layout is Layout.TILE else replace(tiled, layout=Layout.ROW_MAJOR)


@operation
@only_at_default(slice_config=None)
def conv2d(
    *,
    input_tensor: Tensor,
    weight_tensor: Tensor,
    device: Device,
    in_channels: int,
    out_channels: int,
    batch_size: int,
    input_height: int,
    input_width: int,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (1, 1),
    padding: Sequence[int] = (0, 0),
    dilation: Sequence[int] = (1, 1),
    groups: int = 1,
    dtype: DataType | None = None,
    bias_tensor: Tensor | None = None,
    conv_config: Conv2dConfig | None = None,
    compute_config: ComputeKernelConfig | None = None,
    memory_config: MemoryConfig | None = None,
    return_output_dim: bool = False,
    return_weights_and_bias: bool = False,
) -> Any:
    """The result is [1, 1, batch × height × width, out_channels]."""
    config, x, dtype = conv_config or Conv2dConfig(), host.to_device(input_tensor, device), dtype or input_tensor.dtype
    window = Window.of((batch_size, input_height, input_width, in_channels), kernel_size, stride, padding, dilation)
    _check_config(config)
    window.check(x)
    require(not x.dtype.is_integer and not dtype.is_integer, "conv2d takes and gives floats")
    weights, bias = weight_tensor, bias_tensor
    shared: dict[str, Any] = {"out_channels": out_channels, "device": device, "conv_config": config}
    if not (
        weights.device() and weights.spec.tiled and weights.shape == (1, 1, window.taps * in_channels, out_channels)
    ):
        weights = prepare_conv_weights(
            weight_tensor=weights, in_channels=in_channels, kernel_size=kernel_size, groups=groups, **shared
        )
    if bias is not None and not (bias.device() and bias.spec.tiled and bias.shape == (1, 1, 1, out_channels)):
        bias = prepare_conv_bias(bias_tensor=bias, **shared)
    compute = compute_config or ComputeKernelConfig(
        math_fidelity=MathFidelity.HiFi4, fp32_dest_acc_en=dtype is FLOAT32, packer_l1_acc=True
    )
    depth, steps = weights.spec.page_grid[0], functions.activation_steps(config.activation)
    partial = FLOAT32 if compute.fp32_dest_acc_en else BFLOAT16 if compute.packer_l1_acc else dtype
    how = Accumulation(compute, ceil_div(depth, window.down.kernel), partial, compute.packer_l1_acc)
    flat = scratch(x, [1, 1, math.prod(window.places), out_channels], dtype, Layout.TILE)
    spec = _output_spec(x, window, flat, config, memory_config)

    def linear(torch: Any, image: Any, matrix: Any, *shift: Any) -> Any:
        kernel = matrix.reshape(*kernel_size, in_channels, out_channels).permute(3, 2, 0, 1)
        result = torch.nn.functional.conv2d(
            window.for_torch(torch, image, 0), kernel, None, tuple(stride), 0, tuple(dilation)
        )
        return result.permute(0, 2, 3, 1).reshape(flat.shape) + sum(shift)

    expect(
        lambda torch, *tensors: functions.chained(torch, linear(torch, *tensors), steps),
        *(tensor for tensor in (x, weights, bias) if tensor is not None),
    )
    patches = window.patches(x)
    if config.deallocate_activation and x.memory_config().buffer_type is BufferType.L1:
        x.storage.release()
    output = product(patches, weights, allocate(layout.tiles_spec(patches, spec), device), how, bias, steps)
    extras = [
        *([window.places[1:]] if return_output_dim else []),
        *([(weights, bias)] if return_weights_and_bias else []),
    ]
    output = layout.in_layout(output, spec)
    return (output, *extras) if extras else output
