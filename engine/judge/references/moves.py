"""Ops that only move values."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from engine.judge.reference import NoAnswer, Partly
from engine.judge.references.table import fallback, integers_in, padded_to, reference, same_values

reference(
    *("from_torch", "to_layout", "to_memory_config", "clone", "reshard", "reallocate", "move"),
    *("interleaved_to_sharded", "sharded_to_interleaved", "fill_implicit_tile_padding"),
    *("tilize", "tilize_with_zero_padding", "tilize_with_val_padding", "untilize"),
    "experimental.deepseek_moe_post_combine_tilize",
)(same_values)

fallback("transpose")(lambda input_tensor, dim1, dim2, pad_value=0.0: input_tensor.transpose(dim1, dim2))
fallback("permute")(lambda input_tensor, dims, pad_value=0.0: input_tensor.permute(*dims))
fallback("unsqueeze")(lambda input_tensor, dim: input_tensor.unsqueeze(dim))
fallback("squeeze")(lambda input_tensor, dim=None: input_tensor.squeeze() if dim is None else input_tensor.squeeze(dim))
fallback("stack")(lambda input_tensors, dim: torch.stack(input_tensors, dim))
fallback("split")(lambda input_tensor, split_size, dim=0: input_tensor.split(split_size, dim))
fallback("chunk")(lambda input_tensor, chunks, dim: input_tensor.chunk(chunks, dim))
fallback("narrow")(lambda input_tensor, dim, start, length: input_tensor.narrow(dim, start, length))
fallback("roll")(lambda input_tensor, shifts, dim=(): input_tensor.roll(shifts, dim))
fallback("assign")(lambda input_tensor: input_tensor)
fallback("assign", "copy")(lambda input_a, input_b: input_a.expand(input_b.shape))
reference("experimental.transpose_rm")(lambda input: input.mT)
reference("experimental.convert_to_chw")(lambda input: input.mT)
reference("experimental.convert_to_hwc")(lambda input: input.mT.reshape(1, 1, -1, input.shape[-2]))


@fallback("expand", "experimental.broadcast_to", aliases={"input": "input_tensor"})
def _expand(input_tensor: Any, output_shape: Sequence[int]) -> Any:
    return input_tensor.expand(tuple(output_shape))


@reference("repeat")
def _repeat(input_tensor: Any, repeat_dims: Sequence[int]) -> Any:
    return input_tensor.tile(tuple(repeat_dims))


_RESHAPE_OPTIONS = ("pad_value", "reshape_tile_mode", "recreate_mapping_tensor", "skip_padding_fill")


@reference(
    *("reshape", "view", "experimental.view"),
    aliases={"logical_shape": "shape"} | dict.fromkeys(_RESHAPE_OPTIONS, "how"),
)
def _reshape(input_tensor: Any, shape: Sequence[int], padded_shape: Any = None, *, how: Any = None) -> Any:
    if -1 not in tuple(shape) and torch.Size(tuple(shape)).numel() != input_tensor.numel():
        raise NoAnswer("it moves the edge between the values and the padding")
    return input_tensor.reshape(tuple(shape))


@reference("reshape_on_device", "experimental.view", aliases=dict(zip("WZYX", "nchw", strict=True)))
def _reshape_to_four(input_tensor: Any, n: int, c: int, h: int, w: int) -> Any:
    return _reshape(input_tensor, (n, c, h, w))


def _region(*corners: Any) -> tuple[slice, ...]:
    starts, ends, steps = (integers_in(one) if isinstance(one, torch.Tensor) else one for one in corners)
    return tuple(map(slice, starts, ends, steps or [1] * len(starts)))


@fallback("slice", aliases={"slice_start": "starts", "slice_end": "ends", "slice_step": "steps"})
def _slice(input_tensor: Any, starts: Any, ends: Any, steps: Any = None, *, pad_value: Any = None) -> Any:
    region = _region(starts, ends, steps)
    if any(part.stop > size for part, size in zip(region, input_tensor.shape, strict=False)):
        raise NoAnswer("it reaches into the padding")
    return input_tensor[region]


@reference("experimental.padded_slice")
def _slice_into_shards(
    input_tensor: Any,
    padded_slice_start: Any,
    padded_slice_end: Any,
    padded_slice_step: Any = None,
    *,
    memory_config: Any,
) -> Partly:
    """It gives a row for each pixel, as wide as the shards are."""
    rows = _slice(input_tensor, padded_slice_start, padded_slice_end, padded_slice_step).flatten(0, -2)[None, None]
    if memory_config.memory_layout.name != "HEIGHT_SHARDED":
        raise NoAnswer("the reference takes only shards of whole rows")
    return padded_to(rows, (*rows.shape[:-1], memory_config.shard_spec.shape[1]))


@reference("experimental.slice_write")
def _slice_write(input_tensor: Any, output_tensor: Any, start: Any, end: Any, step: Any) -> Any:
    """A sharded input may have its rows in one dimension, and more of them and of columns than are written."""
    region = output_tensor[_region(start, end, step)]
    rows = input_tensor.reshape(-1, input_tensor.shape[-1])
    region.copy_(rows[: region.shape[:-1].numel(), : region.shape[-1]].reshape(region.shape))
    return output_tensor


@fallback("untilize_with_unpadding")
def _unpad(input_tensor: Any, output_tensor_end: Sequence[int]) -> Partly:
    shape = [last + 1 for last in output_tensor_end]
    return padded_to(input_tensor[tuple(map(slice, shape))], shape)


@reference("pad")
def _pad(input_tensor: Any, padding: Sequence[Sequence[int]], value: float) -> Any:
    """Fewer pairs than dimensions are for the last ones."""
    return functional.pad(input_tensor, [size for pair in reversed(padding) for size in pair], value=value)


@reference("pad")
def _pad_to(
    input_tensor: Any, output_padded_shape: Sequence[int], input_tensor_start: Sequence[int], value: float
) -> Any:
    sizes = zip(input_tensor_start, input_tensor.shape, output_padded_shape, strict=True)
    return _pad(input_tensor, [(start, whole - size - start) for start, size, whole in sizes], value)


@fallback("fold")
def _fold(input: Any, stride_h: int, stride_w: int) -> Any:
    """Each block of pixels becomes one, with their channels side by side."""
    return input.unflatten(2, (-1, stride_w)).unflatten(1, (-1, stride_h)).transpose(2, 3).flatten(3)


@reference("sharded_to_interleaved_partial", updates=("cache_tensor",))
def _put_slice(input_tensor: Any, cache_tensor: Any, num_slices: int, slice_index: int) -> None:
    cache_tensor.view(num_slices, -1)[slice_index] = input_tensor.reshape(-1)
