"""Reductions, and ops that order or choose values along a dimension."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from engine.hardware.tiles import TILE
from engine.judge.reference import Partly
from engine.judge.references.table import fallback, reference

Dimensions = int | Sequence[int] | None


def _listed(dim: Dimensions, tensor: Any) -> list[int]:
    """None, or an empty list, stands for all."""
    return [dim] if isinstance(dim, int) else list(dim or range(tensor.dim()))


def _scaled(values: Any, scalar: float) -> Any:
    return values if scalar == 1 else values * scalar


def _reduced(
    function: Callable[..., Any],
    input_tensor: Any,
    dim: Dimensions = None,
    keepdim: bool = False,
    *,
    scalar: float = 1.0,
    correction: bool | None = None,
) -> Any:
    """`scalar` multiplies the input, so a negative one makes the smallest value the largest."""
    options = {"correction": int(correction is not False)} if function in (torch.var, torch.std) else {}
    return function(_scaled(input_tensor, scalar), _listed(dim, input_tensor), keepdim=keepdim, **options)


reference("max")(partial(_reduced, torch.amax))
reference("min")(partial(_reduced, torch.amin))
for _name in ("sum", "mean", "var", "std"):
    fallback(_name)(partial(_reduced, getattr(torch, _name)))
for _name in ("var", "std"):
    fallback(f"{_name}_hw")(partial(_reduced, getattr(torch, _name), dim=(-2, -1), keepdim=True, correction=False))


def _keeping_tiles(function: Callable[..., Any], input: Any, dim: Dimensions = None, *, keepdim: bool = False) -> Any:
    """In the releases that have no golden function for them, the moreh ops never drop the last two dimensions."""
    dims = [one % input.dim() for one in _listed(dim, input)]
    return function(input, dim=dims, keepdim=True).squeeze(
        [one for one in dims if not keepdim and one < input.dim() - 2]
    )


fallback("moreh_sum")(partial(_keeping_tiles, torch.sum))
fallback("moreh_mean")(partial(_keeping_tiles, torch.mean))


@fallback("moreh_norm")
def _norm(input: Any, p: float, *, dim: Dimensions = None, keepdim: bool = False) -> Any:
    return _keeping_tiles(partial(torch.linalg.vector_norm, ord=p), input, dim, keepdim=keepdim)


@fallback("prod")
def _product(input_tensor: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    if dim is None:
        return input_tensor.prod().reshape([1] * input_tensor.dim() * keepdim)
    return input_tensor.prod(dim, keepdim)


@reference("experimental.fast_reduce_nc")
def _sum_over(input: Any, *, dims: list[int]) -> Any:
    return input.sum(dims, keepdim=True)


@reference("experimental.fast_reduce_nc_split")
def _sum_in_two(input: Any, *, dim: int, split_output_width: int) -> Any:
    return input.sum(dim, keepdim=True).tensor_split([split_output_width], -1)


@reference("experimental.deepseek_moe_fast_reduce_nc")
def _sum_in_parts(input_tensor: Any, dim: int, *, split_size: int) -> Any:
    return input_tensor.sum(dim, keepdim=True).split(split_size, -1)


@reference("experimental.hc_sum_reduce")
def _sum_of_each_tile(input: Any) -> Any:
    return input.unflatten(-1, (-1, TILE)).sum(-1)


@reference("argmax")
def _argmax(
    input_tensor: Any, dim: int | None = None, keepdim: bool = False, *, enable_secondary_dm: Any = None
) -> Any:
    return input_tensor.argmax(dim, keepdim)


@reference("sort")
def _sort(input_tensor: Any, dim: int = -1, descending: bool = False, stable: bool = False) -> Any:
    values, indices = input_tensor.sort(dim=dim, descending=descending, stable=True)
    # The judge takes any integers that select the right values, and holds floats to their own values.
    return values, indices.double() if stable else indices


@reference("topk")
def _top(
    input_tensor: Any,
    k: int = 32,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    indices_tensor: Any = None,
) -> Any:
    """It gives them in order even when it need not. `indices_tensor` has what to give for each index."""
    values, indices = input_tensor.topk(k, dim, largest)
    if indices_tensor is None:
        return values, indices
    ordered = input_tensor.topk(min(k + 1, input_tensor.shape[dim]), dim, largest).values
    is_alone, gaps = torch.ones_like(ordered, dtype=torch.bool), ordered.shape[dim] - 1
    for first in (0, 1):
        is_alone.narrow(dim, first, gaps).logical_and_(ordered.narrow(dim, 0, gaps) != ordered.narrow(dim, 1, gaps))
    return values, Partly(indices_tensor.gather(dim, indices), is_alone.narrow(dim, 0, k))


@reference("experimental.topk_large_indices")
def _top_indices(input_tensor: Any, *, k: int) -> Any:
    values, indices = input_tensor.topk(k)
    return indices.masked_fill(values.isneginf(), -1)
