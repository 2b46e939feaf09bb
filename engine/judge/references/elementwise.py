"""Elementwise ops whose golden function, in some release, is missing or ignores an argument."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from engine.judge.reference import NoAnswer
from engine.judge.references.activations import activated
from engine.judge.references.table import fallback, reference

_IN_TORCH = """add subtract multiply divide div rsub eq ne gt ge lt le maximum minimum logaddexp logaddexp2 xlogy
    logical_and logical_or logical_xor pow fmod remainder"""
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **{name: getattr(torch, name) for name in _IN_TORCH.split()},
    "ldexp": lambda a, b: a * torch.exp2(b),
    "squared_difference": lambda a, b: (a - b).square(),
    "bias_gelu": lambda a, b: functional.gelu(a + b),
}
_WHOLE_TILE = 4  # As a vector mode.
_STATE_WIDTH = 5120 * 32
_OPERANDS = {"input_a": "input_tensor_a", "input_tensor": "input_tensor_a"} | dict.fromkeys(
    ("input_b", "value", "exponent", "scalar"), "input_tensor_b"
)


def _binary(
    function: Callable[[Any, Any], Any],
    input_tensor_a: Any,
    input_tensor_b: Any,
    *,
    activations: Sequence[Any] = (),
    input_tensor_a_activations: Sequence[Any] = (),
    input_tensor_b_activations: Sequence[Any] = (),
) -> Any:
    first = activated(input_tensor_a, *input_tensor_a_activations or ())
    if input_tensor_b_activations or function not in (torch.add, torch.subtract, torch.multiply, torch.divide):
        input_tensor_b = torch.as_tensor(input_tensor_b)
    result = function(first, activated(input_tensor_b, *input_tensor_b_activations or ()))
    return activated(result.to(first.dtype) if result.dtype is torch.bool else result, *activations or ())


for _name, _function in _BINARY.items():
    # Most have a twin that works in place.
    fallback(_name, f"{_name}_", aliases=_OPERANDS)(partial(_binary, _function))


def _unary(function: Callable[[Any], Any], input_tensor: Any) -> Any:
    return function(input_tensor)


def _gated(function: Callable[[Any], Any], input_tensor: Any, dim: int = -1) -> Any:
    values, gates = input_tensor.chunk(2, dim)
    return values * function(gates)


for _name in ("acos", "asin", "reciprocal"):
    fallback(_name)(partial(_unary, getattr(torch, _name)))
for _name, _gate in (("glu", "sigmoid"), ("reglu", "relu"), ("geglu", "gelu"), ("swiglu", "silu")):
    fallback(_name)(partial(_gated, getattr(functional, _gate)))

fallback("i1")(partial(_unary, torch.special.i1))
reference("leaky_relu")(
    lambda input_tensor, negative_slope: input_tensor.where(input_tensor >= 0, input_tensor * negative_slope)
)
reference("elu")(lambda input_tensor, alpha=1.0: functional.elu(input_tensor, alpha))
fallback("unary_chain")(lambda input_tensor, ops_chain: activated(input_tensor, *ops_chain))
fallback("softplus")(
    lambda input_tensor, *, beta=1.0, threshold=20.0: functional.softplus(input_tensor, beta, threshold)
)
fallback("tril")(lambda input_tensor, *, diagonal=0: input_tensor.tril(diagonal))
fallback("triu")(lambda input_tensor, *, diagonal=0: input_tensor.triu(diagonal))
fallback("lerp")(lambda input, end, weight: input + (end - input) * weight)


reference("addalpha")(lambda input_tensor_a, input_tensor_b, alpha: input_tensor_a + input_tensor_b * alpha)
reference("subalpha")(lambda input_tensor_a, input_tensor_b, alpha: input_tensor_a - input_tensor_b * alpha)


@fallback("sigmoid")
def _sigmoid(input_tensor: Any, *, vector_mode: int = _WHOLE_TILE, mode: Any = None) -> Any:
    if vector_mode != _WHOLE_TILE:
        raise NoAnswer("it works on only a part of each tile")
    return input_tensor.sigmoid()


@fallback("moreh_abs_pow")
def _absolute_power(input: Any, p: float) -> Any:
    return input.abs().pow(p)


@fallback("selu")
def _selu(input_tensor: Any, *, scale: float = 1.0507, alpha: float = 1.67326) -> Any:
    return scale * functional.elu(input_tensor, alpha)


@reference("where")
def _where(predicate: Any, true_value: Any, false_value: Any) -> Any:
    return torch.where(predicate != 0, true_value, false_value)


@reference("experimental.repeat_and_interleave_eltwise_mul")
def _outer_products(a: Any, b: Any) -> Any:
    """A narrow `a` is repeated whole, and a narrow `b` element by element, to the one width that the op works with."""
    return a.tile(_STATE_WIDTH // a.shape[-1]) * b.repeat_interleave(_STATE_WIDTH // b.shape[-1], -1)
