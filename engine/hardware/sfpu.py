"""The vector unit's functions. One line here gives a kernel call, a ttnn op and its torch reference."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from engine.hardware import nans


@dataclass(frozen=True)
class Function:
    formula: Callable[..., Any]
    # A path under `torch`, or a function of (torch, *operands, *parameters).
    golden: str | Callable[..., Any]
    # Name → default; None means that it must be given.
    parameters: dict[str, float | None] = field(default_factory=dict)
    integers: bool = False
    truncates: bool = False  # into a 16-bit DST; the others round to even
    kernel_name: str = ""

    def compute(self, *operands: Any) -> np.ndarray:
        return nans.made_positive(self.formula(*operands), operands)


_maximum, _minimum, _clamp = (partial(nans.by_bits, choose) for choose in (np.maximum, np.minimum, np.clip))


def _sign(x: np.ndarray) -> np.ndarray:
    return np.sign(_clamp(x, -1, 1))


def _threshold(x: np.ndarray, at: float, to: float) -> np.ndarray:
    return np.where(_maximum(x, at) <= at, to, x)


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


def _softplus(x: np.ndarray, beta: float = 1, threshold: float = 20, reciprocal: float | None = None) -> np.ndarray:
    smooth = np.log1p(np.exp(x * beta))
    return np.where(x * beta > threshold, x, smooth / beta if reciprocal is None else smooth * reciprocal)


def _celu(x: np.ndarray, alpha: float, reciprocal: float | None = None) -> np.ndarray:
    return np.where(x > 0, x, alpha * np.expm1(x / alpha if reciprocal is None else x * reciprocal))


def _gelu(x: np.ndarray, approximate: bool = False) -> np.ndarray:
    """The approximate form adds to x / 2 one of six straight lines in |x|."""
    if not approximate:
        return 0.5 * x * _erfc(x * -math.sqrt(0.5))
    slopes = np.array([0.1928, 0.4939, 0.6188, 0.6099, 0.5402, 0.5], np.float16).astype(np.float32)
    intercepts = np.array([-0.00010443, -0.1604, -0.2796, -0.2635, -0.1194, 0], np.float16).astype(np.float32)
    piece = np.searchsorted([0.5, 1, 1.5, 2, 3], np.abs(x), side="right")
    return 0.5 * x + (slopes[piece] * np.abs(x) + intercepts[piece])


def _elu(x: np.ndarray, alpha: float) -> np.ndarray:
    return np.where(x > 0, x, alpha * np.expm1(x))


def _hardsigmoid(x: np.ndarray) -> np.ndarray:
    return _clamp((x + 3) / 6, 0, 1)


def _gelu_tanh(x: np.ndarray) -> np.ndarray:
    return x * _sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))


def _against_zero(compare: np.ufunc, name: str) -> Function:
    return Function(lambda x: compare(x, 0), lambda torch, x: getattr(torch, name)(x, 0), integers=True)


def _by_nonzero(name: str) -> Callable[..., Any]:
    """torch raises where an integer is divided by zero, as padding is. The result there is 0."""
    return lambda torch, a, b: getattr(torch, name)(a, b if b.is_floating_point() else b.where(b != 0, 1))


_F = "nn.functional."
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
LARGEST_BFLOAT16 = (2 - 2.0**-7) * 2.0**127

UNARY = {
    "abs": Function(np.abs, "abs", integers=True),
    "neg": Function(np.negative, "neg", integers=True, kernel_name="negative"),
    "sign": Function(_sign, "sign", integers=True),
    "square": Function(np.square, "square", integers=True),
    "identity": Function(np.positive, "clone", integers=True),
    "reciprocal": Function(np.reciprocal, "reciprocal", kernel_name="recip"),
    "sqrt": Function(np.sqrt, "sqrt"),
    "rsqrt": Function(lambda x: 1 / np.sqrt(x), "rsqrt"),
    "cbrt": Function(np.cbrt, lambda torch, x: x.sign() * x.abs().pow(1 / 3)),
    "exp": Function(np.exp, "exp"),
    "exp2": Function(np.exp2, "exp2"),
    "expm1": Function(np.expm1, "expm1"),
    "log": Function(np.log, "log"),
    "log2": Function(np.log2, "log2"),
    "log10": Function(np.log10, "log10"),
    "log1p": Function(np.log1p, "log1p"),
    "sin": Function(np.sin, "sin"),
    "cos": Function(np.cos, "cos"),
    "tan": Function(np.tan, "tan"),
    "asin": Function(np.arcsin, "asin"),
    "acos": Function(np.arccos, "acos"),
    "atan": Function(np.arctan, "atan"),
    "sinh": Function(np.sinh, "sinh"),
    "cosh": Function(np.cosh, "cosh"),
    "tanh": Function(np.tanh, "tanh"),
    "asinh": Function(np.arcsinh, "asinh"),
    "acosh": Function(np.arccosh, "acosh"),
    "atanh": Function(np.arctanh, "atanh"),
    "erf": Function(_erf, "erf"),
    "erfc": Function(_erfc, "erfc"),
    "floor": Function(np.floor, "floor"),
    "ceil": Function(np.ceil, "ceil"),
    "trunc": Function(np.trunc, "trunc"),
    "frac": Function(lambda x: x - np.trunc(x), "frac"),
    "round": Function(
        lambda x, places: np.round(x, int(places)),
        lambda torch, x, places: x.round(decimals=int(places)),
        {"decimals": 0},
    ),
    "deg2rad": Function(np.deg2rad, "deg2rad"),
    "rad2deg": Function(np.rad2deg, "rad2deg"),
    "relu": Function(lambda x: _maximum(x, 0), "relu", integers=True),
    "relu6": Function(lambda x: _clamp(x, 0, 6), _F + "relu6", integers=True),
    "leaky_relu": Function(lambda x, slope: np.where(x > 0, x, x * slope), _F + "leaky_relu", {"negative_slope": 0.01}),
    "elu": Function(_elu, _F + "elu", {"alpha": 1.0}),
    "celu": Function(_celu, _F + "celu", {"alpha": 1.0}),
    "selu": Function(lambda x, scale=SELU_SCALE, alpha=SELU_ALPHA: scale * _elu(x, alpha), "selu"),
    "gelu": Function(_gelu, _F + "gelu"),
    "gelu_tanh": Function(_gelu_tanh, lambda torch, x: torch.nn.functional.gelu(x, approximate="tanh")),
    "sigmoid": Function(_sigmoid, "sigmoid"),
    "log_sigmoid": Function(lambda x: -_softplus(-x), _F + "logsigmoid"),
    "silu": Function(lambda x: x * _sigmoid(x), _F + "silu"),
    "mish": Function(lambda x: x * np.tanh(_softplus(x)), _F + "mish"),
    "softplus": Function(_softplus, _F + "softplus", {"beta": 1.0, "threshold": 20.0}),
    "softsign": Function(lambda x: x / (1 + np.abs(x)), _F + "softsign"),
    "hardsigmoid": Function(_hardsigmoid, _F + "hardsigmoid"),
    "hardswish": Function(lambda x: x * _hardsigmoid(x), _F + "hardswish"),
    "hardtanh": Function(_clamp, _F + "hardtanh", {"min_val": -1.0, "max_val": 1.0}),
    "hardshrink": Function(lambda x, cut: np.where(np.abs(x) <= cut, 0, x), _F + "hardshrink", {"lambd": 0.5}),
    "softshrink": Function(lambda x, cut: x - np.clip(x, -cut, cut), _F + "softshrink", {"lambd": 0.5}),
    "tanhshrink": Function(lambda x: x - np.tanh(x), _F + "tanhshrink"),
    "threshold": Function(_threshold, "threshold", {"threshold": None, "value": None}),
    "heaviside": Function(
        lambda x, at: np.heaviside(_sign(x), at), lambda torch, x, at: x.heaviside(x.new_tensor(at)), {"value": None}
    ),
    "clamp": Function(_clamp, "clamp", {"min": None, "max": None}, integers=True),
    "power": Function(np.power, "pow", {"exponent": None}, integers=True),
    "eqz": _against_zero(np.equal, "eq"),
    "nez": _against_zero(np.not_equal, "ne"),
    "gtz": _against_zero(np.greater, "gt"),
    "gez": _against_zero(np.greater_equal, "ge"),
    "ltz": _against_zero(np.less, "lt"),
    "lez": _against_zero(np.less_equal, "le"),
    "logical_not": Function(np.logical_not, "logical_not", integers=True),
    "nan_to_num": Function(
        lambda x, nan, high, low: np.nan_to_num(x, nan=nan, posinf=high, neginf=low),
        "nan_to_num",
        {"nan": 0.0, "posinf": LARGEST_BFLOAT16, "neginf": -LARGEST_BFLOAT16},
    ),
    "isnan": Function(np.isnan, "isnan"),
    "isinf": Function(np.isinf, "isinf"),
    "isposinf": Function(np.isposinf, "isposinf"),
    "isneginf": Function(np.isneginf, "isneginf"),
    "isfinite": Function(np.isfinite, "isfinite"),
}

BINARY = {
    "add": Function(np.add, "add", integers=True, truncates=True),
    "subtract": Function(np.subtract, "sub", integers=True, truncates=True, kernel_name="sub"),
    "rsub": Function(lambda a, b: b - a, "rsub", integers=True, truncates=True),
    "multiply": Function(np.multiply, "mul", integers=True, kernel_name="mul"),
    "divide": Function(np.divide, "div", kernel_name="div"),
    "pow": Function(np.power, "pow", kernel_name="power"),
    "remainder": Function(np.remainder, _by_nonzero("remainder"), integers=True),
    "fmod": Function(np.fmod, _by_nonzero("fmod"), integers=True),
    "maximum": Function(_maximum, "maximum", integers=True, kernel_name="max"),
    "minimum": Function(_minimum, "minimum", integers=True, kernel_name="min"),
    "atan2": Function(np.arctan2, "atan2"),
    "hypot": Function(np.hypot, "hypot"),
    "logaddexp": Function(np.logaddexp, "logaddexp"),
    "squared_difference": Function(lambda a, b: np.square(a - b), lambda torch, a, b: (a - b).square(), integers=True),
    "eq": Function(np.equal, "eq", integers=True),
    "ne": Function(np.not_equal, "ne", integers=True),
    "gt": Function(np.greater, "gt", integers=True),
    "ge": Function(np.greater_equal, "ge", integers=True),
    "lt": Function(np.less, "lt", integers=True),
    "le": Function(np.less_equal, "le", integers=True),
    "logical_and": Function(np.logical_and, "logical_and", integers=True),
    "logical_or": Function(np.logical_or, "logical_or", integers=True),
    "logical_xor": Function(np.logical_xor, "logical_xor", integers=True),
    "bitwise_and": Function(np.bitwise_and, "bitwise_and", integers=True),
    "bitwise_or": Function(np.bitwise_or, "bitwise_or", integers=True),
    "bitwise_xor": Function(np.bitwise_xor, "bitwise_xor", integers=True),
}

TERNARY = {
    "where": Function(lambda p, a, b: np.where(p != 0, a, b), lambda torch, p, a, b: a.where(p != 0, b), integers=True)
}

FUNCTIONS = UNARY | BINARY | TERNARY
