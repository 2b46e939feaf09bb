"""Changes of format. The judge wraps a reference's integers to the width of the result, as torch would."""

from typing import Any

import torch

from engine.hardware.formats import BFLOAT16, FLOAT32, DataType
from engine.judge.reference import NoAnswer, Partly
from engine.judge.references.table import reference, spec_of


def _format(dtype: Any) -> DataType:
    if dtype.name not in DataType.__members__:
        raise NoAnswer(f"the reference has no format {dtype.name.lower()}")
    return DataType[dtype.name]


def _if_it_fits(whole: Any, dtype: DataType) -> Partly:
    lowest = -(2 ** (dtype.bits - 1)) * (dtype.native.kind == "i")
    fits = (whole >= lowest) & (whole < lowest + 2**dtype.bits)
    return Partly(whole.where(fits, 0), fits)


@reference("typecast", "experimental.typecast", "to_dtype", aliases={"tensor": "input_tensor"})
def _typecast(input_tensor: Any, dtype: Any) -> Any:
    target = _format(dtype)
    if not (target.is_integer and input_tensor.is_floating_point()):
        return input_tensor
    whole, fits = _if_it_fits(input_tensor.trunc(), target)
    # To uint16, ttnn rounds on some paths and truncates on others, and promises neither.
    return Partly(whole, fits & (input_tensor.frac().abs() < 0.5) if target is DataType.UINT16 else fits)


@reference("typecast")
def _typecast_between(input_tensor: Any, input_dtype: Any, output_dtype: Any) -> Any:
    return _typecast(input_tensor, output_dtype)


@reference("bitcast")
def _bitcast(input_tensor: Any, dtype: Any) -> Any:
    source, target, bits = spec_of(input_tensor).dtype, _format(dtype), input_tensor
    if not source.is_integer:
        bits = input_tensor.to(torch.float32).view(torch.int32) >> FLOAT32.bits - source.bits
    if target.is_integer:
        return bits
    return (bits.long() << BFLOAT16.bits * (target is BFLOAT16)).to(torch.int32).view(torch.float32)


def _along(parameter: Any, values: Any, axis: int | None) -> Any:
    """A scale or a zero point is one number, or one for each place along the axis."""
    if not isinstance(parameter, torch.Tensor):
        return parameter
    return parameter.reshape(-1, *[1] * (0 if axis is None else values.dim() - 1 - axis % values.dim()))


@reference("quantize")
def _quantize(input_tensor: Any, scale: Any, zero_point: Any, *, axis: int | None = None, dtype: Any = None) -> Partly:
    """The bound on the quotient's error lets a value near a tie go either way."""
    steps = input_tensor / _along(scale, input_tensor, axis) + _along(zero_point, input_tensor, axis)
    return _if_it_fits(steps.round(), DataType.INT32 if dtype is None else _format(dtype))


@reference("dequantize", dtypes=(BFLOAT16,))
def _dequantize(input_tensor: Any, scale: Any, zero_point: Any, *, axis: int | None = None) -> Any:
    return (input_tensor.double() - _along(zero_point, input_tensor, axis)) * _along(scale, input_tensor, axis)


@reference("requantize")
def _requantize(
    input_tensor: Any,
    in_scale: Any,
    in_zero_point: Any,
    out_scale: Any,
    out_zero_point: Any,
    *,
    axis: int | None = None,
    dtype: Any = None,
) -> Partly:
    values = _dequantize(input_tensor, in_scale, in_zero_point, axis=axis)
    return _quantize(values, out_scale, out_zero_point, axis=axis, dtype=dtype)
