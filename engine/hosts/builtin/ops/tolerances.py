"""How far from torch the chip's arithmetic may take an op. Each function gives `slack` and `loss` for `expect`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from engine.explain.golden import Loss
from engine.hardware.fpu import MathFidelity
from engine.hosts.builtin.ops.configs import ComputeKernelConfig
from engine.hosts.builtin.ops.functions import chained
from engine.hosts.builtin.ops.kernels.elementwise import Step

# The most of a product that each fidelity drops.
DROPPED = {MathFidelity.LoFi: 0.08, MathFidelity.HiFi2: 0.018, MathFidelity.HiFi3: 0.005, MathFidelity.HiFi4: 0.004}
_ROUNDING = 2.0**-8  # of bfloat16
_LARGEST_SLACK = 1 / 8
_LARGEST_EXPONENT = 80
WIDER_DST = "Set fp32_dest_acc_en=True in the compute kernel config."


def of_sums(
    linear: Callable[..., Any],
    dropped: float,
    roundings: int,
    scale: float = 1,
    steps: Sequence[Step] = (),
) -> dict[str, Any]:
    """For `scale` times a sum, which `linear` forms from the inputs, and then `steps`.

    Each term may lose the share `dropped`, and the running sum is rounded to 16 bits `roundings` times. The slack goes
    with the result and the terms' root sum of squares; only the bound of a loss goes with the sum of their sizes.
    """
    drift = min(2 * _ROUNDING * math.sqrt(roundings), _LARGEST_SLACK)

    def through_steps(torch: Any, total: Any, error: Any) -> Any:
        if not steps:
            return error
        near = torch.stack([chained(torch, total + side * error, steps) for side in (-1, 0, 1)])
        return near.amax(0) - near.amin(0)

    def slack(torch: Any, *tensors: Any) -> Any:
        total = linear(torch, *tensors) * scale
        norm = linear(torch, *(tensor.square() for tensor in tensors)).sqrt() * abs(scale)
        return through_steps(torch, total, (dropped + drift) * total.abs() + (1.5 * dropped + 3 * drift) * norm)

    def bound(torch: Any, *tensors: Any) -> Any:
        sizes = linear(torch, *(tensor.abs() for tensor in tensors)) * abs(scale)
        error = sizes * min(dropped + roundings * _ROUNDING, 1)
        return through_steps(torch, linear(torch, *tensors) * scale, error).nan_to_num(math.inf, math.inf)

    if roundings:
        loss = Loss(bound, f"The running sum is rounded to 16 bits {roundings:,} times, in DST or in L1.", WIDER_DST)
    else:
        loss = Loss(
            bound, "The terms cancel or overflow, and the FPU keeps at most 11 bits of each.", "Scale them first."
        )
    return {"slack": slack, "loss": loss}


def share_lost(config: ComputeKernelConfig) -> float:
    """Of a value that passes through a few products and a sum."""
    return 2 * DROPPED[config.math_fidelity] + _ROUNDING * (2 if config.fp32_dest_acc_en else 12)


def of_softmax(logits: Callable[..., Any], dim: int, stable: bool, config: ComputeKernelConfig) -> dict[str, Any]:
    """exp turns the absolute error of a logit, less the largest, into a relative error of the result."""

    def parts(torch: Any, *tensors: Any) -> tuple[Any, Any, Any]:
        x = logits(torch, *tensors)
        largest = x.amax(dim, keepdim=True)
        gap = (largest - x).clamp(max=_LARGEST_EXPONENT)
        return x.softmax(dim), largest.abs(), share_lost(config) + (gap * _ROUNDING).expm1()

    def slack(torch: Any, *tensors: Any) -> Any:
        result, largest, share = parts(torch, *tensors)
        return result * (share + (2 * largest * _ROUNDING).clamp(max=_LARGEST_SLACK))

    def bound(torch: Any, *tensors: Any) -> Any:
        result, largest, share = parts(torch, *tensors)
        stalls = 0 if config.fp32_dest_acc_en else result.shape[dim] * _ROUNDING / 4 if result.dim() else 0
        error = (result * (share + stalls + (2 * largest * _ROUNDING).expm1())).nan_to_num(1).clamp(max=1)
        return error if stable else torch.where(largest > _LARGEST_EXPONENT, math.inf, error)

    if not stable:
        loss = Loss(
            bound, "exp overflows or underflows, since the maximum is not subtracted.", "Pass numeric_stable=True."
        )
    elif config.fp32_dest_acc_en:
        loss = Loss(bound, "The logits are large, and the FPU keeps 11 bits of each.", "Scale or centre them first.")
    else:
        loss = Loss(bound, "DST keeps 8 bits of each logit and of the running sum.", WIDER_DST)
    return {"slack": slack, "loss": loss}
