"""The unary and binary ops, made from the function tables of engine.hardware.sfpu."""

from collections.abc import Callable, Sequence
from typing import Any

from engine.errors import not_modelled, refusal, require
from engine.hardware import sfpu
from engine.hardware.formats import FLOAT32, DataType
from engine.ops import pointwise
from engine.ops.functions import (
    activation_steps,
    chained,
    golden_of,
    scalar_for,
    step_for,
    torch_operands,
    without_approximations,
)
from engine.ops.kernels.elementwise import Step
from engine.ops.pointwise import Value, conversion
from engine.placement.config import MemoryConfig
from engine.runtime.operation import IGNORED_KEYWORDS, expect, operation, warn
from engine.runtime.tensor import Tensor

_COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le", "logical_and", "logical_or", "logical_xor")
_ONE_DTYPE = ("maximum", "minimum")


def unary_steps(
    tensor: Tensor,
    steps: Sequence[Step],
    memory_config: MemoryConfig | None,
    given: Tensor | None,
    dtype: DataType | None = None,
) -> Tensor:
    dtype = given.dtype if given is not None else dtype or tensor.dtype
    for step in steps:
        require(
            not tensor.dtype.is_integer or sfpu.UNARY[step.function].integers,
            f"Unsupported data type {tensor.dtype.name} for {step.function}. Use ttnn.typecast first.",
        )
    expect(lambda torch, x: chained(torch, x, steps), tensor, pointwise=True)
    spec = pointwise.result_spec([tensor], dtype, memory_config)
    return pointwise.run(steps[0].function, [tensor], [*steps, *conversion(tensor.dtype, dtype)], spec, given)


def _unary(name: str) -> Callable[..., Tensor]:
    def op(
        input_tensor: Tensor,
        *args: Any,
        memory_config: MemoryConfig | None = None,
        output_tensor: Tensor | None = None,
        **kwargs: Any,
    ) -> Tensor:
        if name == "leaky_relu" and "slope" in kwargs:
            kwargs["negative_slope"] = kwargs.pop("slope")
        return unary_steps(
            input_tensor, [step_for(name, args, without_approximations(kwargs))], memory_config, output_tensor
        )

    return operation(op, name)


def binary(
    name: str,
    a: Value,
    b: Value,
    *,
    dtype: DataType | None = None,
    memory_config: MemoryConfig | None = None,
    output_tensor: Tensor | None = None,
    activations: Any = None,
    input_tensor_a_activations: Any = None,
    input_tensor_b_activations: Any = None,
    fast_and_approximate_mode: bool | None = None,
    use_legacy: bool = False,
) -> Tensor:
    tensors = [value for value in (a, b) if isinstance(value, Tensor)]
    if not tensors:
        raise TypeError(f"ttnn.{name} takes at least one ttnn.Tensor, not {type(a).__name__} and {type(b).__name__}")
    first, last = tensors[0].dtype, tensors[-1].dtype
    if first is not last and name in _ONE_DTYPE:
        raise mixed_dtypes(name, first, last)
    function = sfpu.BINARY[name]
    floats = not (first.is_integer and last.is_integer and function.integers)
    require(
        not (floats and name.startswith("bitwise")), f"Unsupported data type {first.name} for {name}: it takes integers"
    )
    working = FLOAT32 if floats else first
    values = [
        value if isinstance(value, Tensor) else scalar_for(value, FLOAT32 if floats and first.is_integer else first)
        for value in (a, b)
    ]
    natural = FLOAT32 if first.is_integer and not function.integers else first
    result = output_tensor.dtype if output_tensor is not None else dtype or natural
    if dtype is output_tensor is None and name not in _COMPARISONS and _narrower(result, last):
        warn(
            "precision-loss",
            f"{name} of {first.label} and {last.label} gives {result.label}, the first operand's dtype, so the "
            f"{last.label} values are narrowed. With the operands swapped, it would give {last.label}.",
            f"Pass dtype=ttnn.{last.label}, or typecast the first operand.",
        )
    if not floats and any(not isinstance(v, Tensor) and v % 1 for v in (a, b)):
        warn(
            "precision-loss",
            f"{name} of an {first.label} tensor cuts its scalar to a whole number.",
            "Typecast the tensor first.",
        )
    own = [activation_steps(input_tensor_a_activations), activation_steps(input_tensor_b_activations)]
    after = activation_steps(activations)

    def reference(torch: Any, *given: Any) -> Any:
        operands = [
            chained(torch, operand, steps)
            for operand, steps in zip(torch_operands(torch, values, given, floats), own, strict=True)
        ]
        return chained(torch, golden_of(Step(name))(torch, *operands), after)

    def slack(torch: Any, *given: Any) -> Any:
        # An activation may magnify the FPU's rounding of the sum or product.
        sizes = [operand.abs() for operand in torch_operands(torch, values, given, floats)]
        return (sizes[0] + sizes[1] + sizes[0] * sizes[1]) * (1 + reference(torch, *given).abs()) / 256

    expect(reference, *tensors, pointwise=True, slack=slack if after and floats else None)
    before = [
        conversion(v.dtype, working) + steps if isinstance(v, Tensor) else []
        for v, steps in zip(values, own, strict=True)
    ]
    steps = [Step(name), *after, *conversion(working, result)]
    spec = pointwise.result_spec(values, result, memory_config)
    # As in ttnn, sums go to the FPU unless told otherwise, and products to the SFPU.
    fast = name != "multiply" if fast_and_approximate_mode is None else fast_and_approximate_mode
    return pointwise.run(name, values, steps, spec, output_tensor, before, working, fast=fast)


