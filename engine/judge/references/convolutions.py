"""Convolutions. ttnn has channels last, and gives one row for each pixel of each image."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from engine.judge.reference import NoAnswer
from engine.judge.references.activations import activated
from engine.judge.references.table import reference, spec_of

_UNKNOWN_LAYOUT = "the layout of its prepared weights is not known"
# These only add results, of which nothing is said.
_EXTRAS = dict.fromkeys(("return_output_dim", "return_weights_and_bias"), "returns_more")


def as_images(rows: Any, batch: int, height: int, width: int, channels: int) -> Any:
    """In torch's order. The rows may have more channels, as padding."""
    pixels = rows.flatten(0, -2)[: batch * height * width, :channels]
    return pixels.reshape(batch, height, width, channels).permute(0, 3, 1, 2)


def as_rows(images: Any) -> Any:
    return images.movedim(1, -1).reshape(1, 1, -1, images.shape[1])


def sides(padding: Sequence[int]) -> tuple[int, int, int, int]:
    """Left, right, top and bottom, from ttnn's height and width, or its top, bottom, left and right."""
    top, bottom, left, right = padding if len(padding) == 4 else (padding[0], padding[0], padding[1], padding[1])
    return left, right, top, bottom


def _channel_shares(input_tensor: Any, config: Any, channels: int) -> int:
    """In how many parts prepared weights have the input channels. Only cores in a block each have their own taps."""
    given, asked = spec_of(input_tensor).memory, getattr(config, "shard_layout", None)
    layouts = {one.name for one in (given.memory_layout, asked) if one is not None} - {"INTERLEAVED"}
    may_move = getattr(config, "reshard_if_not_optimal", False) or getattr(config, "override_sharding_config", False)
    if not may_move and layouts in ({"HEIGHT_SHARDED"}, {"WIDTH_SHARDED"}):
        return 1
    if not may_move and layouts == {"BLOCK_SHARDED"} and given.shard_spec and not channels % given.shard_spec.extent[1]:
        return channels // given.shard_spec.extent[1]
    raise NoAnswer(_UNKNOWN_LAYOUT)


def _unprepared(weights: Any, bias: Any, shape: Sequence[int], shares: int) -> tuple[Any, Any]:
    """Prepared weights have a row for each share, tap and input channel, and a column for each output, among zeros."""
    outputs, inputs, *taps = shape
    matrix = weights.flatten(0, -2)
    rows, columns = (matrix != 0).any(1), (matrix != 0).any(0)
    if int(rows.sum()) != inputs * taps[0] * taps[1] or int(columns.sum()) != outputs:
        raise NoAnswer(_UNKNOWN_LAYOUT)
    if bias is not None and bias.shape[-1] != outputs:
        bias = bias.flatten(0, -2)[0][columns[: bias.shape[-1]]]
    return matrix[rows][:, columns].reshape(shares, *taps, -1, outputs).permute(4, 0, 3, 1, 2).flatten(1, 2), bias


def _channel_bias(bias: Any, count: int) -> Any:
    return None if bias is None else bias.reshape(-1)[:count]


