"""Fourier transforms and their steps. A complex tensor is given and returned as its two parts."""

import math
from typing import Any

import torch

from engine.judge.reference import NoAnswer
from engine.judge.references.table import reference

_LONGEST_AS_A_MATRIX = 1024


@reference("experimental.complex_mul")
def _times(a_real: Any, a_imag: Any, b_real: Any, b_imag: Any) -> tuple[Any, Any]:
    return a_real * b_real - a_imag * b_imag, a_real * b_imag + a_imag * b_real


def _roots(rows: Any, width: int, order: int, like: Any) -> list[Any]:
    """The roots of unity of an order, to the power of row times column. The chip's are approximate too."""
    angles = (rows[:, None] * torch.arange(width) % order).to(like.dtype) * (-2 * math.pi / order)
    return [angles.cos(), angles.sin()]


def _twiddled(real: Any, imaginary: Any, period: int, order: int, stride: int = 1) -> tuple[Any, Any]:
    rows = torch.arange(real.shape[:-1].numel()) // stride % period
    return _times(real, imaginary, *(part.view(real.shape) for part in _roots(rows, real.shape[-1], order, real)))


@reference("experimental.fft")
def _transform(input_real: Any, input_imag: Any = None, precision: str = "precise") -> tuple[Any, Any]:
    imaginary = input_imag if isinstance(input_imag, torch.Tensor) else torch.zeros_like(input_real)
    if (length := input_real.shape[-1]) > _LONGEST_AS_A_MATRIX:
        return _in_two_passes(input_real, imaginary)
    cosines, sines = _roots(torch.arange(length), length, length, input_real)
    both = torch.cat([input_real, imaginary], -1)
    return both @ torch.cat([cosines, -sines]), both @ torch.cat([sines, cosines])


def _in_two_passes(real: Any, imaginary: Any) -> tuple[Any, Any]:
    length = real.shape[-1]
    inner = max(size for size in range(1, _LONGEST_AS_A_MATRIX + 1) if length % size == 0)
    if inner == 1:
        raise NoAnswer("its length has no small factor")
    columns = _transform(*(part.unflatten(-1, (inner, -1)).mT for part in (real, imaginary)))
    real, imaginary = _transform(*(part.mT for part in _twiddled(*columns, length // inner, length)))
    return real.mT.flatten(-2), imaginary.mT.flatten(-2)


@reference("experimental.ifft")
def _inverse(spectrum_real: Any, spectrum_imag: Any, precision: str = "precise") -> list[Any]:
    return [part * (1 / part.shape[-1]) for part in reversed(_transform(spectrum_imag, spectrum_real))]


@reference("experimental.bluestein_fft", aliases={"N": "length"})
def _of_any_length(input_real: Any, input_imag: Any = None, length: Any = None, precision: str = "precise") -> Any:
    return _transform(input_real, input_imag)


@reference("experimental.fft_radix_pass", aliases={"P": "length", "twiddle_N2": "period"})
def _one_pass(
    input_real: Any, input_imag: Any, length: int, period: int = 0, stride: int = 1, output_scale: float = 1.0
) -> list[Any]:
    if not isinstance(input_imag, torch.Tensor):
        raise NoAnswer("the reference takes only both parts")
    parts = _transform(input_real, input_imag)
    return [part * output_scale for part in (_twiddled(*parts, period, length * period, stride) if period else parts)]


@reference("experimental.apply_twiddles", aliases={"N1": "length", "N2": "period"})
def _twiddles(input_real: Any, input_imag: Any, length: int, period: int) -> tuple[Any, Any]:
    return _twiddled(input_real, input_imag, period, length * period)


@reference("experimental.apply_twiddles_xl", aliases={"P": "length", "full_N": "order"})
def _long_twiddles(input_real: Any, input_imag: Any, length: int, big_modulus: int, order: int) -> tuple[Any, Any]:
    return _twiddled(input_real, input_imag, big_modulus, order)
