"""Calls that unpack tiles from CBs into DST: copies, elementwise arithmetic, reductions and matrix products."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from engine.effects.contractions import Matmul, PoolType, Reduce, ReduceDim
from engine.effects.effect import Region
from engine.effects.elementwise import Fpu
from engine.effects.operands import BroadcastType, Operand, SrcOrder, dst_format
from engine.events.states import OPERATION, REDUCE_MASK, SRC_A, SRC_B
from engine.hardware.formats import FLOAT32
from engine.hardware.fpu import MathFidelity
from engine.machine.python.calls.configuration import (
    compute_kernel_hw_startup,
    current_operation,
    operation,
    set_formats,
    unpacked,
)
from engine.machine.python.calls.dst import Slots
from engine.machine.python.processor import Processor
from engine.machine.python.table import CB, ONLY_COMPUTE, OptionalCB, Slot, Word, call, define

_FUNCTIONS = {"add": "add", "sub": "subtract", "mul": "multiply"}


def _rounding(processor: Processor) -> str | None:
    return None if processor.config.fp32_dst else "away"


def _unit(processor: Processor) -> tuple[MathFidelity, bool]:
    """The fidelity, and whether the matrix unit is Wormhole's."""
    processor.execution.used_matrix_unit = True
    return processor.config.fidelity, processor.execution.chip.name == "wormhole"


def _inputs(
    inputs: Sequence[tuple[Operand, Region]], adding_to: Slots | None
) -> tuple[tuple[Operand, ...], tuple[Region, ...]]:
    earlier = [(Operand(FLOAT32), adding_to.read()[0])] if adding_to and adding_to.written else []
    operands, regions = zip(*inputs, *earlier, strict=True)
    return operands, regions


def _copy(processor: Processor, key: str, cb: int, tile: Word, slot: Slot, view: str | None) -> None:
    operand, region = unpacked(processor, key, cb, tile, view, to_dst=True)
    Slots(processor, slot).write(Fpu((operand,), "copy", dst_format(operand.dtype)), region)


@call(ONLY_COMPUTE, "copy_tile_init", "copy_tile_to_dst_init_short")
def copy_init(processor: Processor, a: OptionalCB = None) -> None:
    """Prepare for copy_tile. It changes no format."""
    processor.cores[OPERATION] = ("copy",)


@call(ONLY_COMPUTE)
def copy_tile_to_dst_init_short_with_dt(processor: Processor, old: CB, new: CB) -> None:
    """Deprecated: copy_init and a change of the SrcA format."""
    copy_init(processor)
    if processor.cores.cbs[old].dtype is not processor.cores.cbs[new].dtype:
        set_formats(processor, a=new)


@call(ONLY_COMPUTE)
def copy_tile(processor: Processor, a: CB, tile: Word, dst: Slot) -> None:
    """DST = A."""
    operation(processor, ("copy",), "copy_init")
    _copy(processor, SRC_A, a, tile, dst, None)


@call(ONLY_COMPUTE, "transpose_wh_init_short")
def transpose_init(processor: Processor, a: CB) -> None:
    """Prepare for transpose_tile."""
    processor.cores[OPERATION] = ("transpose",)


@call(ONLY_COMPUTE)
def transpose_wh_init(processor: Processor, a: CB, out: CB = 16) -> None:
    """Deprecated: startup and transpose_init."""
    compute_kernel_hw_startup(processor, a, out)
    transpose_init(processor, a)


@call(ONLY_COMPUTE, "transpose_wh_tile")
def transpose_tile(processor: Processor, a: CB, tile: Word, dst: Slot) -> None:
    """DST = A transposed."""
    operation(processor, ("transpose",), "transpose_init")
    _copy(processor, SRC_A, a, tile, dst, "transpose")


@call(ONLY_COMPUTE)
def unary_bcast_init(
    processor: Processor, a: CB, out: OptionalCB = None, bcast: BroadcastType = BroadcastType.NONE
) -> None:
    """Prepare for unary_bcast."""
    processor.cores[OPERATION] = ("broadcast", bcast.value)


@call(ONLY_COMPUTE)
def unary_bcast(processor: Processor, a: CB, tile: Word, dst: Slot, bcast: BroadcastType = BroadcastType.NONE) -> None:
    """DST = the first row, column or element of A, repeated. It is read as SrcB unless it keeps 32 bits."""
    operation(processor, ("broadcast", bcast.value), "unary_bcast_init")
    dtype, config = processor.cores.cbs[a].dtype, processor.config
    is_whole = dtype.bits == 32 and (dtype.is_integer or (config.fp32_dst and a in config.exact_cbs))
    _copy(processor, SRC_A if is_whole or bcast is BroadcastType.NONE else SRC_B, a, tile, dst, bcast.value)


def _binary_init(
    processor: Processor, a: CB, b: CB, acc_to_dest: bool = False, *, function: str, view: str | None
) -> None:
    processor.cores[OPERATION] = (function, view, acc_to_dest)


def _binary(processor: Processor, a: CB, b: CB, i: Word, j: Word, dst: Slot, *, short: str, view: str | None) -> None:
    function, accumulates = _FUNCTIONS[short], False
    init = f"{short}_bcast_{view}_init" if view else f"{short}_init"
    current = current_operation(processor)
    is_binary = current[0] in _FUNCTIONS.values()
    operation(processor, (function, view), init, f"it will {current[0]} instead" if is_binary else "")
    if is_binary:
        function, view, accumulates = current
    inputs = unpacked(processor, SRC_A, a, i), unpacked(processor, SRC_B, b, j, view)
    slots = Slots(processor, dst)
    operands, regions = _inputs(inputs, slots if accumulates or function == "multiply" else None)
    slots.write(Fpu(operands, function, FLOAT32, _rounding(processor), *_unit(processor)), *regions)


