"""Ops that read images, which have their channels last, at other places than their pixels."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from engine.judge.reference import NoAnswer, Partly
from engine.judge.references.table import reference

_NEAR_AN_EDGE = 0.01  # Of a pixel. The chip works out places in fixed point.


@reference("upsample")
def _upsample(input_tensor: Any, scale_factor: float | Sequence[float], *, mode: str = "nearest") -> Any:
    factors = (scale_factor,) * 2 if isinstance(scale_factor, int | float) else tuple(scale_factor)
    return functional.interpolate(input_tensor.movedim(-1, 1), scale_factor=factors, mode=mode).movedim(1, -1)


@reference("grid_sample")
def _grid_sample(
    input_tensor: Any,
    grid: Any,
    *,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    use_precomputed_grid: bool = False,
    batch_output_channels: bool = False,
) -> Any:
    """A row of the grid may hold several points. Their samples lie along the width, or along the channels."""
    # The nearest pixel is a step, and the chip works out its place with fewer bits.
    if use_precomputed_grid or mode == "nearest":
        raise NoAnswer("the reference does not sample in this way")
    points = grid.reshape(*grid.shape[:2], -1, 2)
    samples = functional.grid_sample(input_tensor.movedim(-1, 1), points, mode, padding_mode, align_corners)
    return samples.movedim(1, -1).reshape(*grid.shape[:3], -1) if batch_output_channels else samples.movedim(1, -1)


@reference("experimental.multi_scale_deformable_attn")
def _weighted_samples(value: Any, grid: Any, attn: Any, *, align_corners: bool = False) -> Any:
    samples = _grid_sample(value, grid.reshape(*attn.shape, 2), align_corners=align_corners)
    return (samples * attn[..., None]).sum(2)


@reference("experimental.fused_msda")
def _on_several_levels(
    value: Any,
    sampling_locations: Any,
    attention_weights: Any,
    spatial_shapes: Sequence[Sequence[int]],
    *,
    align_corners: bool = False,
    locations_in_grid_space: bool = False,
) -> Any:
    """Each query's head takes weighted samples from that head's image on every level."""
    batch, queries, heads = attention_weights.shape[:3]
    weights = attention_weights.reshape(batch, queries, heads, len(spatial_shapes), -1)
    points = (sampling_locations if locations_in_grid_space else 2 * sampling_locations - 1).reshape(*weights.shape, 2)
    pixels, points, weights = (
        one.transpose(1, 2).flatten(0, 1) for one in (value.reshape(*value.shape[:2], heads, -1), points, weights)
    )
    levels = pixels.split([height * width for height, width in spatial_shapes], 1)
    total: Any = sum(
        _weighted_samples(
            image.unflatten(1, tuple(shape)), points[:, :, level], weights[:, :, level], align_corners=align_corners
        )
        for level, (image, shape) in enumerate(zip(levels, spatial_shapes, strict=True))
    )
    return total.unflatten(0, (batch, heads)).transpose(1, 2).flatten(2)


@reference("rotate")
def _rotate(input_tensor: Any, angle: float, *, fill: float = 0.0, interpolation_mode: str = "nearest") -> Partly:
    """Counterclockwise about the middle, by degrees. Where a place lies between two pixels, either may be taken."""
    if interpolation_mode != "nearest":
        raise NoAnswer("the reference does not sample in this way")
    _, height, width, _ = input_tensor.shape
    cosine, sine = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    offsets = [(y - (height - 1) / 2, x - (width - 1) / 2) for y in range(height) for x in range(width)]
    places = [(x * sine + y * cosine + height / 2, x * cosine - y * sine + width / 2) for y, x in offsets]
    sources = [int(y) * width + int(x) if 0 <= y < height and 0 <= x < width else -1 for y, x in places]
    is_clear = [all(abs(one - round(one)) > _NEAR_AN_EDGE for one in place) for place in places]
    pixels = functional.pad(input_tensor.flatten(1, 2), (0, 0, 0, 1), value=fill)[:, sources]
    return Partly(pixels.reshape(input_tensor.shape), torch.tensor(is_clear).view(height, width, 1))
