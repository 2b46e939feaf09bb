"""The compute engine's sticky state: formats, the current operation and modes. A CB names an address, not a format."""

from typing import Any

from engine.effects.effect import Region
from engine.effects.operands import Operand, SrcOrder
from engine.events import states
from engine.events.states import OPERATION, PACK, SRC_A, SRC_B, TILIZE
from engine.hardware.codec import FULL_PRECISION
from engine.hardware.formats import FLOAT32, DataType
from engine.hardware.fpu import BFLOAT16_FRACTION, TF32_FRACTION
from engine.machine.python import accesses
from engine.machine.python.processor import Processor
from engine.machine.python.table import CB, ONLY_COMPUTE, OptionalCB, Word, call

_MODES = (states.TILIZE, states.UNTILIZE, states.REDUCE_MASK, states.L1_ACCUMULATION, states.FACE_STRIDE)


def stale(processor: Processor, key: str, what: str, advice: str, cb: int | None = None) -> None:
    """`what` may have {setter} for the call that set the state."""

    def words() -> str:
        tick = processor.cores.set_at.get(key)
        return what.format(setter="no call" if tick is None else processor.describe_tick(tick))

    processor.report("stale-config", words, advice, cb, topic=key)


def configured_format(processor: Processor, key: str, cb: int) -> DataType:
    actual, configured = processor.cores.cbs[cb].dtype, processor.cores[key]
    if configured is None:
        what = f"{processor.call_name} runs before the {key} is set."
        processor.report("stale-config", what, "Begin with compute_kernel_hw_startup.", topic="startup")
        return actual
    return configured


def unpacked(
    processor: Processor,
    key: str,
    cb: int,
    tile: Word,
    view: str | None = None,
    to_dst: bool = False,
    count: int = 1,
    skipped: int = 0,
) -> tuple[Operand, Region]:
    """Tiles after a CB's read pointer, as the unpacker will read them. `count` tiles make one item.

    `skipped` counts tiles' worth of bytes, for a CB whose pages are rows.
    """
    ring, dtype, config = processor.cores.cbs[cb], configured_format(processor, key, cb), processor.config
    fraction = TF32_FRACTION if config.fp32_dst else BFLOAT16_FRACTION
    if dtype is not FLOAT32 or (to_dst and config.fp32_dst and cb in config.exact_cbs):
        fraction = FULL_PRECISION
    if processor.cores[TILIZE] and processor.call_name != "tilize_block":
        what = "The unpacker is still in tilize mode, set by {setter}, so this tile is scrambled."
        stale(processor, TILIZE, what, "Call tilize_uninit when the tilizing is done.")
        view = "tilize"
    start = processor.read_pointers[cb] + skipped * dtype.tile_bytes
    region = processor.cores.region(start + tile * ring.page_size, count * dtype.tile_bytes)
    accesses.note_tiles(processor, ring, region, dtype, writes=False)
    return Operand(dtype, fraction, view), region


def current_operation(processor: Processor) -> tuple[Any, ...]:
    """Its name and settings; the name is empty before any init."""
    return processor.cores[OPERATION] or ("",)


def operation(processor: Processor, wanted: tuple[Any, ...], init: str, consequence: str = "") -> tuple[Any, ...]:
    """The configured operation, which starts with `wanted` unless an init was missed."""
    current = current_operation(processor)
    if current[: len(wanted)] != wanted:
        known = f"is still set up for {current[0]} by {{setter}}" if current[0] else "has had no init"
        if current[:1] == wanted[:1]:
            known = f"is set up for another form of {current[0]} by {{setter}}"
        what = f"{processor.call_name} runs while the math unit {known}: {consequence or 'the result is undefined'}."
        stale(processor, OPERATION, what, f"Call {init} whenever the operation changes.")
    return current


def set_formats(processor: Processor, a: int | None = None, b: int | None = None, out: int | None = None) -> None:
    for key, cb in ((SRC_A, a), (SRC_B, b), (PACK, out)):
        if cb is not None:
            processor.cores[key] = processor.cores.cbs[cb].dtype


@call(ONLY_COMPUTE, "binary_op_init_common")
def compute_kernel_hw_startup(
    processor: Processor, a: CB, b: CB, out: OptionalCB = None, src_order: SrcOrder = SrcOrder.Regular
) -> None:
    """Set the three formats from (a, b, out) or (a, out), and clear every mode."""
    b, out = (a, b) if out is None else (b, out)
    a, b = (b, a) if src_order is SrcOrder.Reverse else (a, b)
    set_formats(processor, a=a, b=b, out=out)
    for mode in _MODES:
        processor.cores[mode] = None


@call(ONLY_COMPUTE, "init_sfpu")
def unary_op_init_common(processor: Processor, a: CB, out: CB = 16) -> None:
    """Deprecated: startup and copy_init."""
    compute_kernel_hw_startup(processor, a, out)
    processor.cores[OPERATION] = ("copy",)


def _reconfigure(processor: Processor, side: str, first: int, second: int | None) -> None:
    """A form that names the old CB does nothing when the two formats are equal, whatever is really set."""
    cbs = processor.cores.cbs
    if second is None or cbs[first].dtype is not cbs[second].dtype:
        set_formats(processor, **{side: first if second is None else second})


@call(ONLY_COMPUTE)
def reconfig_data_format(
    processor: Processor, a: CB, b: CB, old_b: OptionalCB = None, new_b: OptionalCB = None
) -> None:
    """(srca, srcb), or (old_a, new_a, old_b, new_b)."""
    if (old_b is None) != (new_b is None):
        raise ValueError("it takes two CBs or four")
    if old_b is None:
        set_formats(processor, a=a, b=b)
    else:
        _reconfigure(processor, "a", a, b)
        _reconfigure(processor, "b", old_b, new_b)


@call(ONLY_COMPUTE)
def reconfig_data_format_srca(processor: Processor, cb: CB, new: OptionalCB = None) -> None:
    """(new), or (old, new)."""
    _reconfigure(processor, "a", cb, new)


@call(ONLY_COMPUTE)
def reconfig_data_format_srcb(processor: Processor, cb: CB, new: OptionalCB = None) -> None:
    """(new), or (old, new)."""
    _reconfigure(processor, "b", cb, new)


@call(ONLY_COMPUTE)
def pack_reconfig_data_format(processor: Processor, cb: CB, new: OptionalCB = None) -> None:
    """(new), or (old, new)."""
    _reconfigure(processor, "out", cb, new)
