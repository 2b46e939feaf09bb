"""The compute kernels of every elementwise op."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from engine import kernel as k
from engine.hardware import sfpu
from engine.hardware.formats import DataType
from engine.hosts.builtin.ops.kernels.tiles import CB_OUT, Stream, load_tiles, pack_out, read_tiles
from engine.hosts.builtin.ops.kernels.walks import blocks, my_share
from engine.machine.python.calls.sfpu import binary_stem, unary_stem


class Step(NamedTuple):
    """One SFPU function: any in the tables of engine.hardware.sfpu, or "typecast" or "dropout".

    A binary function with a parameter takes that as its second operand.
    """

    function: str
    parameters: tuple[Any, ...] = ()
    at: int = 0  # The input that is its first operand, and that takes its result.

    def __repr__(self) -> str:
        return self.function + (str(self.parameters) if self.parameters else "")


_BOX_MULLER = (
    *(Step("neg"), Step("log1p"), Step("multiply", (-2.0,)), Step("sqrt")),
    *(Step("multiply", (math.tau,), at=1), Step("cos", at=1), Step("multiply")),
)


class Input(NamedTuple):
    """Tiles from a CB, or with no CB a constant."""

    cb: int | None
    bcast: k.BroadcastType = k.BroadcastType.NONE
    steps: tuple[Step, ...] = ()
    constant: float = 0.0
    dtype: DataType | None = None

    def __repr__(self) -> str:
        return str(self.constant) if self.cb is None else f"CB {self.cb}"


def apply(step: Step, count: int, slot: int = 0, spacing: int = 0) -> None:
    """On `count` DST tiles from `slot`. Further operands are `spacing` slots apart."""
    name, slot = step.function, slot + step.at * spacing
    if name in sfpu.BINARY and step.parameters:
        k.binop_with_scalar_tile_init()
        for i in k.burst(count):
            getattr(k, f"{sfpu.BINARY[name].kernel_name or name}_unary_tile")(slot + i, *step.parameters)
        return
    stem = unary_stem(name) if name in sfpu.UNARY else binary_stem(name) if name in sfpu.BINARY else name
    others = [spacing * n for n in range(1, 3 if name == "where" else 2 if name in sfpu.BINARY else 1)]
    if name != "dropout":
        getattr(k, f"{stem}_tile_init")()
    for i in k.burst(count):
        slots = [slot + i, *(slot + other + i for other in others), slot + i] if others else [slot + i]
        getattr(k, f"{stem}_tile")(*slots, *_arguments(step))


def _arguments(step: Step) -> tuple[Any, ...]:
    """Where the kernel call's are not those of the function."""
    if step.function == "gelu":
        return (False,)
    if step.function == "softplus":
        return step.parameters[0], None, step.parameters[1]
    return tuple(map(float, step.parameters)) if step.function in ("power", "dropout") else step.parameters


def sfpu_compute(inputs: Sequence[Input], steps: Sequence[Step], block: int, seed: int | None = None) -> None:
    cbs = [operand.cb for operand in inputs if operand.cb is not None]
    k.compute_kernel_hw_startup(cbs[0], CB_OUT)
    if seed is not None:
        k.dropout_kernel_init(seed)
    for _, count in blocks(my_share().count, block):
        k.tile_regs_acquire()
        for position, operand in enumerate(inputs):
            slot = position * block
            if operand.cb is None:
                fill(operand, count, slot)
            else:
                k.cb_wait_front(operand.cb, count)
                load_tiles(operand.cb, 0, count, slot, operand.bcast)
                k.cb_pop_front(operand.cb, count)
            for step in operand.steps:
                apply(step, count, slot)
        for step in steps:
            apply(step, count, spacing=block)
        pack_out(CB_OUT, count)


def random_compute(low: float, high: float, normal: bool, seed: int, steps: Sequence[Step], block: int) -> None:
    """Uniform numbers, or with `normal` the Box-Muller transform of two sets of them."""
    k.compute_kernel_hw_startup(CB_OUT, CB_OUT)
    for _, count in blocks(my_share().count, block):
        k.tile_regs_acquire()
        k.rand_tile_init(seed)
        for slot in (0, block) if normal else (0,):
            for i in k.burst(count):
                k.rand_tile(slot + i, low, high - low)
        for step in (*(_BOX_MULLER if normal else ()), *steps):
            apply(step, count, spacing=block)
        pack_out(CB_OUT, count)


def fill(operand: Input, count: int, slot: int) -> None:
    k.fill_tile_init()
    for i in k.burst(count):
        if operand.dtype and operand.dtype.is_integer:
            k.fill_tile_int(slot + i, int(operand.constant), operand.dtype)
        else:
            k.fill_tile(slot + i, operand.constant)


def read_with_constant(streams: Sequence[Stream], block: int, cb: int, pattern: int, itemsize: int) -> None:
    """The FPU takes its operands from CBs, so a scalar becomes a tile."""
    k.cb_reserve_back(cb, 1)
    k.l1_fill(k.get_write_ptr(cb), k.get_tile_size(cb), pattern, itemsize)
    k.cb_push_back(cb, 1)
    read_tiles(streams, block)


def fpu_compute(op: str, inputs: Sequence[Input], steps: Sequence[Step], block: int) -> None:
    """`op` is add, sub or mul. Only the second input may be broadcast."""
    bcast, streamed = inputs[1].bcast, [operand.cb for operand in inputs if operand.cb is not None]
    init = getattr(k, f"{op}_bcast_{bcast.value}_init" if bcast.value else f"{op}_init")
    op_tiles = getattr(k, f"{op}_tiles_bcast_{bcast.value}" if bcast.value else f"{op}_tiles")
    k.compute_kernel_hw_startup(0, 1, CB_OUT)
    init(0, 1)
    for cb in {0, 1} - set(streamed):
        k.cb_wait_front(cb, 1)
    for _, count in blocks(my_share().count, block):
        for cb in streamed:
            k.cb_wait_front(cb, count)
        k.tile_regs_acquire()
        for i in k.burst(count):
            op_tiles(0, 1, i if 0 in streamed else 0, i if 1 in streamed else 0, i)
        for cb in streamed:
            k.cb_pop_front(cb, count)
        for step in steps:
            apply(step, count)
        pack_out(CB_OUT, count)
