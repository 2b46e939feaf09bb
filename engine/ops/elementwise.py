"""The elementwise ops, made from the function tables of engine.hardware.sfpu."""

import math
import numbers
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from engine.errors import not_modelled, refusal, require
from engine.hardware import codec, sfpu
from engine.hardware.formats import FLOAT32, DataType
from engine.ops import pointwise
from engine.ops.kernels.elementwise import Step
from engine.ops.pointwise import Value, conversion
from engine.placement.config import MemoryConfig
from engine.runtime.operation import IGNORED_KEYWORDS, expect, operation, warn
from engine.runtime.session import current
from engine.runtime.tensor import Tensor
from engine.torch_bridge import load_torch

UnaryOpType = Enum("UnaryOpType", {name.upper(): name for name in sfpu.UNARY} | {"RECIP": "reciprocal"})  # type: ignore[misc]
_COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le", "logical_and", "logical_or", "logical_xor")
_ONE_DTYPE = ("maximum", "minimum")
# Keywords that trade accuracy for speed on the chip. Here each function has one, accurate, form.
_APPROXIMATIONS = ("fast_and_approximate_mode", "approximate_mode")


@dataclass(frozen=True, init=False)
class UnaryWithParam:
    op_type: Any
    params: tuple[float, ...]

    def __init__(self, op_type: Any, *params: float) -> None:
        object.__setattr__(self, "op_type", op_type)
        object.__setattr__(self, "params", params)


def activation_steps(activations: Any) -> list[Step]:
    """ttnn's ways to name an activation: a string, a UnaryOpType, a UnaryWithParam, a pair, or a list of them."""
    if activations is None:
        return []
    if isinstance(activations, list | tuple) and not any(isinstance(part, numbers.Number) for part in activations):
        return [step for part in activations for step in activation_steps(part)]
    if isinstance(activations, UnaryWithParam):
        activations = (activations.op_type, *activations.params)
    kind, *given = activations if isinstance(activations, list | tuple) else [activations]
    name = str(getattr(kind, "value", kind)).removesuffix("_approx")
    if name not in sfpu.UNARY:
        raise not_modelled(f"the activation {kind!r}")
    return [_step(name, given[: len(sfpu.UNARY[name].parameters)], {})]


def _step(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Step:
    defaults = sfpu.UNARY[name].parameters
    if len(args) > len(defaults):
        raise TypeError(f"ttnn.{name} takes a tensor and {', '.join(defaults) or 'no other positional argument'}")
    values = defaults | dict(zip(defaults, args, strict=False)) | kwargs
    for key, value in values.items():
        if key not in defaults:
            raise not_modelled(f"ttnn.{name}({key}=...)")
        if not isinstance(value, numbers.Real):
            raise TypeError(f"ttnn.{name} needs a number for `{key}`, not {value!r}")
    return Step(name, tuple(map(float, values.values())))  # type: ignore[arg-type]


def golden_of(step: Step) -> Callable[..., Any]:
    """A function of torch and the operands."""
    golden = sfpu.FUNCTIONS[step.function].golden

    def reference(torch: Any, *operands: Any) -> Any:
        exact = not operands[0].is_floating_point() and all(float(p).is_integer() for p in step.parameters)
        if not operands[0].is_floating_point() and not (exact and sfpu.FUNCTIONS[step.function].integers):
            operands, exact = tuple(operand.double() for operand in operands), False
        arguments = (*operands, *(map(int, step.parameters) if exact else step.parameters))
        result = golden(torch, *arguments) if callable(golden) else operator.attrgetter(golden)(torch)(*arguments)
        return result.to(operands[-1].dtype) if result.dtype is torch.bool else result

    return reference


def chained(torch: Any, value: Any, steps: Sequence[Step]) -> Any:
    for step in steps:
        value = golden_of(step)(torch, value)
    return value


def _without_approximations(kwargs: dict[str, Any]) -> dict[str, Any]:
    for key in _APPROXIMATIONS:
        if kwargs.get(key):
            current().note(
                f"{key} is set, but tilescope has only the accurate form of each function; the chip's fast form is "
                "less exact."
            )
    return {
        key: value
        for key, value in kwargs.items()
        if key not in _APPROXIMATIONS + IGNORED_KEYWORDS and value is not None
    }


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
            input_tensor, [_step(name, args, _without_approximations(kwargs))], memory_config, output_tensor
        )

    return operation(op, name)


def _scalar(value: Any, dtype: DataType) -> float:
    """A scalar takes the format of the tensor that it meets."""
    if not isinstance(value, numbers.Real) and getattr(value, "ndim", None) != 0:
        raise TypeError(f"expected a ttnn.Tensor or a number, not {type(value).__module__}.{type(value).__name__}")
    held = DataType.BFLOAT16 if dtype.is_block else dtype
    return (
        codec.host_values(np.array([value if isinstance(value, int) else float(value)]), held).astype(np.float64).item()
    )