@reference("conv2d", aliases=_EXTRAS)
def _conv2d(
    *,
    input_tensor: Any,
    weight_tensor: Any,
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
    bias_tensor: Any = None,
    conv_config: Any = None,
    returns_more: bool = False,
) -> Any:
    groups = groups or 1  # ttnn takes 0 for no grouping.
    if weight_tensor.shape != (out_channels, in_channels // groups, *kernel_size):
        if getattr(conv_config, "enable_kernel_stride_folding", False):
            raise NoAnswer(_UNKNOWN_LAYOUT)
        shares = 1 if tuple(kernel_size) == (1, 1) else _channel_shares(input_tensor, conv_config, in_channels)
        # They are dense, with zeros between the groups.
        groups, shape = 1, (out_channels, in_channels, *kernel_size)
        weight_tensor, bias_tensor = _unprepared(weight_tensor, bias_tensor, shape, shares)
    images = as_images(input_tensor, batch_size, input_height, input_width, in_channels)
    mode = getattr(getattr(conv_config, "padding_mode", None), "name", "zeros").lower()
    images = functional.pad(images, sides(padding), "constant" if mode == "zeros" else mode)
    bias = _channel_bias(bias_tensor, out_channels)
    result = functional.conv2d(images, weight_tensor, bias, tuple(stride), 0, tuple(dilation), groups)
    return activated(as_rows(result), getattr(conv_config, "activation", None))


@reference("conv1d", aliases=_EXTRAS)
def _conv1d(
    *,
    weight_tensor: Any,
    input_length: int,
    kernel_size: int,
    stride: int = 1,
    padding: int | Sequence[int] = 0,
    dilation: int = 1,
    **options: Any,
) -> Any:
    is_plain = weight_tensor.shape[0] == options["out_channels"] and weight_tensor.shape[2:].numel() == kernel_size
    return _conv2d(
        weight_tensor=weight_tensor.flatten(2).unsqueeze(2) if is_plain else weight_tensor,
        input_height=1,
        input_width=input_length,
        kernel_size=(1, kernel_size),
        stride=(1, stride),
        padding=(0, padding) if isinstance(padding, int) else (0, 0, *padding),
        dilation=(1, dilation),
        **options,
    )


@reference("conv_transpose2d", aliases=_EXTRAS)
def _transposed(
    *,
    input_tensor: Any,
    weight_tensor: Any,
    in_channels: int,
    out_channels: int,
    batch_size: int,
    input_height: int,
    input_width: int,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (1, 1),
    padding: Sequence[int] = (0, 0),
    output_padding: Sequence[int] = (0, 0),
    dilation: Sequence[int] = (1, 1),
    groups: int = 1,
    bias_tensor: Any = None,
    conv_config: Any = None,
    mirror_kernel: bool = True,
    returns_more: bool = False,
) -> Any:
    """Without `mirror_kernel`, the weights have been mirrored already, as prepared ones have."""
    groups = groups or 1  # ttnn takes 0 for no grouping.
    if weight_tensor.shape != (in_channels, out_channels // groups, *kernel_size):
        shares = _channel_shares(input_tensor, conv_config, in_channels)
        weights, bias_tensor = _unprepared(
            weight_tensor, bias_tensor, (out_channels, in_channels, *kernel_size), shares
        )
        weight_tensor, groups, mirror_kernel = weights.transpose(0, 1), 1, False
    images = as_images(input_tensor, batch_size, input_height, input_width, in_channels)
    weights = weight_tensor if mirror_kernel else weight_tensor.flip(2, 3)
    whole = functional.conv_transpose2d(images, weights, None, tuple(stride), 0, 0, groups, tuple(dilation))
    left, right, top, bottom = sides(padding)
    result = as_rows(functional.pad(whole, (-left, output_padding[1] - right, -top, output_padding[0] - bottom)))
    result = result if bias_tensor is None else result + _channel_bias(bias_tensor, out_channels)
    return activated(result, getattr(conv_config, "activation", None))


@reference("experimental.conv3d")
def _conv3d(
    *,
    input_tensor: Any,
    weight_tensor: Any,
    bias_tensor: Any = None,
    config: Any = None,
    output_channels: int,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (1, 1, 1),
    padding: Sequence[int] = (0, 0, 0),
    dilation: Sequence[int] = (1, 1, 1),
    padding_mode: str = "zeros",
    groups: int = 1,
) -> Any:
    """Prepared weights have a row for each block of input channels, tap, and channel of the block."""
    channels = input_tensor.shape[-1]
    if weight_tensor.dim() == 5:
        channels = weight_tensor.shape[1] * groups
    else:
        if config is None and channels > 32 and tuple(kernel_size) != (1, 1, 1):
            raise NoAnswer(_UNKNOWN_LAYOUT)
        block = getattr(config, "C_in_block", 0) or channels
        blocks = weight_tensor.flatten(0, -2)[:, :output_channels].reshape(-1, *kernel_size, block, output_channels)
        weight_tensor, groups = blocks.permute(5, 0, 4, 1, 2, 3).flatten(1, 2), 1
    if tuple(dilation) == (1, 1, 1):
        dilation = getattr(config, "dilation", dilation)
    margins = [size for size in reversed(padding) for _ in range(2)]
    volumes = input_tensor[..., :channels].movedim(-1, 1)
    volumes = functional.pad(volumes, margins, "constant" if padding_mode == "zeros" else padding_mode)
    bias = _channel_bias(bias_tensor, output_channels)
    return torch.conv3d(volumes, weight_tensor, bias, tuple(stride), 0, tuple(dilation), groups).movedim(1, -1)
