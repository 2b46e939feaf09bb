"""Calls that work on tiles already in DST."""

import inspect
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from engine.effects.contractions import DstReduce, PoolType, ReduceDim
from engine.effects.elementwise import Sfpu
from engine.effects.moves import STORE
from engine.effects.operands import Operand, dst_format, into_dst
from engine.events.states import SFPU
from engine.hardware import sfpu
from engine.hardware.addresses import NODE_SHIFT
from engine.hardware.formats import BFLOAT16, FLOAT32, INT32, DataType
from engine.hardware.tiles import TILE_ELEMENTS
from engine.machine.python.calls.configuration import stale
from engine.machine.python.calls.dst import Slots
from engine.machine.python.processor import Processor
from engine.machine.python.table import ONLY_COMPUTE, Scalar, Slot, call, define

_SEED = "dropout seed"
_COUNTS = ("decimals",)  # These parameters are plain integers, and other integers are float32 bits.
_LARGEST_INT32 = (1 << 31) - 1
_WITH_SCALAR = "binop_with_scalar"


def init(processor: Processor, fast_and_approx: bool = False, *, stem: str) -> None:
    processor.cores[SFPU] = processor.notes[SFPU, stem] = stem


def number_of(value: float, dtype: DataType, name: str = "") -> float:
    if isinstance(value, float) or dtype.is_integer or name in _COUNTS:
        return value
    return struct.unpack("<f", struct.pack("<I", value & 0xFFFFFFFF))[0]


def apply(
    processor: Processor,
    stem: str,
    function: str,
    inputs: list[Slot],
    output: Slot,
    parameters: Callable[[DataType], tuple[float, ...]] = lambda dtype: (),
    truncates: bool = False,
    immediate: np.ndarray | None = None,
) -> None:
    _require_init(processor, stem)
    regions, formats = zip(*(Slots(processor, slot).read() for slot in inputs), strict=True)
    result = formats[1 if function == "where" else 0]
    rounding = None if processor.config.fp32_dst else "truncate" if truncates else "even"
    rule = Sfpu(tuple(map(Operand, formats)), function, result, rounding, parameters(result))
    Slots(processor, output).write(rule, *regions, immediate=immediate)


def _require_init(processor: Processor, stem: str) -> None:
    """Kernels often run several inits up front, so any earlier one counts."""
    if (SFPU, stem) not in processor.notes:
        known = (
            f"was set up only for {processor.cores[SFPU]} by {{setter}}" if processor.cores[SFPU] else "has had no init"
        )
        what = f"{processor.call_name} runs while the SFPU {known}: the result is undefined."
        stale(processor, SFPU, what, f"Call {stem}_tile_init() first.")


def _define(stem: str, execute: Callable[..., None]) -> None:
    define(f"{stem}_tile_init", partial(init, stem=stem), ONLY_COMPUTE)
    define(f"{stem}_tile", execute, ONLY_COMPUTE)


def _unary(name: str, stem: str, function: sfpu.Function) -> Callable[..., None]:
    def execute(processor: Processor, dst: Slot, *given: Any) -> None:
        def parameters(dtype: DataType) -> tuple[float, ...]:
            return tuple(number_of(value, dtype, key) for key, value in zip(function.parameters, given, strict=True))

        apply(processor, stem, name, [dst], dst, parameters)

    kind, nothing = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    extra = [
        inspect.Parameter(key, kind, default=nothing if default is None else default, annotation=Scalar)
        for key, default in function.parameters.items()
    ]
    signature = inspect.signature(execute)
    execute.__signature__ = signature.replace(parameters=[*list(signature.parameters.values())[:2], *extra])  # type: ignore[attr-defined]
    return execute


def _binary(processor: Processor, a: Slot, b: Slot, dst: Slot, *, name: str, stem: str) -> None:
    apply(processor, stem, name, [a, b], dst, truncates=sfpu.BINARY[name].truncates)


def _with_scalar(processor: Processor, dst: Slot, scalar: Scalar, *, name: str) -> None:
    apply(processor, _WITH_SCALAR, name, [dst], dst, lambda dtype: (number_of(scalar, dtype),), truncates=True)


def unary_stem(name: str) -> str:
    return sfpu.UNARY[name].kernel_name or name


def binary_stem(name: str) -> str:
    return f"{sfpu.BINARY[name].kernel_name or name}_binary"


for _name, _function in sfpu.UNARY.items():
    _define(unary_stem(_name), _unary(_name, unary_stem(_name), _function))
for _name, _function in sfpu.BINARY.items():
    _define(binary_stem(_name), partial(_binary, name=_name, stem=binary_stem(_name)))
    define(f"{_function.kernel_name or _name}_unary_tile", partial(_with_scalar, name=_name), ONLY_COMPUTE)