def _narrower(result: DataType, operand: DataType) -> bool:
    return not operand.is_integer and (result.is_integer or result.precision < operand.precision)


def mixed_dtypes(name: str, first: DataType, second: DataType) -> RuntimeError:
    return refusal(
        f"Mixed dtype is not supported for binary operation BinaryOpType::{name.upper()}, dtype A: "
        f"DataType::{first.name}, dtype B: DataType::{second.name}. Use ttnn.typecast to make them equal."
    )


def _binary(name: str, in_place: bool = False) -> Callable[..., Tensor]:
    def op(input_tensor_a: Value, input_tensor_b: Value, **kwargs: Any) -> Tensor:
        kwargs = {key: value for key, value in kwargs.items() if value is not None and key not in IGNORED_KEYWORDS}
        rounding = (kwargs.pop("rounding_mode", None) or kwargs.pop("round_mode", None)) if name == "divide" else None
        if rounding is not None:
            require(
                rounding in ("trunc", "floor"),
                f"Incorrect rounding mode {rounding!r} (expected None, 'trunc', or 'floor')",
            )
            kwargs["activations"] = [rounding, *kwargs.get("activations", [])]
            kwargs.setdefault("dtype", getattr(input_tensor_a, "dtype", None))
        if unknown := kwargs.keys() - binary.__kwdefaults__.keys():  # type: ignore[union-attr]
            raise not_modelled(f"ttnn.{name}({min(unknown)}=...)")
        if in_place:
            kwargs["output_tensor"] = input_tensor_a
        return binary(name, input_tensor_a, input_tensor_b, **kwargs)

    return operation(op, name + "_" * in_place)


OPS = {name: _unary(name) for name in sfpu.UNARY if name not in ("clamp", "power")}
OPS |= {name: _binary(name) for name in sfpu.BINARY if name != "pow"}
OPS |= {f"{name}_": _binary(name, in_place=True) for name in ("add", "subtract", "multiply", "divide", *_COMPARISONS)}


@operation
def pow(
    input_tensor: Value,
    exponent: Value,
    *,
    dtype: DataType | None = None,
    memory_config: MemoryConfig | None = None,
    output_tensor: Tensor | None = None,
) -> Tensor:
    if isinstance(input_tensor, Tensor) and not isinstance(exponent, Tensor):
        return unary_steps(input_tensor, [step_for("power", [exponent], {})], memory_config, output_tensor, dtype)
    return binary("pow", input_tensor, exponent, dtype=dtype, memory_config=memory_config, output_tensor=output_tensor)
