"""Ops that read images, which have their channels last, at other places than their pixels."""

from collections.abc import Sequence
from typing import Any

from torch.nn import functional

from engine.judge.reference import NoAnswer
from engine.judge.references.table import reference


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
