"""Norms."""

from functools import partial
from typing import Any

import torch
from torch.nn import functional

from engine.hardware.addresses import round_up
from engine.hardware.tiles import TILE
from engine.judge.reference import NoAnswer, Partly
from engine.judge.references.activations import activated
from engine.judge.references.table import fallback, reference, spec_of


def _row(parameter: Any, width: int) -> Any:
    """A weight or a bias is one row, or the first of a tile's rows, or a row cut into sticks of one tile's width."""
    if parameter is not None and parameter.shape[:-2].numel() > 1:
        raise NoAnswer("the reference takes one weight for the whole batch")
    return None if parameter is None else parameter.reshape(-1)[:width]


def _affine(values: Any, weight: Any, bias: Any) -> Any:
    values = values if weight is None else values * _row(weight, values.shape[-1])
    return values if bias is None else values + _row(bias, values.shape[-1])


def _with_residual(values: Any, residual: Any) -> Any:
    return values if residual is None else values + residual


@reference("layer_norm")
def _layer_norm(
    input_tensor: Any,
    *,
    epsilon: float = 1e-12,
    weight: Any = None,
    bias: Any = None,
    residual_input_tensor: Any = None,
    recip_tensor: Any = None,
) -> Any:
    values, width = _with_residual(input_tensor, residual_input_tensor), input_tensor.shape[-1]
    return functional.layer_norm(values, (width,), _row(weight, width), _row(bias, width), epsilon)


@reference("rms_norm")
def _rms_norm(
    input_tensor: Any,
    *,
    epsilon: float = 1e-12,
    weight: Any = None,
    bias: Any = None,
    residual_input_tensor: Any = None,
) -> Any:
    values = _with_residual(input_tensor, residual_input_tensor)
    return _affine(values * ((values * values).mean(-1, keepdim=True) + epsilon).rsqrt(), weight, bias)


@reference("experimental.dit_rms_norm_unary_fused")
def _activated_rms_norm(
    input_tensor: Any,
    epsilon: float = 1e-5,
    weight: Any = None,
    bias: Any = None,
    residual_input_tensor: Any = None,
    *,
    activation: Any = None,
) -> Any:
    values = _with_residual(input_tensor, residual_input_tensor)
    return activated(_rms_norm(values, epsilon=epsilon, weight=weight, bias=bias), activation)


@reference("experimental.kda.sigmoid_gated_rms_norm")
def _gated_rms_norm(
    input: Any, gate: Any, weight: Any, num_heads: int, *, epsilon: float = 1e-5, gate_column_offset: int = 0
) -> Any:
    rows = _rms_norm(input, epsilon=epsilon, weight=weight).unflatten(0, (-1, num_heads)).transpose(1, 2).flatten(2)
    return rows * gate.narrow(-1, gate_column_offset, rows.shape[-1]).sigmoid()


def _require_sums(input_tensor: Any, program_config: Any) -> None:
    if spec_of(input_tensor).memory.is_sharded() or getattr(program_config, "use_welford", False):
        raise NoAnswer("its statistics are not plain sums")


def _in_first_columns(statistics: list[Any]) -> Partly:
    """Each has a tile's width."""
    return Partly(
        torch.stack(statistics, -1).repeat_interleave(TILE, -1), torch.arange(len(statistics) * TILE) % TILE == 0
    )


def _statistics(
    has_mean: bool, input_tensor: Any, *, residual_input_tensor: Any = None, program_config: Any = None
) -> Partly:
    """The sum of squares, and then the sum."""
    _require_sums(input_tensor, program_config)
    values = _with_residual(input_tensor, residual_input_tensor)
    return _in_first_columns([one.sum(-1) for one in (values * values, values)[: 1 + has_mean]])


def _from_statistics(
    has_mean: bool,
    input_tensor: Any,
    stats: Any,
    *,
    epsilon: float = 1e-12,
    weight: Any = None,
    bias: Any = None,
    program_config: Any = None,
) -> Any:
    """`stats` has those of each chip in turn, and each chip has as many columns as this one."""
    _require_sums(input_tensor, program_config)
    sums = stats[..., ::TILE].unflatten(-1, (-1, 1 + has_mean))
    means = sums.sum(-2) * (1 / (sums.shape[-2] * input_tensor.shape[-1]))
    spread, mean = means[..., :1], means[..., 1:]
    if has_mean:
        input_tensor, spread = input_tensor - mean, spread - mean * mean
    return _affine(input_tensor * (spread + epsilon).rsqrt(), weight, bias)


