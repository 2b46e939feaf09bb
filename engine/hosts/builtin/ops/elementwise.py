"""The unary and binary ops, made from the function tables of engine.hardware.sfpu."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

from engine.errors import require
from engine.hardware import sfpu
from engine.hardware.formats import FLOAT32, DataType
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import dtypes, pointwise
from engine.hosts.builtin.ops.configs import NARROW_DST
from engine.hosts.builtin.ops.functions import (
    activation_steps,
    chained,
    golden_of,
    scalar_for,
    step_for,
    torch_operands,
    without_approximations,
)
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.keywords import on_chosen_cores, only_at_default, refuse_unknown
from engine.hosts.builtin.ops.outputs import agreed_dtype, require_tilizable
from engine.hosts.builtin.ops.pointwise import Value, conversion
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import MemoryConfig
from engine.runtime.surprises import COMPARISONS, warn_if_narrowed

GeluVariant = Enum("GeluVariant", ["Accurate", "FastLut", "Tanh"])
SigmoidMode = Enum("SigmoidMode", ["Accurate", "AccurateWithFastExp", "FastApproximate"])
_FIXED_KEYWORDS: dict[str, dict[str, Any]] = {
    "sigmoid": {"vector_mode": 4, "mode": SigmoidMode.Accurate},
    "selu": {"scale": 1.0507, "alpha": 1.67326},
}


def unary(tensor: Tensor, step: Step, memory_config: MemoryConfig | None, given: Tensor | None) -> Tensor:
    dtype = (given or tensor).dtype
    dtypes.check_unary(step.function, tensor.dtype)
    expect(golden_of(step), tensor)
    spec = pointwise.result_spec([tensor], dtype, memory_config)
    return pointwise.run(step.function, [tensor], [step, *conversion(tensor.dtype, dtype)], spec, given)


def _unary(name: str) -> Callable[..., Tensor]:
    @on_chosen_cores
    @only_at_default(**_FIXED_KEYWORDS.get(name, {}))
    def op(
        input_tensor: Tensor,
        *args: Any,
        memory_config: MemoryConfig | None = None,
        output_tensor: Tensor | None = None,
        **kwargs: Any,
    ) -> Tensor:
        function = name
        if name == "gelu" and (variant := kwargs.pop("variant", None)):
            if not isinstance(variant, GeluVariant):
                raise TypeError(f"ttnn.gelu takes a ttnn.GeluVariant as `variant`, not {variant!r}")
            function = "gelu_tanh" if variant is GeluVariant.Tanh else name
            kwargs["fast_and_approximate_mode"] = variant is GeluVariant.FastLut
        step = step_for(function, args, without_approximations(kwargs))
        return unary(input_tensor, step, memory_config, output_tensor)

    return operation(op, name)


def _on_fpu(name: str, operands: Sequence[DataType], fast: bool | None) -> bool:
    """As in ttnn, sums go to the FPU unless told otherwise, and products only for block floats. Float32 never does."""
    if name not in ("add", "subtract", "multiply") or all(dtype is FLOAT32 or dtype.is_integer for dtype in operands):
        return False
    return any(dtype.is_block for dtype in operands) or (name != "multiply" if fast is None else fast)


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
) -> Tensor:
    tensors = [value for value in (a, b) if isinstance(value, Tensor)]
    if not tensors:
        raise TypeError(f"ttnn.{name} takes at least one ttnn.Tensor, not {type(a).__name__} and {type(b).__name__}")
    require_tilizable(*tensors)
    first, last = tensors[0].dtype, tensors[-1].dtype
    natural = dtypes.binary_result(name, first, last, [value for value in (a, b) if not isinstance(value, Tensor)])
    result = agreed_dtype(dtype, output_tensor, natural)
    require(
        output_tensor is None or any(tensor.spec.tiled for tensor in tensors),
        "Optional output tensor with Row Major input is not supported right now for Elementwise operations",
    )
    floats = not natural.is_integer
    working = FLOAT32 if floats else first
    values = [value if isinstance(value, Tensor) else scalar_for(value, natural) for value in (a, b)]
    if dtype is output_tensor is None:
        warn_if_narrowed(name, first, last, result)
    own = [activation_steps(input_tensor_a_activations), activation_steps(input_tensor_b_activations)]
    after = activation_steps(activations)
    on_fpu = _on_fpu(name, (first, last), fast_and_approximate_mode) and not result.is_integer

    def reference(torch: Any, *given: Any) -> Any:
        x, y = (
            chained(torch, operand, steps)
            for operand, steps in zip(torch_operands(torch, values, given, floats), own, strict=True)
        )
        return chained(torch, golden_of(Step(name))(torch, x, y), after)

    expect(reference, *tensors)
    before = [
        conversion(v.dtype, working) + steps if isinstance(v, Tensor) else steps
        for v, steps in zip(values, own, strict=True)
    ]
    steps = [Step(name), *after, *conversion(working, result)]
    spec = pointwise.result_spec(values, result, memory_config)
    return pointwise.run(name, values, steps, spec, output_tensor, before, working, fpu=NARROW_DST if on_fpu else None)


_BINARY_KEYWORDS = tuple(binary.__kwdefaults__ or ())


def _binary(name: str, in_place: bool = False) -> Callable[..., Tensor]:
    @on_chosen_cores
    @only_at_default(sub_device_id=None)
    def op(*operands: Value, **kwargs: Any) -> Tensor:
        named = ("input_tensor_a", "input_a", "input_tensor_b", "input_b", "value", "scalar")
        operands = (*operands, *(kwargs.pop(keyword) for keyword in named if keyword in kwargs))
        if len(operands) != 2:
            raise TypeError(f"ttnn.{name} takes two operands, not {len(operands)}")
        if name == "divide" and (rounding := kwargs.pop("rounding_mode", None)) is not None:
            require(
                rounding in ("trunc", "floor"),
                f"Incorrect rounding mode {rounding!r} (expected None, 'trunc', or 'floor')",
            )
            kwargs["activations"] = [rounding, kwargs.get("activations")]
            if kwargs.get("output_tensor") is None:
                kwargs["dtype"] = kwargs.get("dtype") or getattr(operands[0], "dtype", None)
        refuse_unknown(name, kwargs, _BINARY_KEYWORDS)
        if in_place:
            kwargs["output_tensor"] = operands[0]
        return binary(name, *operands, **kwargs)

    return operation(op, f"{name}_" if in_place else name)


OPS = {name: _unary(name) for name in sfpu.UNARY if name not in ("clamp", "power")}
OPS |= {name: _binary(name) for name in sfpu.BINARY if name != "pow"}
OPS |= {f"{name}_": _binary(name, in_place=True) for name in ("add", "subtract", "multiply", "divide", *COMPARISONS)}


@operation
@on_chosen_cores
def pow(
    input_tensor: Value,
    exponent: Value,
    *,
    memory_config: MemoryConfig | None = None,
    output_tensor: Tensor | None = None,
    **kwargs: Any,
) -> Tensor:
    refuse_unknown("pow", kwargs, _BINARY_KEYWORDS)
    if isinstance(input_tensor, Tensor) and not isinstance(exponent, Tensor) and not any(kwargs.values()):
        return unary(input_tensor, step_for("power", [exponent], {}), memory_config, output_tensor)
    return binary("pow", input_tensor, exponent, memory_config=memory_config, output_tensor=output_tensor, **kwargs)
