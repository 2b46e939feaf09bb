"""Holds values to a budget. Rounding is noise, and a fault is not.

A bound on each element finds local damage. The slope and the bias of the whole, of each row and of each tile find a
wrong scale or offset that hides under the bound.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from engine.hardware.tiles import TILE
from engine.judge.propagation import LARGEST_BFLOAT16, SMALLEST_NORMAL, is_finite, sizes

_PAST_THE_LARGEST = 2.0**128
_CHUNK_ELEMENTS = 1 << 17  # These stay in the processor's cache.
_SAMPLES = 1021
_SPOILED_SHARE, _FEWEST_SPOILED = 1 / 4, 16


@dataclass
class Budget:
    bound: Any  # For each element. It is inf where the chip is free to give anything.
    # The shares by which the values may be too large, or too small, all together.
    growth: float = math.inf
    shrinkage: float = math.inf
    in_a_part: float = 1  # How many times those a single row or tile may be off.
    steady: Any = 0.0  # The part of the bound that is no noise, such as an approximation's or a block float's step.
    limits_noise: bool = False  # Even noise within the bound may not drown the result.


class Excess(NamedTuple):
    wrong: Any  # A flag for each element.
    trend: str = ""  # If the elements are wrong only together, how.


def is_within(got: Any, wanted: Any, share: float) -> bool:
    """Whether every element is off by at most this share of itself, which also holds the slopes to it."""
    for mine, theirs in zip(*(side.reshape(-1).split(_CHUNK_ELEMENTS) for side in (got, wanted)), strict=True):
        if not len(mine):
            break
        if not theirs.is_floating_point() and not mine.is_floating_point():
            return torch.equal(got.reshape(-1).long(), wanted.reshape(-1).long())
        theirs = theirs if theirs.dtype is torch.float64 else theirs.float()
        errors = (theirs - mine).abs_()
        if not (errors.sub_(theirs.abs(), alpha=share) if share else errors).max() <= SMALLEST_NORMAL:
            return False
    return True


def usual_size(values: Any) -> float:
    """The upper quartile of a sample of those that are not zero, which a few huge values do not sway."""
    values = values.reshape(-1)
    # An odd stride does not keep to the same few columns.
    sample = sizes(values[:: len(values) // _SAMPLES | 1])
    sample = sample[sample > 0].sort().values
    return float(sample[len(sample) * 3 // 4]) if len(sample) else 0.0


def excess(got: Any, wanted: Any, budget: Budget) -> Excess | None:
    bound = (budget.bound + SMALLEST_NORMAL).expand(wanted.shape)
    if wanted.dtype is torch.float64:
        # float64 goes on where the chip's formats end.
        shrunk = (_PAST_THE_LARGEST / wanted.abs()).clamp_(max=1).masked_fill_(~wanted.isfinite(), 1)
        wanted, bound = wanted * shrunk, bound * shrunk
    errors = got - wanted
    # In units of its bound every element counts alike, whatever its size.
    scaled_errors, scaled_values = errors / bound, wanted / bound
    # Tensors of flags are slow, so they are made only where something is amiss.
    if not (wanted.numel() and max(map(abs, scaled_errors.aminmax())) <= 1 and is_finite(scaled_values)):
        is_fine = (errors.abs() <= bound) | bound.isinf() | _is_same_overflow(got, wanted, bound)
        if not is_fine.all():
            return Excess(~is_fine)
        is_void = ~(scaled_errors + scaled_values).isfinite()
        scaled_errors, scaled_values = scaled_errors.masked_fill_(is_void, 0), scaled_values.masked_fill_(is_void, 0)
    if budget.growth == math.inf or not wanted.numel():
        return None
    width = max(wanted.shape[-1:].numel(), 1)
    found = _trend(
        scaled_errors.reshape(-1, width), scaled_values.reshape(-1, width), lambda: budget.steady / bound, budget
    )
    if found is None and budget.limits_noise:
        found = _drowning(errors, wanted, bound, budget.steady)
    return found and Excess(found.wrong.reshape(got.shape), found.trend)


def _is_same_overflow(got: Any, wanted: Any, bound: Any) -> Any:
    """The packer turns NaN into inf. But an inf must keep its sign, and neither may become a number."""
    overflows = (got.abs() >= LARGEST_BFLOAT16) & (wanted.abs() + bound >= LARGEST_BFLOAT16)
    return (overflows & (got.sign() == wanted.sign())) | (wanted.isnan() & ~got.isfinite())


def _trend(errors: Any, values: Any, steady_share: Callable[[], Any], budget: Budget) -> Excess | None:
    """The errors and values are in units of their bounds, with one row for each of the tensor's."""
    counts = _tile_sums(torch.ones(1, errors.shape[1]), 1).expand(len(errors), -1)
    sticks = torch.stack([*(_tile_sums(term, 1) for term in (errors * values, values * values, errors)), counts])
    parts: dict[str, tuple[Callable[[Any], Any], float]] = {
        "The whole is": (lambda sums: sums.sum((1, 2), keepdim=True), 1.0),
        "Its row is": (lambda sums: sums.sum(2, keepdim=True), budget.in_a_part),
        "Its tile is": (lambda sums: _tile_sums(sums, 1), budget.in_a_part),
    }
    leeway = None
    for name, (gathered, times) in parts.items():
        product, weight, error, count = gathered(sticks)
        # One element may use its whole bound. The noise of many averages out.
        slope, doubt = (product / weight).nan_to_num_(0), weight.rsqrt()
        is_steep = (slope > budget.growth * times + doubt) | (slope < -budget.shrinkage * times - doubt)
        offset = error.abs() - count.sqrt() - (times - 1) * count / 2
        if offset.max() > 0:
            if leeway is None:
                leeway = _tile_sums(budget.shrinkage * values.abs() + steady_share().reshape(values.shape), 1)[None]
            offset -= times * gathered(leeway)[0]
        if (is_off := is_steep | (offset > 0)).any():
            first = int(is_off.reshape(-1).byte().argmax())
            trend = f"{1 + float(slope.reshape(-1)[first]):.4g} times that" if is_steep.any() else "offset to one side"
            for axis, length in enumerate(errors.shape):
                if 1 < is_off.shape[axis] < length:
                    is_off = is_off.repeat_interleave(TILE, axis).narrow(axis, 0, length)
            is_far = errors.abs() > min(budget.growth, budget.shrinkage) * values.abs()
            return Excess(is_off & is_far, f"{name} {trend}, which is no noise of rounding.")
    return None


def _tile_sums(values: Any, axis: int) -> Any:
    whole = values.shape[axis] // TILE * TILE
    sums = [values.narrow(axis, 0, whole).unflatten(axis, (whole // TILE, TILE)).sum(axis + 1)]
    if rest := values.shape[axis] - whole:
        sums.append(values.narrow(axis, whole, rest).sum(axis, keepdim=True))
    return torch.cat(sums, axis)


def _drowning(errors: Any, wanted: Any, bound: Any, steady: Any) -> Excess | None:
    usual, fewest = usual_size(wanted), max(_FEWEST_SPOILED, errors.numel() // 8)
    if torch.linalg.vector_norm(errors, 1) < fewest * _SPOILED_SHARE * usual:
        return None
    is_far = (errors.abs() > _SPOILED_SHARE * (wanted.abs() + usual) + steady) & (bound + errors).isfinite()
    return Excess(is_far) if int(is_far.sum()) >= fewest else None
