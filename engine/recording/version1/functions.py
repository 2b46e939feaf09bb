"""The vector unit's functions, as version 1 computed them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np


def _erfc(x: np.ndarray) -> np.ndarray:
    """A Chebyshev fit whose relative error is about that of float32 itself."""
    z = np.abs(x)
    t = 1 / (1 + np.float32(0.5) * z)
    series = np.full_like(t, 0.17087277)
    for coefficient in (
        *(-0.82215223, 1.48851587, -1.13520398, 0.27886807, -0.18628806),
        *(0.09678418, 0.37409196, 1.00002368, -1.26551223),
    ):
        series *= t
        series += coefficient
    tail = t * np.exp(series - z * z)
    return np.where(x < 0, 2 - tail, tail)


def _erf(x: np.ndarray) -> np.ndarray:
    return np.where(np.abs(x) < 0.05, 2 / math.sqrt(math.pi) * x * (1 - x * x / 3), 1 - _erfc(x))


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def _softplus(x: np.ndarray, beta: float = 1, threshold: float = 20) -> np.ndarray:
    return np.where(x * beta > threshold, x, np.log1p(np.exp(x * beta)) / beta)


def _elu(x: np.ndarray, alpha: float) -> np.ndarray:
    return np.where(x > 0, x, alpha * np.expm1(x))


def _hardsigmoid(x: np.ndarray) -> np.ndarray:
    return np.clip((x + 3) / 6, 0, 1)


def _gelu_tanh(x: np.ndarray) -> np.ndarray:
    return x * _sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))


ON_INTEGERS_TOO: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "neg": np.negative,
    "sign": np.sign,
    "square": np.square,
    "identity": np.positive,
    "relu": lambda x: np.maximum(x, 0),
    "clamp": np.clip,
    "power": np.power,
    "eqz": lambda x: np.equal(x, 0),
    "nez": lambda x: np.not_equal(x, 0),
    "gtz": lambda x: np.greater(x, 0),
    "gez": lambda x: np.greater_equal(x, 0),
    "ltz": lambda x: np.less(x, 0),
    "lez": lambda x: np.less_equal(x, 0),
    "logical_not": np.logical_not,
    "add": np.add,
    "subtract": np.subtract,
    "rsub": lambda a, b: b - a,
    "multiply": np.multiply,
    "remainder": np.remainder,
    "fmod": np.fmod,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "squared_difference": lambda a, b: np.square(a - b),
    "eq": np.equal,
    "ne": np.not_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "lt": np.less,
    "le": np.less_equal,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
    "where": lambda p, a, b: np.where(p != 0, a, b),
}
FUNCTIONS: dict[str, Callable[..., Any]] = ON_INTEGERS_TOO | {
    "reciprocal": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "cbrt": np.cbrt,
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "erf": _erf,
    "erfc": _erfc,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "frac": lambda x: x - np.trunc(x),
    "round": lambda x, places: np.round(x, int(places)),
    "deg2rad": np.deg2rad,
    "rad2deg": np.rad2deg,
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x, slope: np.where(x > 0, x, x * slope),
    "elu": _elu,
    "celu": lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x / alpha)),
    "selu": lambda x: 1.0507009873554805 * _elu(x, 1.6732632423543772),
    "gelu": lambda x: 0.5 * x * _erfc(x * -math.sqrt(0.5)),
    "gelu_tanh": _gelu_tanh,
    "sigmoid": _sigmoid,
    "log_sigmoid": lambda x: -_softplus(-x),
    "silu": lambda x: x * _sigmoid(x),
    "mish": lambda x: x * np.tanh(_softplus(x)),
    "softplus": _softplus,
    "softsign": lambda x: x / (1 + np.abs(x)),
    "hardsigmoid": _hardsigmoid,
    "hardswish": lambda x: x * _hardsigmoid(x),
    "hardtanh": np.clip,
    "hardshrink": lambda x, cut: np.where(np.abs(x) <= cut, 0, x),
    "softshrink": lambda x, cut: x - np.clip(x, -cut, cut),
    "tanhshrink": lambda x: x - np.tanh(x),
    "threshold": lambda x, at, to: np.where(x <= at, to, x),
    "heaviside": np.heaviside,
    "nan_to_num": lambda x, nan, high, low: np.nan_to_num(x, nan=nan, posinf=high, neginf=low),
    "isnan": np.isnan,
    "isinf": np.isinf,
    "isposinf": np.isposinf,
    "isneginf": np.isneginf,
    "isfinite": np.isfinite,
    "divide": np.divide,
    "pow": np.power,
    "atan2": np.arctan2,
    "hypot": np.hypot,
    "logaddexp": np.logaddexp,
}
