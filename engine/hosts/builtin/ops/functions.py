"""From ttnn's ways of naming an elementwise function and its operands to SFPU steps, and to their torch forms."""

import numbers
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from engine.errors import not_modelled
from engine.hardware import codec, sfpu
from engine.hardware.formats import DataType
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.pointwise import Value
from engine.hosts.builtin.tensor import Tensor
from engine.runtime.session import current

_OTHER_NAMES = {
    "RECIP": "reciprocal",
    "LOGSIGMOID": "log_sigmoid",
    "LOGICAL_NOT_UNARY": "logical_not",
    "CLAMP_TSS": "clamp",
}
# ttnn has these too. A package may name them as it loads, but an op refuses them.
_NOT_MODELLED = """
ABS_INT32 RELU_MAX RELU_MIN POWER_ITERATIVE SIGNBIT ERFINV I0 I1 RSUB RDIV ADD_UNARY_SFPU SUB_UNARY_SFPU
MUL_UNARY_SFPU DIV_UNARY_SFPU UNARY_NE UNARY_EQ UNARY_GT UNARY_LT UNARY_GE UNARY_LE TILED_PROD TYPECAST BITCAST
BITWISE_XOR BITWISE_NOT BITWISE_AND BITWISE_OR RIGHT_SHIFT LEFT_SHIFT REMAINDER FMOD DROPOUT FILL PRELU_SFPU
ZERO_POINT HARDMISH MAXIMUM ALT_COMPLEX_ROTATE90 MINIMUM WHERE_TSS MAC_TSS RPOW LOGIT XIELU LGAMMA DIGAMMA POLYGAMMA
SOFTCAP
"""
_MEMBERS = {name.upper(): name for name in (*sfpu.UNARY, *_NOT_MODELLED.lower().split())} | _OTHER_NAMES
UnaryOpType = Enum("UnaryOpType", _MEMBERS)  # type: ignore[misc]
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
    return [step_for(name, given[: len(sfpu.UNARY[name].parameters)], {})]


def step_for(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Step:
    defaults = sfpu.UNARY[name].parameters
    if len(args) > len(defaults):
        raise TypeError(f"ttnn.{name} takes a tensor and {', '.join(defaults) or 'no other positional argument'}")
    values = defaults | dict(zip(defaults, args, strict=False)) | kwargs
    for key, value in values.items():
        if key not in defaults:
            raise TypeError(f"ttnn.{name} has no argument `{key}`")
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


def without_approximations(kwargs: dict[str, Any]) -> dict[str, Any]:
    for key in _APPROXIMATIONS:
        if kwargs.get(key):
            current().note(
                f"{key} is set, but tilescope has only the accurate form of each function; the chip's fast form is "
                "less exact."
            )
    return {key: value for key, value in kwargs.items() if key not in _APPROXIMATIONS}


def scalar_for(value: Any, dtype: DataType) -> float:
    """A scalar takes the format of the tensor that it meets."""
    if not isinstance(value, numbers.Real) and getattr(value, "ndim", None) != 0:
        raise TypeError(f"expected a ttnn.Tensor or a number, not {type(value).__module__}.{type(value).__name__}")
    held = DataType.BFLOAT16 if dtype.is_block else dtype
    return (
        codec.host_values(np.array([value if isinstance(value, int) else float(value)]), held).astype(np.float64).item()
    )


def torch_operands(torch: Any, values: Sequence[Value], tensors: Sequence[Any], floats: bool) -> list[Any]:
    """The operands of a reference, with the scalars in their places."""
    remaining = iter(tensors)
    operands = [
        next(remaining) if isinstance(value, Tensor) else torch.tensor(value, dtype=torch.float64) for value in values
    ]
    return [operand.to(torch.float32 if floats else torch.int64) for operand in operands]
