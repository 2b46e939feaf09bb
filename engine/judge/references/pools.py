"""Pools. ttnn's golden functions for them need a package of tt-metal's tests, which no wheel has."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from engine.judge.reference import NoAnswer
from engine.judge.references.table import reference


def _pooled(pool: str, values: Any, shape: tuple[int, int, int, int], *args: Any) -> Any:
    """ttnn has channels last, and gives one row for each pixel of each image."""
    images = values.reshape(shape).permute(0, 3, 1, 2)
    pooled = getattr(torch.nn.functional, pool)(images, *args)
    return pooled.permute(0, 2, 3, 1).reshape(1, 1, -1, shape[-1])


def _alike_on_both_sides(padding: Sequence[int]) -> list[int]:
    """ttnn also takes a size for each of the top, bottom, left and right, where torch has no counterpart."""
    if len(padding) == 4 and list(padding[::2]) != list(padding[1::2]):
        raise NoAnswer("torch pads both sides alike")
    return list(padding[::2] if len(padding) == 4 else padding)


@reference("max_pool2d")
def _max_pool(
    input_tensor: Any,
    batch_size: int,
    input_h: int,
    input_w: int,
    channels: int,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool = False,
    return_indices: bool = False,
    **rest: Any,
) -> Any:
    window = (kernel_size, stride, _alike_on_both_sides(padding), dilation, ceil_mode)
    largest = _pooled("max_pool2d", input_tensor, (batch_size, input_h, input_w, channels), *window)
    return (largest, None) if return_indices else largest


@reference("avg_pool2d")
def _average_pool(
    input_tensor: Any,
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
    **rest: Any,
) -> Any:
    window = (kernel_size, stride, _alike_on_both_sides(padding), ceil_mode, count_include_pad, divisor_override)
    return _pooled("avg_pool2d", input_tensor, (batch_size, input_h, input_w, channels), *window)


def _adaptive_pool(
    pool: str,
    input_tensor: Any,
    batch_size: int,
    input_h: int,
    input_w: int,
    channels: int,
    output_size: Sequence[int],
    **rest: Any,
) -> Any:
    return _pooled(pool, input_tensor, (batch_size, input_h, input_w, channels), output_size)


@reference("grid_sample")
def _grid_sample(input_tensor: Any, grid: Any, *, use_precomputed_grid: bool = False, **rest: Any) -> Any:
    # The nearest pixel is a step, and the chip works out its place with fewer bits.
    if use_precomputed_grid or rest.get("mode") == "nearest":
        raise NoAnswer("the reference does not sample in this way")
    options = {"align_corners": False} | {name: rest[name] for name in rest.keys() & {"padding_mode", "align_corners"}}
    sample = torch.nn.functional.grid_sample
    return sample(input_tensor.permute(0, 3, 1, 2), grid, **options).permute(0, 2, 3, 1)


for _name in ("adaptive_avg_pool2d", "adaptive_max_pool2d"):
    reference(_name)(partial(_adaptive_pool, _name))
