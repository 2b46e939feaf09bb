"""Elementwise ops that choose among values: clamp and where."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.errors import require
from engine.hardware.formats import FLOAT32, DataType
from engine.hardware.sfpu import LARGEST_BFLOAT16
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import pointwise
from engine.hosts.builtin.ops.dtypes import mixed_dtypes
from engine.hosts.builtin.ops.elementwise import OPS, unary
from engine.hosts.builtin.ops.functions import (
    scalar_for,
    step_for,
    torch_operands,
)
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.keywords import on_chosen_cores
from engine.hosts.builtin.ops.outputs import require_ternary_layout
from engine.hosts.builtin.ops.pointwise import Value, conversion
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import MemoryConfig

_LARGEST = {FLOAT32: float(np.finfo(np.float32).max)}


@operation
def clamp(
    input_tensor: Tensor,
    min: Value | None = None,
    max: Value | None = None,
    *,
    memory_config: MemoryConfig | None = None,
    output_tensor: Tensor | None = None,
) -> Tensor:
    require(
        min is not None or max is not None, "Only one of 'min' or 'max' can be None. Please provide at least one value"
    )
    if not isinstance(min, Tensor) and not isinstance(max, Tensor):
        # As in ttnn, a bound that is left out is the largest finite value.
        widest = 2.0**32 if input_tensor.dtype.is_integer else _LARGEST.get(input_tensor.dtype, LARGEST_BFLOAT16)
        bounds = [-widest if min is None else min, widest if max is None else max]
        return unary(input_tensor, step_for("clamp", bounds, {}), memory_config, output_tensor)
    limits = [(name, bound) for name, bound in (("maximum", min), ("minimum", max)) if bound is not None]

    def reference(torch: Any, x: Any, *given: Any) -> Any:
        for (name, _), bound in zip(
            limits, torch_operands(torch, [b for _, b in limits], given, x.is_floating_point()), strict=True
        ):
            x = getattr(torch, name)(x, bound)
        return x

    expect(reference, input_tensor, *(bound for _, bound in limits if isinstance(bound, Tensor)))
    for name, bound in limits:
        input_tensor = OPS[name](input_tensor, bound, memory_config=memory_config, output_tensor=output_tensor)
    return input_tensor


def select(
    predicate: Tensor,
    values: Sequence[Value],
    dtype: DataType,
    memory_config: MemoryConfig | None,
    given: Tensor | None,
) -> Tensor:
    """One ternary kernel, whose result has the dtype of the values."""
    tensors = [value for value in values if isinstance(value, Tensor)]
    if (
        len(tensors) == 1
        and tensors[0].dtype is not predicate.dtype
        and not (predicate.dtype.is_integer and not dtype.is_integer)
    ):
        raise mixed_dtypes("where_tts" if tensors[0] is values[0] else "where_tst", predicate.dtype, tensors[0].dtype)
    before = [[], *(conversion(value.dtype, dtype) if isinstance(value, Tensor) else [] for value in values)]
    if memory_config is None and len(tensors) == 1 and not tensors[0].is_sharded():
        memory_config = tensors[0].memory_config()
    spec = pointwise.result_spec([predicate, *values], dtype, memory_config)
    return pointwise.run("where", [predicate, *values], [Step("where")], spec, given, before, dtype)


@operation
@on_chosen_cores
def where(
    predicate: Tensor,
    true_value: Value,
    false_value: Value,
    *,
    memory_config: MemoryConfig | None = None,
    output_tensor: Tensor | None = None,
) -> Tensor:
    tensors = [value for value in (true_value, false_value) if isinstance(value, Tensor)]
    if len(tensors) == 2:
        require_ternary_layout(predicate, *tensors)
    dtype = next(tensor for tensor in (output_tensor, *tensors, predicate) if tensor is not None).dtype
    for value in (true_value, false_value):
        require(
            isinstance(value, Tensor) or not dtype.is_integer or float(value).is_integer(),
            f"ttnn.where with a DataType::{dtype.name} tensor cannot represent the scalar {value}. Typecast it first.",
        )
    values = [value if isinstance(value, Tensor) else scalar_for(value, dtype) for value in (true_value, false_value)]

    def reference(torch: Any, condition: Any, *given: Any) -> Any:
        return torch.where(condition != 0, *torch_operands(torch, values, given, not dtype.is_integer))

    expect(reference, predicate, *tensors, dtype=dtype)
    return select(predicate, values, dtype, memory_config, output_tensor)
