"""The elementwise functions that other ops fuse, which come as a name, a UnaryOpType or a UnaryWithParam."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from engine.judge.reference import NoAnswer

_IN_TORCH = """exp exp2 expm1 relu sqrt rsqrt sigmoid log log1p log2 log10 tanh sin cos tan sinh cosh asin acos atan
    asinh acosh atanh abs sign square neg erf erfc erfinv i0 floor ceil trunc frac lgamma digamma"""
_IN_FUNCTIONAL = "gelu silu mish relu6 hardsigmoid hardswish softsign tanhshrink logsigmoid"
_SHAPED_IN_FUNCTIONAL = "leaky_relu elu celu softplus hardtanh softshrink hardshrink threshold"


def _against_zero(comparison: str, values: Any) -> Any:
    return getattr(values, comparison)(0).to(values.dtype)


# What parameters these have only choose how closely the chip computes them.
_PLAIN: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(torch, name) for name in _IN_TORCH.split()},
    **{name: getattr(functional, name) for name in _IN_FUNCTIONAL.split()},
    **{f"{name}z": partial(_against_zero, name) for name in ("eq", "ne", "gt", "lt", "ge", "le")},
    "recip": torch.reciprocal,
    "identity": torch.clone,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
}
_WITH_PARAMETERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(functional, name) for name in _SHAPED_IN_FUNCTIONAL.split()},
    **{f"{name}_unary_sfpu": getattr(torch, name) for name in ("add", "sub", "mul", "div")},
    "power": torch.pow,
    "power_iterative": torch.pow,
    "rsub": torch.rsub,
    "rdiv": lambda x, value: value / x,
    "relu_max": lambda x, most: x.clamp(max=most).relu(),
    "relu_min": torch.clamp_min,
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "clamp_tss": torch.clamp,
}


def activated(values: Any, *activations: Any) -> Any:
    for activation in (one for one in activations if one is not None):
        name, parameters = _read(activation)
        if name not in _PLAIN and name not in _WITH_PARAMETERS:
            raise NoAnswer(f"the reference has no activation `{name}`")
        values = _PLAIN[name](values) if name in _PLAIN else _WITH_PARAMETERS[name](values, *parameters)
    return values


def _read(activation: Any) -> tuple[str, list[float]]:
    if isinstance(activation, str):
        return activation.removesuffix("_approx"), []
    if isinstance(activation, list | tuple):
        return activation[0].name.lower(), list(activation[1:])
    if not hasattr(activation, "op_type"):
        return activation.name.lower(), []
    # Some releases show the parameters only in the text.
    listed = re.findall(r"[^\s,\[\])]+", repr(activation).partition("params=")[2])
    return activation.op_type.name.lower(), list(getattr(activation, "params", map(float, listed)))
