"""What a checked launch does at each access: it stops at memory that does not exist, and notes the rest."""

import numpy as np

from engine.effects.effect import Region
from engine.events.states import CBState, CircularBuffer
from engine.events.tables import Act
from engine.hardware.addresses import NODE_SHIFT, OFFSET_MASK, Word, is_dram, split_address
from engine.hardware.chips import L1_ALIGNMENT
from engine.hardware.formats import FORMATS, DataType
from engine.machine.python.processor import Processor


def first_flagged(bad: np.ndarray) -> tuple[int, int]:
    """Its row and its item."""
    return divmod(int(bad.argmax()), bad.shape[1])


def reach(processor: Processor, region: Region, writes: bool, lanes: np.ndarray | None = None) -> None:
    """An access to an address that does not exist hangs the chip, so it ends the launch."""
    execution, chip = processor.execution, processor.execution.chip
    if region.addresses.size == 1:
        address = region.addresses.item()
        nodes, offsets = [address >> NODE_SHIFT], [address & OFFSET_MASK]
    else:
        nodes, offsets = (part.ravel().tolist() for part in split_address(region.addresses))
    in_dram, start, end = is_dram(nodes[0]), min(offsets), max(offsets) + region.size
    fits = region.size > 0 and end <= (chip.dram_size if in_dram else chip.l1_size)
    if not (fits and set(nodes).issubset(chip.dram_nodes if in_dram else chip.core_at)):
        _halt_outside(processor, region, end, lanes)
    if in_dram:
        execution.reach_dram(end)
    buffers = execution.buffers_between(in_dram, start, end)
    for buffer in buffers:
        if len(buffers) == 1 or any(buffer.address - region.size < offset < buffer.end for offset in offsets):
            execution.touch(buffer, writes)


def _halt_outside(processor: Processor, region: Region, end: int, lanes: np.ndarray | None) -> None:
    chip = processor.execution.chip
    nodes, offsets = split_address(region.addresses)
    known = list(chip.dram_nodes if is_dram(nodes.item(0)) else chip.core_at)
    unknown = ~np.isin(nodes, known)
    row, item = first_flagged(unknown if unknown.any() else offsets + region.size == end)
    node, offset = int(nodes[row, item]), int(offsets[row, item])
    if node in known:
        what = f"{region.size} B at {offset:#x} on {chip.node_name(node)}, which is not within its memory"
        advice = "Check the address and the size."
    else:
        what = f"NoC coordinates ({node & 63},{node >> 6}), where this chip has no worker core or DRAM bank"
        advice = "get_noc_addr takes NoC coordinates: convert with device.worker_core_from_logical_core."
    lane = row if lanes is None else int(lanes[row])
    processor.halt("out-of-bounds", f"{processor.call_name} addresses {what}.", advice, lane)


def reach_own(processor: Processor, region: Region, writes: bool, lanes: np.ndarray | None = None) -> None:
    """An access to the processor's own L1. A write into reserved pages is kept for the push to look at."""
    reach(processor, region, writes, lanes)
    if writes:
        offset = region.addresses.item(0) & OFFSET_MASK
        for index, pointer in processor.write_pointers.items():
            state: CBState | None = processor.cores.state.get(index)
            cb = processor.cores.cbs[index]
            if state and pointer <= offset < pointer + state.reserved * cb.page_size and not cb.aliased:
                processor.cores.fresh.setdefault(index, []).append(region)


def note_scalar(
    processor: Processor, region: Region, writes: bool, lanes: np.ndarray | None = None, value: Word = 0
) -> None:
    if processor.checked:
        reach_own(processor, region, writes, lanes)
        processor.note(Act.STORE if writes else Act.LOAD, region, region, value=value & 0xFFFFFFFF, lanes=lanes)


def note_tiles(processor: Processor, cb: CircularBuffer, region: Region, dtype: DataType, writes: bool) -> None:
    """An unpack or a pack, which names its CB and has a format."""
    if not processor.checked:
        return
    reach_own(processor, region, writes)
    if cb.page_size % L1_ALIGNMENT:
        what = f"{cb} has pages of {cb.page_size} B, but compute kernels address L1 in units of {L1_ALIGNMENT} B."
        processor.report("misaligned", what, f"Round the page size up to a multiple of {L1_ALIGNMENT}.", cb.index)
    processor.note(Act.PACK if writes else Act.UNPACK, region, region, cb=cb.index, value=FORMATS.index(dtype))
