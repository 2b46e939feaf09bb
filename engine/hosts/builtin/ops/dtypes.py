"""Which dtypes ttnn's elementwise ops take, and which they give."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.errors import refusal, require
from engine.hardware.formats import FLOAT32, INT32, UINT32, DataType
from engine.runtime.surprises import COMPARISONS

_UINT16, _UINT8 = DataType.UINT16, DataType.UINT8
_BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor")
# The integer dtypes that each function takes. One that is not here takes none.
_INTEGERS = {
    name: allowed
    for names, allowed in (
        (("abs", "identity", "relu", "relu6", "eq", "ne", "gt", "ge", "lt", "le"), (INT32, UINT32, _UINT16, _UINT8)),
        (("square", "power", "eqz", "nez", "logical_not", *_BITWISE), (INT32, UINT32, _UINT16)),
        (("add", "subtract", "rsub", "multiply", "squared_difference"), (INT32, UINT32, _UINT16)),
        (("logical_and", "logical_or", "logical_xor"), (INT32, UINT32, _UINT16)),
        (("remainder", "maximum", "minimum"), (INT32, UINT32)),
        (("neg", "clamp", "gtz", "gez", "ltz", "lez", "fmod", "divide"), (INT32,)),
    )
    for name in names
}
_MIXES_FLOATS = ("add", "subtract", "rsub", "multiply", "divide", "squared_difference", *COMPARISONS)
_MIXES_INTEGERS_WITH_FLOATS = ("multiply", "divide")


def check_unary(name: str, dtype: DataType) -> None:
    require(
        not dtype.is_integer or dtype in _INTEGERS.get(name, ()),
        f"Unary: UnaryOpType::{name.upper()} does not support integer input dtype DataType::{dtype.name}. "
        "Use ttnn.typecast first.",
    )


def mixed_dtypes(name: str, first: DataType, second: DataType) -> RuntimeError:
    return refusal(
        f"Mixed dtype is not supported for binary operation BinaryOpType::{name.upper()}, dtype A: "
        f"DataType::{first.name}, dtype B: DataType::{second.name}. Use ttnn.typecast to make them equal."
    )


def binary_result(name: str, first: DataType, second: DataType, scalars: Sequence[Any]) -> DataType:
    """The dtype of the result, unless the caller names another. With a scalar, both dtypes are the tensor's."""
    if first.is_integer != second.is_integer and name in _MIXES_INTEGERS_WITH_FLOATS:
        return second if first.is_integer else first
    if first is not second and (first.is_integer or second.is_integer or name not in _MIXES_FLOATS):
        raise mixed_dtypes(name, first, second)
    require(
        first in _INTEGERS.get(name, ()) if first.is_integer else name not in _BITWISE,
        f"Input tensor A dtype DataType::{first.name} is not supported for binary operation "
        f"BinaryOpType::{name.upper()}. Use ttnn.typecast first.",
    )
    if not first.is_integer:
        return first
    if name == "divide" or (name == "multiply" and any(isinstance(scalar, float) for scalar in scalars)):
        return FLOAT32
    highest = np.iinfo(first.native).max
    unfit = [n for n in scalars if not (math.isfinite(n) and n % 1 == 0 and -highest - 1 <= n <= highest)]
    if unfit and name not in ("maximum", "minimum"):
        raise refusal(
            f"Binary operation BinaryOpType::{name.upper()} with a DataType::{first.name} tensor cannot represent "
            f"the scalar {unfit[0]}. Typecast the input to a floating-point dtype first."
        )
    return _UINT16 if first is _UINT8 else first