reference("layer_norm_pre_all_gather")(partial(_statistics, True))
reference("layer_norm_post_all_gather")(partial(_from_statistics, True))
reference("rms_norm_pre_all_gather", "experimental.wan_fused_rmsnorm_pre_allgather")(partial(_statistics, False))
reference("rms_norm_post_all_gather")(partial(_from_statistics, False))
reference("experimental.wan_fused_rmsnorm_post_allgather")(partial(_from_statistics, False, epsilon=1e-5))


@reference("experimental.dit_layernorm_pre_allgather")
def _moments(input_tensor: Any, recip_tensor: Any) -> Partly:
    """Welford's statistics are the mean and the variance."""
    mean = input_tensor.mean(-1, keepdim=True)
    return _in_first_columns([mean[..., 0], (input_tensor - mean).square().mean(-1)])


@reference("experimental.dit_layernorm_post_allgather")
def _from_moments(input_tensor: Any, stats: Any, *, epsilon: float = 1e-5, weight: Any = None, bias: Any = None) -> Any:
    means, variances = stats[..., :: 2 * TILE], stats[..., TILE :: 2 * TILE]
    mean = means.mean(-1, keepdim=True)
    variance = (variances + (means - mean).square()).mean(-1, keepdim=True)
    return _affine((input_tensor - mean) * (variance + epsilon).rsqrt(), weight, bias)


def _for_each_channel(parameter: Any, channels: int) -> Any:
    """Each core's share of a group norm's weights is padded with zeros to whole tiles. The zeros tell how many."""
    if parameter is None or spec_of(parameter).tiled:
        return _row(parameter, channels)
    readings = []
    for cores in (count for count in range(1, channels + 1) if channels % count == 0):
        share = channels // cores
        if cores * round_up(share, TILE) == parameter.numel() and not parameter.reshape(cores, -1)[:, share:].any():
            readings.append(parameter.reshape(cores, -1)[:, :share].reshape(-1))
    if not readings or not all(torch.equal(one, readings[0]) for one in readings):
        raise NoAnswer("the layout of its weights is not known")
    return readings[0]


@reference("group_norm", aliases=dict.fromkeys(("input_mask", "negative_mask", "reciprocals", "num_out_blocks"), "aid"))
def _group_norm(
    input_tensor: Any,
    *,
    num_groups: int,
    epsilon: float = 1e-12,
    weight: Any = None,
    bias: Any = None,
    inplace: bool = True,
    aid: Any = None,
) -> Any:
    """The masks and the like follow from the shape and the groups. Wrong ones give a wrong result."""
    weight, bias = (_for_each_channel(one, input_tensor.shape[-1]) for one in (weight, bias))
    images = input_tensor.movedim(-1, 1).contiguous()
    return functional.group_norm(images, num_groups, weight, bias, epsilon).movedim(1, -1)


@reference("batch_norm", updates=("running_mean", "running_var"))
def _batch_norm(
    input: Any,
    *,
    running_mean: Any = None,
    running_var: Any = None,
    training: bool = False,
    eps: float = 1e-5,
    momentum: float = 0.1,
    weight: Any = None,
    bias: Any = None,
) -> Any:
    """The running variance is an unbiased estimate, as in torch."""
    mean = input.mean((0, 2, 3), keepdim=True) if training else running_mean
    centred = input - mean
    variance = (centred * centred).mean((0, 2, 3), keepdim=True) if training else running_var
    count = input.numel() // input.shape[1]
    for running, latest, correction in ((running_mean, mean, 1), (running_var, variance, count / max(count - 1, 1))):
        if training and running is not None:
            running.copy_(running * (1 - momentum) + latest * (momentum * correction))
    result = centred * (variance + eps).rsqrt()
    result = result if weight is None else result * weight
    return result if bias is None else result + bias


def _standardized(dims: tuple[int, ...], input_tensor: Any) -> Any:
    centred = input_tensor - input_tensor.mean(dims, keepdim=True)
    return centred * (centred * centred).mean(dims, keepdim=True).rsqrt()


reference("normalize_hw")(partial(_standardized, (2, 3)))
reference("normalize_global")(partial(_standardized, (0, 1, 2, 3)))


@fallback("moreh_layer_norm")
def _over_last_dimensions(
    input: Any, normalized_dims: int, eps: float = 1e-5, gamma: Any = None, beta: Any = None
) -> Any:
    shape = input.shape[-normalized_dims:]
    gamma, beta = (None if one is None else one.reshape(shape) for one in (gamma, beta))
    return functional.layer_norm(input, shape, gamma, beta, eps)


@fallback("moreh_group_norm")
def _channels_first(input: Any, num_groups: int, eps: float = 1e-5, gamma: Any = None, beta: Any = None) -> Any:
    return functional.group_norm(input, num_groups, _row(gamma, input.shape[1]), _row(beta, input.shape[1]), eps)
