"""Ops in which each result follows from the one before."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from engine.judge.references.table import fallback, reference


def _running(function: Callable[[Any, int], Any], input: Any, dim: int, *, reverse_order: bool = False) -> Any:
    return function(input.flip(dim), dim).flip(dim) if reverse_order else function(input, dim)


fallback("cumsum", "moreh_cumsum")(partial(_running, torch.cumsum))
fallback("cumprod", aliases={"input_tensor": "input"})(partial(_running, torch.cumprod))
fallback("moreh_cumsum_backward", aliases={"output_grad": "input"})(partial(_running, torch.cumsum, reverse_order=True))
reference("experimental.intimg")(lambda input_tensor: input_tensor.cumsum(1).cumsum(2))


@reference("experimental.prefix_scan", updates=("h_prev",))
def _prefix_scan(a: Any, bx: Any, h_prev: Any) -> Any:
    """It leaves the last state in `h_prev`, for the next part of the sequence."""
    states = [h_prev[:, :, 0]]
    for decay, added in zip(a.unbind(2), bx.unbind(2), strict=True):
        states.append(decay * states[-1] + added)
    h_prev[:, :, 0] = states[-1]
    return torch.stack(states[1:], 2)


@reference("ema", aliases={"input": "input_tensor"})
def _moving_average(input_tensor: Any, alpha: float) -> Any:
    averages = [input_tensor[..., 0]]
    for latest in input_tensor.unbind(-1)[1:]:
        averages.append(alpha * averages[-1] + (1 - alpha) * latest)
    return torch.stack(averages, -1)
