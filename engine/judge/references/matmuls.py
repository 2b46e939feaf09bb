"""Matrix products."""

from typing import Any

import torch

from engine.hardware.addresses import round_up
from engine.hardware.tiles import TILE
from engine.judge.reference import NoAnswer
from engine.judge.references.activations import activated
from engine.judge.references.table import fallback, reference, within


def _product(first: Any, second: Any, bias: Any = None) -> Any:
    product = first @ second
    return product if bias is None else product + bias


@reference("matmul", "linear")
def _linear(
    input_tensor_a: Any,
    input_tensor_b: Any,
    *,
    bias: Any = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    program_config: Any = None,
    activation: Any = None,
) -> Any:
    first = input_tensor_a.mT if transpose_a and input_tensor_a.dim() > 1 else input_tensor_a
    second = input_tensor_b.mT if transpose_b and input_tensor_b.dim() > 1 else input_tensor_b
    fused = getattr(program_config, "fused_activation", None)
    if fused is not None and activation is not None:
        raise NoAnswer("it is given two activations")
    product = first @ second
    if bias is not None and bias.dim() > product.dim():
        raise NoAnswer("releases differ in whether a bias adds to the rank")
    if bias is not None:
        # A bias may be given as a whole tile's rows, of which the first counts.
        is_padded = bias.dim() > 1 and bias.shape[-2] == TILE and product.shape[-2:-1] != (TILE,)
        product = product + (bias[..., :1, :] if is_padded else bias)
    return activated(product, fused, activation)


@reference("experimental.minimal_matmul")
def _minimal(
    input_tensor: Any, weight_tensor: Any, *, bias_tensor: Any = None, fused_activation: Any = None, config: Any = None
) -> Any:
    rows = torch.cat(input_tensor, -1) if isinstance(input_tensor, list | tuple) else input_tensor
    bias = None if bias_tensor is None else bias_tensor.reshape(-1)
    return activated(_product(rows, weight_tensor.flatten(0, -2), bias), fused_activation)


@reference("experimental.minimal_matmul_split")
def _minimal_split(input_tensor: Any, weight_tensor: Any, *, chunks: int = 3, dim: int = -1, **options: Any) -> Any:
    return _minimal(input_tensor, weight_tensor, **options).chunk(chunks, dim)


@reference("experimental.dit_minimal_matmul_addcmul_fused")
def _gated_residual(
    matmul_input_tensor: Any,
    matmul_weight_tensor: Any,
    scalar: float,
    addcmul_input_tensor1: Any,
    addcmul_input_tensor2: Any,
    bias_tensor: Any = None,
    *,
    config: Any = None,
) -> Any:
    product = _minimal(matmul_input_tensor, matmul_weight_tensor, bias_tensor=bias_tensor)
    return addcmul_input_tensor1 + scalar * product * addcmul_input_tensor2


@reference("experimental.matmul_decode")
def _for_decode(input_tensor_a: Any, input_tensor_b: Any) -> Any:
    if input_tensor_a.shape[:-2].numel() > 1:
        raise NoAnswer("the reference does not unfold batched weights")
    return input_tensor_a @ input_tensor_b


@reference("experimental.attn_matmul", "experimental.group_attn_matmul")
def _for_each_user(input_tensor_a: Any, input_tensor_b: Any) -> Any:
    """[1, heads, users, inner] by [users, shared heads, inner, width]."""
    grouped = input_tensor_a[0].transpose(0, 1).unflatten(1, (input_tensor_b.shape[1], -1))
    return (grouped @ input_tensor_b).flatten(1, 2).transpose(0, 1)[None]


@reference("experimental.attn_matmul_from_cache")
def _from_cache(input_tensor_a: Any, input_tensor_b: Any, *, num_tokens: int, transpose_hw: bool) -> Any:
    count = within(num_tokens, input_tensor_b.shape[2] + 1, "numbers of tokens that the cache can hold")
    cached = input_tensor_b[:, :, : round_up(count, TILE)]
    return _for_each_user(input_tensor_a, cached.mT if transpose_hw else cached)


@fallback("moreh_matmul", "moreh_bmm", aliases={"mat2": "other"})
def _moreh_matmul(
    input: Any, other: Any, *, transpose_input: bool = False, transpose_other: bool = False, bias: Any = None
) -> Any:
    if input.shape[:-1] == other.shape[:-1] == (1, 1, 1) and not (transpose_input or transpose_other):
        return _dot(input, other)
    return _product(input.mT if transpose_input else input, other.mT if transpose_other else other, bias)


@fallback("moreh_dot")
def _dot(input_tensor_a: Any, input_tensor_b: Any) -> Any:
    return input_tensor_a @ input_tensor_b.mT


@fallback("moreh_linear")
def _moreh_linear(input: Any, weight: Any, *, bias: Any = None) -> Any:
    return _product(input, weight.mT, bias)