def _binary_bcast(
    processor: Processor,
    a: CB,
    b: CB,
    i: Word,
    j: Word,
    dst: Slot,
    bcast: BroadcastType = BroadcastType.NONE,
    *,
    short: str,
) -> None:
    _binary(processor, a, b, i, j, dst, short=short, view=bcast.value)


for _short, _function in _FUNCTIONS.items():
    for _view in (None, "rows", "cols", "scalar"):
        _stem = f"{_short}_bcast_{_view}" if _view else _short
        _older = f"{_stem}_init_short" if _view else f"{_short}_tiles_init"
        for _name in (f"{_stem}_init", _older):
            define(_name, partial(_binary_init, function=_function, view=_view), ONLY_COMPUTE)
        _name = f"{_short}_tiles_bcast_{_view}" if _view else f"{_short}_tiles"
        define(_name, partial(_binary, short=_short, view=_view), ONLY_COMPUTE)
    define(f"{_short}_tiles_bcast", partial(_binary_bcast, short=_short), ONLY_COMPUTE)


@call(ONLY_COMPUTE)
def reduce_init(
    processor: Processor,
    a: CB,
    scaler: CB,
    out: CB,
    pool: PoolType = PoolType.SUM,
    dim: ReduceDim = ReduceDim.REDUCE_ROW,
) -> None:
    """Prepare for reduce_tile, and make the packer zero all but the results."""
    if pool is PoolType.MIN:
        processor.halt(
            "invalid-program", "reduce_tile has no PoolType.MIN.", "Negate and take MAX, or use sfpu_reduce_tile."
        )
    processor.cores[OPERATION] = ("reduce", pool, dim)
    processor.cores[REDUCE_MASK] = dim


@call(ONLY_COMPUTE)
def reduce_uninit(processor: Processor) -> None:
    """Let the packer write whole tiles again."""
    processor.cores[REDUCE_MASK] = None


@call(ONLY_COMPUTE)
def reduce_tile(
    processor: Processor,
    a: CB,
    scaler: CB,
    i: Word,
    j: Word,
    dst: int,
    pool: PoolType | None = None,
    dim: ReduceDim | None = None,
) -> None:
    """Fold A into DST's first column, first row or first element. `pool` and `dim` default to those of the init."""
    current = current_operation(processor)
    _, set_pool, set_dim = current if current[:1] == ("reduce",) else ("", PoolType.SUM, ReduceDim.REDUCE_ROW)
    pool, dim = pool or set_pool, dim or set_dim
    operation(processor, ("reduce", pool, dim), "reduce_init")
    swapped = dim is ReduceDim.REDUCE_ROW and pool is not PoolType.MAX
    data_key, scaler_key = (SRC_B, SRC_A) if swapped else (SRC_A, SRC_B)
    data, slots = unpacked(processor, data_key, a, i), Slots(processor, dst)
    operands, regions = _inputs([data, unpacked(processor, scaler_key, scaler, j)], slots)
    slots.write(
        Reduce(operands, _rounding(processor), pool, dim, data[1].addresses.shape[1], *_unit(processor)), *regions
    )


@call(ONLY_COMPUTE, "mm_init_short")
def matmul_init(processor: Processor, a: CB, b: CB, transpose: bool = False) -> None:
    """Prepare for matmul_tiles. A goes to SrcB and B to SrcA."""
    processor.cores[OPERATION] = ("matmul", bool(transpose))


@call(ONLY_COMPUTE)
def mm_init(processor: Processor, a: CB, b: CB, out: CB = 16, transpose: bool = False) -> None:
    """Deprecated: startup and matmul_init."""
    compute_kernel_hw_startup(processor, a, b, out, SrcOrder.Reverse)
    matmul_init(processor, a, b, transpose)


@call(ONLY_COMPUTE, "mm_block_init_short")
def matmul_block_init(
    processor: Processor, a: CB, b: CB, transpose: bool = False, ct: int = 1, rt: int = 1, kt: int = 1
) -> None:
    """Prepare for matmul_block."""
    matmul_init(processor, a, b, transpose)


@call(ONLY_COMPUTE)
def matmul_block(
    processor: Processor, a: CB, b: CB, i: Word, j: Word, dst: int, transpose: bool, ct: int, rt: int, kt: int
) -> None:
    """One step along k: DST[dst + r·ct + c] += A[i + r·kt] @ B[j + c]."""
    current = operation(processor, ("matmul",), "matmul_init")
    transposed = current[1] if current[:1] == ("matmul",) else transpose
    i, j = np.broadcast_arrays(np.atleast_2d(i), np.atleast_2d(j))
    left = (i[:, None, :] + np.arange(rt)[:, None] * kt).reshape(len(i), -1)
    right = (j[:, :, None] + np.arange(ct)).reshape(len(j), -1)
    inputs = (
        unpacked(processor, SRC_B, a, left),
        unpacked(processor, SRC_A, b, right, "transpose" if transposed else None),
    )
    slots = Slots(processor, dst + np.arange(rt * ct))
    operands, regions = _inputs(inputs, slots)
    slots.write(Matmul(operands, _rounding(processor), rt, i.shape[1], ct, *_unit(processor)), *regions)


@call(ONLY_COMPUTE)
def matmul_tiles(processor: Processor, a: CB, b: CB, i: Word, j: Word, dst: int, transpose: bool = False) -> None:
    """DST += A @ B."""
    matmul_block(processor, a, b, i, j, dst, transpose, 1, 1, 1)
