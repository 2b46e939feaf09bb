"""Ops in which each result follows from the one before."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from engine.hardware.formats import BFLOAT16
from engine.judge.reference import NoAnswer, Partly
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


def _require_one_segment(actual_start: Any) -> None:
    if actual_start.any():
        raise NoAnswer("the reference takes only a sequence that starts at 0")


@reference("experimental.kda.qkv_causal_conv1d_silu")
def _causal_convolution(
    input: Any,
    history: Any,
    tap0: Any,
    tap1: Any,
    tap2: Any,
    tap3: Any,
    q_width: int,
    k_width: int,
    v_width: int,
    *,
    actual_start: Any,
    predecessor_carry: Any,
    input_column_offset: int = 0,
) -> Any:
    _require_one_segment(actual_start)
    tokens = torch.cat([history, input.narrow(-1, input_column_offset, history.shape[-1])], 1)
    taps = torch.stack([tap.reshape(-1) for tap in (tap0, tap1, tap2, tap3)], -1)
    sums = (tokens.unfold(1, taps.shape[-1], 1) * taps).sum(-1)
    return torch.nn.functional.silu(sums).split([q_width, k_width, v_width], -1)


@reference("experimental.kda.reduce_affine_transforms")
def _composed(a: Any, b: Any, groups_per_head: int, *, actual_start: Any, local_rows: int) -> tuple[Any, Any]:
    _require_one_segment(actual_start)
    factor, offset = a[::groups_per_head], b[::groups_per_head]
    for group in (slice(first, None, groups_per_head) for first in range(1, groups_per_head)):
        factor, offset = a[group] @ factor, a[group] @ offset + b[group]
    return factor, offset


@reference("experimental.kda.summarize_chunk_recurrence", dtypes=(BFLOAT16,))
def _summary(
    v_beta: Any, kd: Any, q_decay: Any, intra: Any, k_dec_t: Any, final_decay: Any, t_inv: Any, *, actual_start: Any
) -> list[Any]:
    """The map from the state before the chunks to the one after. A whole sequence has no tail to give a second."""
    _require_one_segment(actual_start)
    width = kd.shape[-1]
    # The factor and the offset lie side by side, and only the offset takes in the values.
    state = torch.eye(width, width + v_beta.shape[-1], dtype=kd.dtype)
    for chunk in range(kd.shape[1]):
        news = t_inv[:, chunk] @ (torch.nn.functional.pad(v_beta[:, chunk], (width, 0)) - kd[:, chunk] @ state)
        state = final_decay[:, chunk] * state + k_dec_t[:, chunk] @ news
    head = state.tensor_split([width], -1)
    return [*head, *(Partly(one, torch.tensor(False)) for one in head)]
