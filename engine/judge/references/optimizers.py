"""Steps of training. Each returns the tensors that it is given to write, except for the clipping of gradients."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from engine.judge.references.table import fallback, reference

_OUTPUTS = dict.fromkeys(("param_out", "exp_avg_out", "exp_avg_sq_out", "max_exp_avg_sq_out"), "written")


def _adam(
    is_decoupled: bool,
    param_in: Any,
    grad: Any,
    exp_avg_in: Any,
    exp_avg_sq_in: Any,
    lr: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float | None = None,
    step: int = 0,
    amsgrad: bool = False,
    *,
    max_exp_avg_sq_in: Any = None,
    written: Any = None,
) -> list[Any]:
    if is_decoupled:
        param_in = param_in - param_in * (lr * (0.01 if weight_decay is None else weight_decay))
    elif weight_decay:
        grad = grad + param_in * weight_decay
    first, second = exp_avg_in * beta1 + grad * (1 - beta1), exp_avg_sq_in * beta2 + grad * grad * (1 - beta2)
    largest = torch.maximum(max_exp_avg_sq_in, second) if amsgrad else second
    change = first * (lr / (1 - beta1**step)) / ((largest / (1 - beta2**step)).sqrt() + eps)
    return [param_in - change, first, second, *[largest] * amsgrad]


reference("moreh_adam", aliases=_OUTPUTS)(partial(_adam, False))
reference("moreh_adamw", aliases=_OUTPUTS)(partial(_adam, True))


@fallback("moreh_sgd")
def _descend(
    param_in: Any,
    grad: Any,
    momentum_buffer_in: Any = None,
    param_out: Any = None,
    momentum_buffer_out: Any = None,
    lr: float = 1e-3,
    momentum: float = 0,
    dampening: float = 0,
    weight_decay: float = 0,
    nesterov: bool = False,
    *,
    momentum_initialized: bool,
) -> list[Any]:
    grad = grad + param_in * weight_decay if weight_decay else grad
    if not momentum:
        return [param_in - grad * lr]
    velocity = momentum_buffer_in * momentum + grad * (1 - dampening) if momentum_initialized else grad
    return [param_in - (grad + velocity * momentum if nesterov else velocity) * lr, velocity]


@reference("moreh_clip_grad_norm", updates=("inputs",))
def _clip(
    inputs: Sequence[Any],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    *,
    total_norm: Any = None,
) -> Any:
    norm = torch.linalg.vector_norm(torch.cat([one.reshape(-1) for one in inputs]), norm_type)
    for gradient in inputs:
        gradient.mul_((max_norm / (norm + 1e-6)).clamp(max=1))
    return norm.reshape((1, 1) if total_norm is None else total_norm.shape)
