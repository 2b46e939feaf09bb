"""Pools. ttnn's golden functions for them need a package of tt-metal's tests, which no wheel has."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from engine.judge.reference import Partly
from engine.judge.references.convolutions import as_images, as_rows, sides
from engine.judge.references.table import reference


def _overhang(
    images: Any, kernel: Sequence[int], stride: Sequence[int], padding: Sequence[int], ceil_mode: bool
) -> tuple[int, int, int, int]:
    """What `ceil_mode` adds to the padding: room for one more window, if that starts within the image."""
    left, right, top, bottom = sides(padding)
    extra = []
    for size, span, step, before, after in zip(
        images.shape[2:], kernel, stride, (top, left), (bottom, right), strict=True
    ):
        missing = -(before + size + after - span) % step
        extra.append(missing if ceil_mode and after + missing < span else 0)
    return 0, extra[1], 0, extra[0]


def _taps(padded: Any, kernel: Sequence[int], stride: Sequence[int], dilation: Sequence[int]) -> list[Any]:
    """For each place in a window, what every window has there."""
    windows = padded.unfold(2, kernel[0], stride[0]).unfold(3, kernel[1], stride[1])
    return [windows[..., y, x] for y in range(0, kernel[0], dilation[0]) for x in range(0, kernel[1], dilation[1])]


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
    *,
    return_indices: bool = False,
) -> Any:
    images = as_images(input_tensor, batch_size, input_h, input_w, channels)
    spans = [(size - 1) * gap + 1 for size, gap in zip(kernel_size, dilation, strict=True)]
    margins = [*map(sum, zip(sides(padding), _overhang(images, spans, stride, padding, ceil_mode), strict=True))]
    padded = functional.pad(images, margins, value=-math.inf)
    largest = functional.max_pool2d(padded, tuple(kernel_size), tuple(stride), 0, tuple(dilation))
    if not return_indices:
        return as_rows(largest)
    # An index counts the pixels of its image. Of equal values, any may be chosen.
    pixels = functional.pad(torch.arange(input_h * input_w).view(1, 1, input_h, input_w), margins)
    hits = [tap == largest for tap in _taps(padded, spans, stride, dilation)]
    chosen = sum(hit * pixel for hit, pixel in zip(hits, _taps(pixels, spans, stride, dilation), strict=True))
    return as_rows(largest), Partly(as_rows(chosen), as_rows(sum(hits) == 1))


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
) -> Any:
    images = as_images(input_tensor, batch_size, input_h, input_w, channels)
    overhang = _overhang(images, kernel_size, stride, padding, ceil_mode)

    def totals(planes: Any, margin: float) -> Any:
        padded = functional.pad(functional.pad(planes, sides(padding), value=margin), overhang)
        window = planes.new_ones(planes.shape[1], 1, *kernel_size)
        return functional.conv2d(padded, window, None, tuple(stride), groups=planes.shape[1])

    # The counts are integers, so that they carry no error.
    counts = divisor_override or totals(torch.ones(1, 1, input_h, input_w, dtype=torch.int64), int(count_include_pad))
    return as_rows(totals(images, 0) / counts)


def _adaptive_pool(
    pool: Callable[..., Any],
    input_tensor: Any,
    batch_size: int,
    input_h: int,
    input_w: int,
    channels: int,
    output_size: Sequence[int],
) -> Any:
    return as_rows(pool(as_images(input_tensor, batch_size, input_h, input_w, channels), tuple(output_size)))


for _name in ("adaptive_avg_pool2d", "adaptive_max_pool2d"):
    reference(_name)(partial(_adaptive_pool, getattr(functional, _name)))


@reference("global_avg_pool2d")
def _global_average(input_tensor: Any) -> Any:
    return input_tensor.mean((1, 2), keepdim=True)
