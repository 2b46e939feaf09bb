"""The compute kernels of every elementwise op."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from engine import kernel as k
from engine.hardware import sfpu
from engine.hardware.formats import DataType
from engine.machine.python.calls.sfpu import binary_stem, unary_stem
from engine.ops.kernels.tiles import CB_OUT, load_tiles, pack_out
from engine.ops.kernels.walks import blocks, my_share


class Step(NamedTuple):
    """One SFPU function: any in the tables of engine.hardware.sfpu, or "typecast" or "dropout"."""

    function: str
    parameters: tuple[Any, ...] = ()

    def __repr__(self) -> str:
        return self.function + (str(self.parameters) if self.parameters else "")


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
    name = step.function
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


def fill(operand: Input, count: int, slot: int) -> None:
    k.fill_tile_init()
    for i in k.burst(count):
        if operand.dtype and operand.dtype.is_integer:
            k.fill_tile_int(slot + i, int(operand.constant), operand.dtype)
        else:
            k.fill_tile(slot + i, operand.constant)


def fpu_compute(op: str, bcast: k.BroadcastType, steps: Sequence[Step], block: int) -> None:
    """`op` is add, sub or mul."""
    init = getattr(k, f"{op}_bcast_{bcast.value}_init" if bcast.value else f"{op}_init")
    op_tiles = getattr(k, f"{op}_tiles_bcast_{bcast.value}" if bcast.value else f"{op}_tiles")
    k.compute_kernel_hw_startup(0, 1, CB_OUT)
    init(0, 1)
    for _, count in blocks(my_share().count, block):
        k.cb_wait_front(0, count)
        k.cb_wait_front(1, count)
        k.tile_regs_acquire()
        for i in k.burst(count):
            op_tiles(0, 1, i, i, i)
        k.cb_pop_front(0, count)
        k.cb_pop_front(1, count)
        for step in steps:
            apply(step, count)
        pack_out(CB_OUT, count)