for _stem in (_WITH_SCALAR, "where", "mask", "fill", "typecast", "sfpu_reduce"):
    define(f"{_stem}_tile_init", partial(init, stem=_stem), ONLY_COMPUTE)


@call(ONLY_COMPUTE)
def where_tile(processor: Processor, predicate: Slot, if_true: Slot, if_false: Slot, dst: Slot) -> None:
    """DST = one operand where the predicate is not zero, and the other elsewhere."""
    apply(processor, "where", "where", [predicate, if_true, if_false], dst)


@call(ONLY_COMPUTE)
def mask_value_tile(processor: Processor, dst: Slot, mask: Slot, value: float) -> None:
    """Set the elements at which the mask is zero to a value."""
    apply(processor, "mask", "mask", [dst, mask], dst, lambda dtype: (value,))


@call(ONLY_COMPUTE)
def sfpu_reduce_tile(processor: Processor, dst: Slot, pool: PoolType, dim: ReduceDim) -> None:
    """Fold each DST tile into its first column, first row or first element, at full precision."""
    _require_init(processor, "sfpu_reduce")
    for slot in np.ravel(dst).tolist():
        slots = Slots(processor, slot)
        region, held = slots.read()
        slots.write(DstReduce((Operand(held),), None if processor.config.fp32_dst else "even", pool, dim, 1), region)


def _fill(processor: Processor, dst: Slot, value: float, dtype: DataType) -> None:
    _require_init(processor, "fill")
    tile = into_dst(np.full((1, 1, TILE_ELEMENTS), value), dtype, None if processor.config.fp32_dst else "truncate")
    Slots(processor, dst).write(STORE, immediate=tile, dtype=dtype)


@call(ONLY_COMPUTE)
def fill_tile(processor: Processor, dst: Slot, value: float) -> None:
    """DST = a constant."""
    _fill(processor, dst, value, FLOAT32)


@call(ONLY_COMPUTE)
def fill_tile_int(processor: Processor, dst: Slot, value: int, dtype: DataType = INT32) -> None:
    """DST = an integer constant."""
    _fill(processor, dst, value, dst_format(dtype))


@call(ONLY_COMPUTE)
def typecast_tile(processor: Processor, dst: Slot, out_dtype: DataType) -> None:
    """Convert to the values of another format: floats round to even, or are cut and clamped to integers."""
    _require_init(processor, "typecast")
    slots = Slots(processor, dst)
    region, held = slots.read()
    limits = np.iinfo(out_dtype.native) if out_dtype.is_integer and not held.is_integer else None
    rounding = "even" if (out_dtype is BFLOAT16 and not held.is_integer) or not processor.config.fp32_dst else None
    if rounding and not out_dtype.is_integer:
        processor.execution.packed_formats.add(BFLOAT16)
    bounds = (limits.min, limits.max) if limits else ()
    slots.write(Sfpu((Operand(held),), "typecast", dst_format(out_dtype), rounding, bounds), region)


@call(ONLY_COMPUTE)
def dropout_kernel_init(processor: Processor, seed: int = 0) -> None:
    """Seed the generator of dropout_tile."""
    init(processor, stem="dropout")
    processor.notes[_SEED] = seed


@call(ONLY_COMPUTE)
def dropout_tile(processor: Processor, dst: Slot, probability: Scalar, scale: Scalar) -> None:
    """Zero each element with that probability, which as an integer is out of 2³¹ - 1, and scale the others."""
    share = probability if isinstance(probability, float) else probability / _LARGEST_INT32
    numbers = share, number_of(scale, FLOAT32)
    apply(processor, "dropout", "dropout", [dst], dst, lambda _: numbers, immediate=_seeds(processor, dst))


@call(ONLY_COMPUTE)
def rand_tile_init(processor: Processor, seed: int = 0, stream_id: int = 0) -> None:
    """Seed the generator of rand_tile."""
    init(processor, stem="rand")
    processor.notes[_SEED] = seed + stream_id * 0x9E3779B9


@call(ONLY_COMPUTE)
def rand_tile(processor: Processor, dst: Slot, low: Scalar, scale: Scalar) -> None:
    """DST = uniform numbers from `low` up to `low + scale`."""
    bounds = number_of(low, FLOAT32), number_of(scale, FLOAT32)
    apply(processor, "rand", "rand", [dst], dst, lambda _: bounds, immediate=_seeds(processor, dst))


def _seeds(processor: Processor, dst: Slot) -> np.ndarray:
    """One for each tile of each core, which no other call of the kernel gets."""
    draws = [processor.notes.get(_SEED, 0) & 0xFFFFFFFF, processor.position]
    nodes = (processor.cores.bases >> NODE_SHIFT).ravel().tolist()
    seeds = np.array([np.random.SeedSequence([*draws, node]).generate_state(np.size(dst)) for node in nodes])
    return seeds[..., None].view(np.uint8)
