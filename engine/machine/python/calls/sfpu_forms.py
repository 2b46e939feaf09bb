"""The SFPU calls whose names or arguments in the headers are not those of their plain function.

They take the place of what `sfpu` has defined from the table of functions.
"""

import math
from functools import partial

import numpy as np

from engine.hardware import sfpu
from engine.hardware.formats import BFLOAT16, FLOAT32, INT32, DataType
from engine.machine.python.calls.sfpu import apply, init, mask_value_tile, number_of
from engine.machine.python.processor import Processor
from engine.machine.python.table import CALLS, ONLY_COMPUTE, Scalar, Slot, call, define

_SMALLEST_NORMAL_BITS = 1 << 23


def _in_place(processor: Processor, function: str, dst: Slot, *given: float | None) -> None:
    values = tuple(number_of(value, FLOAT32) for value in given if value is not None)
    apply(processor, function, function, [dst], dst, lambda dtype: values)


@call(ONLY_COMPUTE)
def gelu_tile(processor: Processor, dst: Slot, fast_and_approx: bool = True) -> None:
    """By default, six straight pieces that are within 0.03 of the function."""
    apply(processor, "gelu", "gelu", [dst], dst, lambda dtype: (1.0,) if fast_and_approx else (), fast_and_approx)


@call(ONLY_COMPUTE)
def celu_tile(processor: Processor, dst: Slot, alpha: Scalar = 1.0, alpha_recip: Scalar = None) -> None:
    """`alpha_recip` is 1 / alpha unless it is given."""
    _in_place(processor, "celu", dst, alpha, alpha_recip)


@call(ONLY_COMPUTE)
def selu_tile(
    processor: Processor, dst: Slot, scale: Scalar = sfpu.SELU_SCALE, alpha: Scalar = sfpu.SELU_ALPHA
) -> None:
    """scale · elu(x, alpha)."""
    _in_place(processor, "selu", dst, scale, alpha)


@call(ONLY_COMPUTE)
def softplus_tile(
    processor: Processor, dst: Slot, beta: Scalar = 1.0, beta_reciprocal: Scalar = None, threshold: Scalar = None
) -> None:
    """`beta_reciprocal` is 1 / beta and `threshold` is 20, unless they are given."""
    if beta_reciprocal is not None and threshold is None:
        raise ValueError("its third argument is 1 / beta, and the threshold must follow that")
    _in_place(processor, "softplus", dst, beta, 20.0 if threshold is None else threshold, beta_reciprocal)


@call(ONLY_COMPUTE)
def power_tile(processor: Processor, dst: Slot, exponent: Scalar) -> None:
    """An integer exponent is float32 bits, unless DST holds integers."""

    def parameters(dtype: DataType) -> tuple[float]:
        if isinstance(exponent, int) and 0 < exponent < _SMALLEST_NORMAL_BITS and not dtype.is_integer:
            what = f"power_tile takes its exponent as float32 bits, so {exponent} stands for next to nothing."
            advice = f"Pass {float(exponent)}, or call power_iterative_tile."
            processor.report("invalid-program", what, advice, is_error=False)
        return (number_of(exponent, dtype),)

    apply(processor, "power", "power", [dst], dst, parameters)


@call(ONLY_COMPUTE)
def power_iterative_tile(processor: Processor, dst: Slot, exponent: int) -> None:
    """The exponent is a plain integer."""
    apply(processor, "power", "power", [dst], dst, lambda dtype: (exponent,))


def _mask_with_next(processor: Processor, dst: Slot, mask: Slot, value: float) -> None:
    if np.any(mask != dst + 1):
        what = f"{processor.call_name} ignores its second argument, and takes the slot after the data as the mask."
        processor.report("dst-misuse", what, "Put the mask there, or call mask_value_tile.", is_error=False)
    mask_value_tile(processor, dst, dst + 1, value)


@call(ONLY_COMPUTE)
def mask_tile(processor: Processor, dst: Slot, mask: Slot, data_format: DataType = BFLOAT16) -> None:
    """Zero the elements at which slot dst + 1 is zero. For formats other than bfloat16 and int32 it does nothing."""
    if data_format in (BFLOAT16, INT32):
        _mask_with_next(processor, dst, mask, 0.0)


@call(ONLY_COMPUTE)
def mask_posinf_tile(processor: Processor, dst: Slot, mask: Slot) -> None:
    """As mask_tile, but the elements become inf."""
    _mask_with_next(processor, dst, mask, math.inf)


def _init_all(processor: Processor, *, stems: tuple[str, ...]) -> None:
    for stem in stems:
        init(processor, stem=stem)


_AGAINST_A_SCALAR = ("max", "min", "eq", "ne", "gt", "ge", "lt", "le")
# For each init of the headers, the functions that it prepares.
OTHER_INITS = {
    "rounding_op_tile_init": ("floor", "ceil", "trunc", "frac", "round"),
    "binary_bitwise_tile_init": ("bitwise_and_binary", "bitwise_or_binary", "bitwise_xor_binary"),
    "power_iterative_tile_init": ("power",),
    **{f"binary_{name}_tile_init": (f"{name}_binary",) for name in ("max", "min")},
    **{f"unary_{name}_tile_init": ("binop_with_scalar",) for name in _AGAINST_A_SCALAR},
}
OTHER_NAMES = {
    **{f"binary_{name}_tile": f"{name}_binary_tile" for name in ("max", "min")},
    **{f"unary_{name}_tile": f"{name}_unary_tile" for name in _AGAINST_A_SCALAR},
}
for _name, _stems in OTHER_INITS.items():
    define(_name, partial(_init_all, stems=_stems), ONLY_COMPUTE)
for _name, _same in OTHER_NAMES.items():
    define(_name, CALLS[_same].execute, ONLY_COMPUTE)
