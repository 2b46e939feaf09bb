"""Who holds the DST register file, and which of its slots have been written."""

import numpy as np

from engine.effects.effect import Region, Rule
from engine.effects.moves import STORE
from engine.events.states import DST, DST_ORDER, DstState, past_capacity
from engine.hardware.addresses import DST_SLOT_BYTES, DST_SLOTS, dst_offset
from engine.hardware.formats import FLOAT32, DataType
from engine.machine.python.processor import Processor
from engine.machine.python.table import ONLY_COMPUTE, Slot, call

_ZERO = np.zeros((1, 1, 1), np.uint8)


def _section_slots(processor: Processor) -> int:
    return DST_SLOTS if processor.config.full_sync else DST_SLOTS // 2


def misuse(processor: Processor, what: str, advice: str = DST_ORDER) -> None:
    processor.report("dst-misuse", what, advice, topic=DST)


@call(ONLY_COMPUTE)
def tile_regs_acquire(processor: Processor) -> None:
    """Take a cleared section of DST for math."""
    state: DstState = processor.cores[DST]
    free = [start for start in range(0, DST_SLOTS, _section_slots(processor)) if start not in state.sections]
    if state.computing or not free:
        missed = "committed" if state.computing else "released"
        misuse(processor, f"DST is acquired again, but the last acquire was never {missed}; the math thread hangs.")
        state, free = DstState(), [0]
    processor.cores[DST] = DstState((*state.sections, free[0]), True, state.packing, state.formats)


@call(ONLY_COMPUTE)
def tile_regs_commit(processor: Processor) -> None:
    """Hand the section to the packer."""
    state: DstState = processor.cores[DST]
    if not state.computing:
        misuse(processor, "tile_regs_commit comes without a tile_regs_acquire.")
    processor.cores[DST] = DstState(state.sections, False, state.packing, state.formats)


@call(ONLY_COMPUTE)
def tile_regs_wait(processor: Processor) -> None:
    """Let the packer wait for the section."""
    state: DstState = processor.cores[DST]
    if state.packing:
        misuse(processor, "tile_regs_wait comes again, but the last section was never released.")
    processor.cores[DST] = DstState(state.sections, state.computing, True, state.formats)


@call(ONLY_COMPUTE)
def tile_regs_release(processor: Processor) -> None:
    """Clear the section and give it back."""
    state: DstState = processor.cores[DST]
    if not state.packing or len(state.sections) <= (1 if state.computing else 0):
        missed = "tile_regs_commit" if state.packing and state.sections else "tile_regs_wait"
        misuse(processor, f"tile_regs_release comes without a {missed}.")
    start, count = (*state.sections, 0)[0], _section_slots(processor)
    formats = state.formats[:start] + (None,) * count + state.formats[start + count :]
    processor.cores[DST] = DstState(state.sections[1:], state.computing and len(state.sections) > 1, False, formats)


@call(ONLY_COMPUTE)
def acquire_dst(processor: Processor) -> None:
    """Deprecated: acquire and wait."""
    tile_regs_acquire(processor)
    tile_regs_wait(processor)


@call(ONLY_COMPUTE)
def release_dst(processor: Processor) -> None:
    """Deprecated: commit and release."""
    tile_regs_commit(processor)
    tile_regs_release(processor)


class Slots:
    """The DST slots that one call names."""

    def __init__(self, processor: Processor, slots: Slot, packing: bool = False) -> None:
        self._processor = processor
        state: DstState = processor.cores[DST]
        named: list[int] = [slots] if isinstance(slots, int) else slots.ravel().tolist()
        capacity = processor.config.dst_capacity
        if not (state.packing if packing else state.computing):
            needed = "tile_regs_wait and tile_regs_release" if packing else "tile_regs_acquire and tile_regs_commit"
            misuse(processor, f"{processor.call_name} uses DST outside {needed}.")
        if not 0 <= min(named) <= max(named) < capacity:
            bits = 32 if processor.config.fp32_dst else 16
            misuse(processor, *past_capacity(processor.call_name, max(named, key=abs), capacity, bits))
        start = state.sections[0 if packing else -1] if state.sections else 0
        self.numbers = [start + slot % capacity for slot in named]
        self.region = processor.cores.region(dst_offset(np.array([self.numbers])), DST_SLOT_BYTES)

    @property
    def written(self) -> bool:
        formats = self._processor.cores[DST].formats
        return any(formats[number] for number in self.numbers)

    def read(self) -> tuple[Region, DataType]:
        """A release clears DST; the zeros are written only when a slot is read before it is filled."""
        formats = self._processor.cores[DST].formats
        if blank := [number for number in self.numbers if formats[number] is None]:
            zeros = self._processor.cores.region(dst_offset(np.array([blank])), DST_SLOT_BYTES)
            self._processor.perform(STORE, zeros, immediate=_ZERO)
        return self.region, formats[self.numbers[0]] or FLOAT32

    def write(
        self, rule: Rule, *sources: Region, immediate: np.ndarray | None = None, dtype: DataType = FLOAT32
    ) -> None:
        self._processor.perform(rule, self.region, *sources, immediate=immediate)
        state: DstState = self._processor.cores[DST]
        formats = list(state.formats)
        for number in self.numbers:
            formats[number] = rule.output or dtype
        self._processor.cores[DST] = DstState(*state[:3], tuple(formats))
