"""Holds values to a budget. Rounding is noise, and a fault is not.

A bound on each element finds local damage. The slope and the bias of the whole, of each row and of each tile find a
wrong scale or offset that hides under the bound.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from engine.hardware.tiles import TILE
from engine.judge.propagation import LARGEST_BFLOAT16, SMALLEST_NORMAL, sizes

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
        if not (theirs - mine).abs_().sub_(theirs.abs(), alpha=share).max() <= SMALLEST_NORMAL:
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
    is_fine = errors.abs() <= bound
    if not is_fine.all():
        is_fine |= bound.isinf() | _is_same_overflow(got, wanted, bound)
        if not is_fine.all():
            return Excess(~is_fine)
    if budget.growth == math.inf or not wanted.numel():
        return None
    errors, wanted, bound = (
        one.reshape(-1, wanted.shape[-1] if wanted.dim() else 1) for one in (errors, wanted, bound)
    )
    # In units of its bound every element counts alike, whatever its size. Those that are free count for nothing.
    scaled_errors, scaled_values = errors / bound, wanted / bound
    if not (scaled_errors.sum() + scaled_values.sum()).isfinite():
        is_void = ~(scaled_errors + scaled_values).isfinite()
        scaled_errors, scaled_values = scaled_errors.masked_fill_(is_void, 0), scaled_values.masked_fill_(is_void, 0)
    steady = budget.steady.reshape(bound.shape) if isinstance(budget.steady, torch.Tensor) else budget.steady
    found = _trend(scaled_errors, scaled_values, steady / bound, budget)
    if found is None and budget.limits_noise:
        found = _drowning(errors, wanted, bound, steady)
    return found and Excess(found.wrong.reshape(got.shape), found.trend)


def _is_same_overflow(got: Any, wanted: Any, bound: Any) -> Any:
    """The packer turns NaN into inf. But an inf must keep its sign, and neither may become a number."""
    overflows = (got.abs() >= LARGEST_BFLOAT16) & (wanted.abs() + bound >= LARGEST_BFLOAT16)
    return (overflows & (got.sign() == wanted.sign())) | (wanted.isnan() & ~got.isfinite())


def _trend(errors: Any, values: Any, steady: Any, budget: Budget) -> Excess | None:
    terms = (errors * values, values * values, errors, values.abs(), steady, torch.ones(()).expand(errors.shape))
    by_stick = torch.stack([_summed_by_32(term, 1) for term in terms])
    parts = {
        "The whole is": (by_stick.sum((1, 2), keepdim=True), 1.0),
        "Its row is": (by_stick.sum(2, keepdim=True), budget.in_a_part),
        "Its tile is": (_summed_by_32(by_stick, 1), budget.in_a_part),
    }
    for name, ((product, weight, error, size, steadiness, count), times) in parts.items():
        # One element may use its whole bound. The noise of many averages out.
        slope, doubt = (product / weight).nan_to_num_(0), weight.rsqrt()
        is_steep = (slope > budget.growth * times + doubt) | (slope < -budget.shrinkage * times - doubt)
        is_offset = error.abs() > budget.shrinkage * times * size + steadiness + count.sqrt() + (times - 1) * count / 2
        if (is_off := is_steep | is_offset).any():
            first = int(is_off.reshape(-1).byte().argmax())
            trend = f"{1 + float(slope.reshape(-1)[first]):.4g} times that" if is_steep.any() else "offset to one side"
            for axis, length in enumerate(errors.shape):
                if 1 < is_off.shape[axis] < length:
                    is_off = is_off.repeat_interleave(TILE, axis).narrow(axis, 0, length)
            is_far = errors.abs() > min(budget.growth, budget.shrinkage) * values.abs()
            return Excess(is_off & is_far, f"{name} {trend}, which is no noise of rounding.")
    return None


def _summed_by_32(values: Any, axis: int) -> Any:
    whole = values.shape[axis] // TILE * TILE
    sums = [values.narrow(axis, 0, whole).unflatten(axis, (whole // TILE, TILE)).sum(axis + 1)]
    if rest := values.shape[axis] - whole:
        sums.append(values.narrow(axis, whole, rest).sum(axis, keepdim=True))
    return torch.cat(sums, axis)


def _drowning(errors: Any, wanted: Any, bound: Any, steady: Any) -> Excess | None:
    is_far = (errors.abs() > _SPOILED_SHARE * (wanted.abs() + usual_size(wanted)) + steady) & (
        bound + errors
    ).isfinite()
    return Excess(is_far) if int(is_far.sum()) >= max(_FEWEST_SPOILED, is_far.numel() // 8) else None
