"""Ops that make a tensor from numbers."""

from typing import Any

import torch

from engine.judge.references.table import fallback, reference


@fallback("fill_rm", "fill_ones_rm", aliases=dict(zip(("N", "C", "H", "W", "hOnes", "wOnes"), "nchwyx", strict=True)))
def _corner(n: int, c: int, h: int, w: int, y: int, x: int, any: Any, val_hi: float = 1, val_lo: float = 0) -> Any:
    filled = torch.full((n, c, h, w), float(val_lo))
    filled[..., :y, :x] = val_hi
    return filled


@fallback("moreh_full")
def _full(shape: Any, fill_value: float, device: Any) -> Any:
    return torch.full(tuple(shape), fill_value)


@fallback("full_like", "moreh_full_like", aliases={"tensor": "input"})
def _full_like(input: Any, fill_value: float, *placement: Any, optional_tensor: Any = None) -> Any:
    return torch.full(input.shape, fill_value)


@reference("moreh_arange")
def _range(
    start: float = 0,
    end: float = 0,
    step: float = 1,
    device: Any = None,
    *,
    output: Any = None,
    untilize_out: bool = False,
) -> Any:
    """In tiles it is one row."""
    values = torch.arange(start, end, step, dtype=torch.float64)
    return values.reshape(output.shape) if output is not None else values if untilize_out else values[None]