def _as_torch(torch: Any, values: Sequence[Value], tensors: Sequence[Any], floats: bool) -> list[Any]:
    """The operands of a reference, with the scalars in their places."""
    remaining = iter(tensors)
    operands = [
        next(remaining) if isinstance(value, Tensor) else torch.tensor(value, dtype=torch.float64) for value in values
    ]
    return [operand.to(torch.float32 if floats else torch.int64) for operand in operands]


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
        value if isinstance(value, Tensor) else _scalar(value, FLOAT32 if floats and first.is_integer else first)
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
            for operand, steps in zip(_as_torch(torch, values, given, floats), own, strict=True)
        ]
        return chained(torch, golden_of(Step(name))(torch, *operands), after)

    def slack(torch: Any, *given: Any) -> Any:
        # An activation may magnify the FPU's rounding of the sum or product.
        sizes = [operand.abs() for operand in _as_torch(torch, values, given, floats)]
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


def get_golden_function(op: Callable[..., Tensor]) -> Callable[..., Any]:
    """The torch form of an elementwise op, which ttnn's own tests ask for."""
    name = op.__name__.rstrip("_")
    if name not in sfpu.UNARY | sfpu.BINARY:
        raise not_modelled(f"get_golden_function(ttnn.{name})")

    def golden(x: Any, *args: Any, device: Any = None, **kwargs: Any) -> Any:
        torch = load_torch()
        if name in sfpu.UNARY:
            return golden_of(_step(name, args, _without_approximations(kwargs)))(torch, x)
        return golden_of(Step(name))(torch, x, torch.as_tensor(*args, **kwargs)).to(x.dtype)

    return golden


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
        return unary_steps(input_tensor, [_step("power", [exponent], {})], memory_config, output_tensor, dtype)
    return binary("pow", input_tensor, exponent, dtype=dtype, memory_config=memory_config, output_tensor=output_tensor)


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
        widest = 2.0**32 if input_tensor.dtype.is_integer else math.inf
        bounds = [-widest if min is None else min, widest if max is None else max]
        return unary_steps(input_tensor, [_step("clamp", bounds, {})], memory_config, output_tensor)
    limits = [(name, bound) for name, bound in (("maximum", min), ("minimum", max)) if bound is not None]

    def reference(torch: Any, x: Any, *given: Any) -> Any:
        for (name, _), bound in zip(
            limits, _as_torch(torch, [b for _, b in limits], given, x.is_floating_point()), strict=True
        ):
            x = getattr(torch, name)(x, bound)
        return x

    expect(reference, input_tensor, *(bound for _, bound in limits if isinstance(bound, Tensor)), pointwise=True)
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
    spec = pointwise.result_spec([predicate, *values], dtype, memory_config)
    return pointwise.run("where", [predicate, *values], [Step("where")], spec, given, before, dtype)


@operation
def where(
    predicate: Tensor,
    true_value: Value,
    false_value: Value,
    *,
    memory_config: MemoryConfig | None = None,
    output_tensor: Tensor | None = None,
) -> Tensor:
    tensors = [value for value in (true_value, false_value) if isinstance(value, Tensor)]
    dtype = next(tensor for tensor in (output_tensor, *tensors, predicate) if tensor is not None).dtype
    values = [value if isinstance(value, Tensor) else _scalar(value, dtype) for value in (true_value, false_value)]

    def reference(torch: Any, condition: Any, *given: Any) -> Any:
        return torch.where(condition != 0, *_as_torch(torch, values, given, not dtype.is_integer))

    expect(reference, predicate, *tensors, dtype=dtype, pointwise=True)
    return select(predicate, values, dtype, memory_config, output_tensor)


@operation
def dropout(
    input_tensor: Tensor,
    probability: float,
    scale: float,
    seed: int,
    *,
    use_per_device_seed: bool = True,
    memory_config: MemoryConfig | None = None,
    output_tensor: Tensor | None = None,
) -> Tensor:
    """The same seed gives the same pattern, but not the chip's own."""
    require(0 <= probability <= 1, f"Dropout probability must be between 0 and 1, not {probability}")
    require(not input_tensor.dtype.is_integer, f"Unsupported data type {input_tensor.dtype.name} for dropout")
    spec = pointwise.result_spec([input_tensor], input_tensor.dtype, memory_config)
    return pointwise.run(
        "dropout",
        [input_tensor],
        [Step("dropout", (float(probability), float(scale)))],
        spec,
        output_tensor,
        seed=int(seed),
    )
