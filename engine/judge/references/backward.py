"""Gradients whose golden function, in some release, is missing, fails or lays its result out in another way."""

from typing import Any

import torch

from engine.judge.reference import Partly
from engine.judge.references.table import fallback, reference

_WRITTEN = dict.fromkeys(("input_grad", "input_grad_tensor", "strategy"), "how")


# A complex gradient is returned as its two parts.
reference("real_bw")(lambda grad_tensor, input_tensor: (grad_tensor, torch.zeros_like(grad_tensor)))
reference("imag_bw")(lambda grad_tensor, input_tensor: (torch.zeros_like(grad_tensor), grad_tensor))
reference("conj_bw")(lambda grad_tensor, input_tensor: (grad_tensor.real, -grad_tensor.imag))


@reference("angle_bw")
def _angle(grad_tensor: Any, input_tensor: Any) -> list[Any]:
    real, imaginary = input_tensor.real, input_tensor.imag
    share = (grad_tensor / (real * real + imaginary * imaginary)).masked_fill((real == 0) & (imaginary == 0), 0)
    return [-imaginary * share, real * share]


@reference("polar_bw")
def _polar(grad_tensor: Any, input_tensor: Any) -> list[Any]:
    """The input's parts are a length, which has a gradient only where it is positive, and an angle."""
    cosine, sine, along, across = input_tensor.imag.cos(), input_tensor.imag.sin(), grad_tensor.real, grad_tensor.imag
    return [
        Partly(along * cosine + across * sine, input_tensor.real > 0),
        input_tensor.real * (across * cosine - along * sine),
    ]


@reference("acosh_bw")
def _acosh(grad_tensor: Any, input_tensor: Any) -> Partly:
    return Partly(grad_tensor * (input_tensor * input_tensor - 1).rsqrt(), input_tensor > 1)


@reference("repeat_bw")
def _repeat(grad_tensor: Any, input_tensor: Any, shape: Any) -> Any:
    copies = grad_tensor.reshape([size for pair in zip(shape, input_tensor.shape, strict=True) for size in pair])
    return copies.sum(tuple(range(0, copies.dim(), 2)))


@fallback("hardtanh_bw")
def _hardtanh(grad_tensor: Any, input_tensor: Any, *, min: float = -1.0, max: float = 1.0) -> Any:
    return grad_tensor.masked_fill((input_tensor <= min) | (input_tensor >= max), 0)


@fallback("gelu_bw", "experimental.gelu_bw", aliases={"grad_output_tensor": "grad_tensor", **_WRITTEN})
def _gelu(grad_tensor: Any, input_tensor: Any, *, approximate: str = "none", how: Any = None) -> Any:
    return torch.ops.aten.gelu_backward(grad_tensor, input_tensor, approximate=approximate)


def _required(gradients: Any, are_required_outputs: Any) -> list[Any]:
    return [one for one, is_required in zip(gradients, are_required_outputs, strict=True) if is_required]


@reference("where_bw", aliases=dict.fromkeys(("input_a_grad", "input_b_grad"), "how"))
def _where(
    grad_tensor: Any,
    input_tensor_a: Any,
    input_tensor_b: Any,
    input_tensor_c: Any,
    *,
    are_required_outputs: Any = (True, True),
    how: Any = None,
) -> list[Any]:
    return _required(
        [grad_tensor.where(side, 0) for side in (input_tensor_a != 0, input_tensor_a == 0)], are_required_outputs
    )


@reference("prod_bw")
def _product(grad_tensor: Any, input_tensor: Any, *, dim: int | None = None) -> Any:
    if dim is None:
        return grad_tensor.reshape(-1)[0] * input_tensor.prod() / input_tensor
    product = input_tensor.prod(dim, keepdim=True)
    return grad_tensor.reshape(product.shape) * product / input_tensor


@fallback("moreh_softmax_backward", aliases=_WRITTEN)
def _softmax(output_tensor: Any, output_grad_tensor: Any, dim: int, *, how: Any = None) -> Any:
    return output_tensor * (output_grad_tensor - (output_tensor * output_grad_tensor).sum(dim, keepdim=True))


@fallback("moreh_softmin_backward", aliases=_WRITTEN)
def _softmin(output_tensor: Any, output_grad_tensor: Any, dim: int, *, how: Any = None) -> Any:
    return -_softmax(output_tensor, output_grad_tensor, dim)


@fallback("moreh_logsoftmax_backward", aliases=_WRITTEN)
def _log_softmax(output_tensor: Any, output_grad_tensor: Any, dim: int, *, how: Any = None) -> Any:
    return output_grad_tensor - output_tensor.exp() * output_grad_tensor.sum(dim, keepdim=True)


def _spread(gradient: Any, shape: Any, dim: Any) -> Any:
    """Over the dimensions that were reduced."""
    reduced = [one % len(shape) for one in ([dim] if isinstance(dim, int) else dim or range(len(shape)))]
    return gradient.reshape([1 if one in reduced else size for one, size in enumerate(shape)]).expand(tuple(shape))


@fallback("moreh_sum_backward")
def _sum(output_grad: Any, *, input: Any = None, dim: Any = None, keepdim: bool = False, input_grad: Any = None) -> Any:
    return _spread(output_grad, (input_grad if input is None else input).shape, dim)


@fallback("moreh_mean_backward")
def _mean(
    output_grad: Any, *, dim: Any = None, keepdim: bool = False, input_grad_shape: Any = None, input_grad: Any = None
) -> Any:
    spread = _spread(output_grad, input_grad_shape if input_grad is None else input_grad.shape, dim)
    return spread * (output_grad.numel() / spread.numel())


@fallback(
    *("moreh_matmul_backward", "moreh_bmm_backward"),
    aliases={"input": "input_a", "mat2": "input_b", "input_grad": "input_a_grad", "mat2_grad": "input_b_grad"},
)
def _matmul(
    output_grad: Any,
    input_a: Any,
    input_b: Any,
    *,
    are_required_outputs: Any = (True, True),
    input_a_grad: Any = None,
    input_b_grad: Any = None,
) -> list[Any]:
    products = ((output_grad, input_b.mT, input_a), (input_a.mT, output_grad, input_b))
    return [
        torch.matmul(left, right).sum_to_size(like.shape)
        for left, right, like in _required(products, are_required_outputs)
    ]
