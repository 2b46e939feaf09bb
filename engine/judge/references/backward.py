"""Gradients, for the releases whose golden function is missing or ignores an argument."""

from typing import Any

import torch

from engine.judge.references.table import fallback

_WRITTEN = dict.fromkeys(("input_grad", "input_grad_tensor", "strategy"), "how")


@fallback("hardtanh_bw")
def _hardtanh(grad_tensor: Any, input_tensor: Any, *, min: float = -1.0, max: float = 1.0) -> Any:
    return grad_tensor.masked_fill((input_tensor <= min) | (input_tensor >= max), 0)


@fallback("prod_bw")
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
    wanted = (one for one, is_required in zip(products, are_required_outputs, strict=True) if is_required)
    return [torch.matmul(left, right).sum_to_size(like.shape) for left, right, like in wanted]
