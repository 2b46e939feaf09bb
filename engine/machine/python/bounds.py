"""Checks on where an access goes: inside memory, inside a CB or tensor, and inside the CB's open window."""

import numpy as np

from engine.effects.effect import Effect, Region
from engine.events.states import CBState, CircularBuffer
from engine.hardware.addresses import NODE_SHIFT, OFFSET_MASK, is_dram, split_address
from engine.hardware.chips import L1_ALIGNMENT, SEMAPHORE_BASE, SEMAPHORE_PITCH, SEMAPHORES
from engine.machine.python.execution import Execution
from engine.machine.python.processor import Processor

_SEMAPHORE_END = SEMAPHORE_BASE + SEMAPHORES * SEMAPHORE_PITCH


def first_row(bad: np.ndarray) -> tuple[int, int]:
    return divmod(int(bad.argmax()), bad.shape[1])


def require_memory(processor: Processor, region: Region, lanes: np.ndarray | None = None) -> None:
    """An access to an address that does not exist hangs the chip, so it ends the launch."""
    chip = processor.execution.chip
    nodes, offsets = split_address(region.addresses)
    in_dram = is_dram(nodes.item(0))
    known = chip.dram_nodes if in_dram else chip.core_at
    end = int(offsets.max()) + region.size
    if (
        region.size > 0
        and end <= (chip.dram_size if in_dram else chip.l1_size)
        and set(nodes.ravel().tolist()).issubset(known)
    ):
        if in_dram:
            processor.execution.reach_dram(end)
        return
    unknown = ~np.isin(nodes, list(known))
    row, item = first_row(unknown if unknown.any() else offsets + region.size == end)
    node, offset = int(nodes[row, item]), int(offsets[row, item])
    if node in known:
        what = f"{region.size} B at {offset:#x} on {chip.node_name(node)}, which is not within its memory"
        advice = "Check the address and the size."
    else:
        what = f"NoC coordinates ({node & 63},{node >> 6}), where this chip has no worker core or DRAM bank"
        advice = "get_noc_addr takes NoC coordinates: convert with device.worker_core_from_logical_core."
    lane = row if lanes is None else int(lanes[row])
    processor.halt("out-of-bounds", f"{processor.call_name} addresses {what}.", advice, lane)


def occupant(execution: Execution, address: int) -> str:
    """What lies at an address, in words."""
    node, offset = split_address(address)
    if buffer := execution.hardware.buffer_at(address):
        return buffer.describe()
    for cb, cores in execution.layout:
        if (
            node in execution.chip.core_at
            and cb.address <= offset < cb.end
            and cores.contains(execution.chip.core_at[node])
        ):
            return f"page {cb.slot_at(offset)} of {cb}"
    return f"unallocated {'DRAM' if is_dram(node) else 'L1'}"


def check_alignment(processor: Processor, transfer: Effect, is_read: bool) -> None:
    source, target = transfer.sources[0].addresses, transfer.target.addresses
    from_dram = is_read and is_dram(source.item(0) >> NODE_SHIFT)
    alignment = processor.execution.chip.dram_alignment if from_dram else L1_ALIGNMENT
    bad = (source - target) % alignment != 0
    if bad.any():
        row, item = first_row(bad)
        start, end = (int(np.broadcast_to(side, bad.shape)[row, item]) & OFFSET_MASK for side in (source, target))
        local = end if is_read else start
        processor.report(
            "misaligned",
            f"{processor.call_name} moves {transfer.target.size} B from {start:#x} to {end:#x}. The NoC needs both "
            f"equal modulo {alignment}, and they are {start % alignment} and {end % alignment}: other bytes arrive.",
            f"Round the CB's page size and any offsets up to a multiple of {alignment} B.",
            cb=next((cb.index for cb in processor.cores.cbs.values() if cb.address <= local < cb.end), None),
            lane=transfer.lane_of(row),
        )
        # The NoC moves whole aligned words, so the bytes come from the target's place in the source's word.
        transfer.sources = (Region(source - source % alignment + target % alignment, transfer.target.size),)
        require_memory(processor, transfer.sources[0], transfer.lanes)


def check_access(
    processor: Processor, region: Region, writes: bool, lanes: np.ndarray | None = None, own: bool = True
) -> None:
    """`own` is for the processor's own L1, whose CB windows it must keep to."""
    execution = processor.execution
    require_memory(processor, region, lanes)
    offsets = region.addresses & OFFSET_MASK
    in_dram = is_dram(region.addresses.item(0) >> NODE_SHIFT)
    lowest, highest = int(offsets.min()), int(offsets.max()) + region.size
    left = np.ones(offsets.shape, bool)
    while left.any():
        row, item = first_row(left)
        offset = int(offsets[row, item])
        cbs = [] if in_dram else processor.cores.cbs.values() if own else [cb for cb, _ in execution.layout]
        sharing = [cb for cb in cbs if cb.address <= offset < cb.end and not cb.aliased]
        buffer = execution.hardware.buffer_at(int(region.addresses[row, item]))
        if sharing:
            start, end, name = sharing[0].address, sharing[0].end, str(sharing[0])
        elif buffer:
            start, end, name = buffer.address, buffer.end, buffer.describe()
            execution.touch(buffer, writes)
        elif not in_dram and SEMAPHORE_BASE <= offset < _SEMAPHORE_END:
            start, end, name = SEMAPHORE_BASE, _SEMAPHORE_END, "the semaphores"
        else:
            _report_outside(processor, region, (row, item), writes, lanes)
            return
        if start <= lowest and highest <= end and not (sharing and own):
            return
        inside = (offsets >= start) & (offsets < end)
        if sharing and own:
            _check_window(processor, sharing, region, offsets, inside, writes, lanes)
        if (overrun := inside & (offsets + region.size > end)).any():
            index = sharing[0].index if sharing else None
            _report_overrun(processor, region, overrun, end, f"the end of {name}", writes, lanes, index)
        left &= ~inside


def check_tiles(processor: Processor, cb: CircularBuffer, region: Region, writes: bool) -> None:
    """An unpack or pack, which names its CB."""
    require_memory(processor, region)
    offsets = region.addresses & OFFSET_MASK
    everything = np.ones(offsets.shape, bool)
    if cb.aliased and (buffer := processor.execution.hardware.l1.buffer_at(cb.address)):
        processor.execution.touch(buffer, writes)
    if cb.page_size % L1_ALIGNMENT:
        what = f"{cb} has pages of {cb.page_size} B, but compute kernels address L1 in units of {L1_ALIGNMENT} B."
        processor.report("misaligned", what, f"Round the page size up to a multiple of {L1_ALIGNMENT}.", cb.index)
    if not cb.aliased:
        _check_window(processor, [cb], region, offsets, everything, writes, None, strict=True)
    overrun = (offsets + region.size > cb.end) | (offsets < cb.address)
    if overrun.any() and not _overshoots(processor, int(offsets[first_row(overrun)])):
        _report_overrun(processor, region, overrun, cb.end, f"the end of {cb}", writes, None, cb.index)


def _check_window(
    processor: Processor,
    sharing: list[CircularBuffer],
    region: Region,
    offsets: np.ndarray,
    inside: np.ndarray,
    writes: bool,
    lanes: np.ndarray | None,
    strict: bool = False,
) -> None:
    """A dataflow kernel may use either open window of a CB, and any part of one that it never reserves or waits on."""
    windows = []
    for cb in sharing:
        state: CBState = processor.cores[cb.index]
        produces, consumes = (processor.uses(cb.index, name) for name in ("cb_push_back", "cb_pop_front"))
        consumes = consumes or processor.uses(cb.index, "cb_wait_front")
        if writes if strict else produces:
            windows.append((cb, processor.write_pointers[cb.index], state.reserved, "reserved"))
        if not writes if strict else consumes:
            windows.append((cb, processor.read_pointers[cb.index], state.waited, "waited for"))
    if not windows:
        flowing = [cb for cb in sharing if any(p.uses(cb.index, "cb_push_back") for p in processor.cores.processors)]
        if writes or not flowing:
            return
        windows.append((flowing[0], processor.read_pointers[flowing[0].index], 0, "waited for"))
    stray = inside
    for cb, start, pages, verb in windows:
        end = start + pages * cb.page_size
        within = inside & (offsets >= start) & (offsets < end)
        stray = stray & ~within
        if writes and verb == "reserved":
            processor.cores.fresh.setdefault(cb.index, []).append(region)
        if (overrun := within & (offsets + region.size > end)).any():
            limit = f"the {_pages(pages)} of {cb.page_size} B that it {verb} in {cb} ({cb.dtype.label})"
            _report_overrun(processor, region, overrun, end, limit, writes, lanes, cb.index)
    if stray.any() and not _overshoots(processor, int(offsets[first_row(stray)])):
        row, item = first_row(stray)
        cb, start, pages, verb = windows[0 if writes else -1]
        needed = "cb_reserve_back" if verb == "reserved" else "cb_wait_front"
        page = (int(offsets[row, item]) - start) // cb.page_size
        processor.report(
            "cb-protocol",
            f"{processor.call_name} {'writes' if writes else 'reads'} page {page} after the "
            f"{'write' if verb == 'reserved' else 'read'} pointer of {cb}, but the {processor.noun} has {verb} "
            f"{_pages(pages)}, so it {'may overwrite pages in use' if writes else 'may see old or missing data'}.",
            f"Call {needed}({cb.index}, {max(page + 1, 1)}) first; the count is cumulative from the pointer."
            + " Or is the push of the last page missing?" * (writes and page == pages > 0),
            cb.index,
            row if lanes is None else int(lanes[row]),
        )


def _overshoots(processor: Processor, offset: int) -> bool:
    """Whether a stray address is in a window that hangs over the end of its CB; if so, that is what is reported."""
    for cb in processor.cores.cbs.values():
        state: CBState = processor.cores[cb.index]
        pointers = processor.write_pointers[cb.index], processor.read_pointers[cb.index]
        for start, pages in zip(pointers, (state.reserved, state.waited), strict=True):
            if max(start, cb.end) <= offset < start + pages * cb.page_size:
                report_overshoot(processor, cb, start, pages)
                return True
    return False


def report_overshoot(processor: Processor, cb: CircularBuffer, start: int, pages: int) -> None:
    processor.report(
        "cb-protocol",
        f"A block of {_pages(pages)} from page {cb.slot_at(start)} of {cb} overshoots its "
        f"{cb.capacity} pages. Accesses never wrap, so it runs into the memory that follows.",
        f"Make the pushes of each lap add up to exactly {cb.capacity}, and the pops too.",
        cb.index,
    )


def _pages(count: int) -> str:
    return f"{count} page{'s' * (count != 1)}"


def _report_overrun(
    processor: Processor,
    region: Region,
    overrun: np.ndarray,
    end: int,
    limit: str,
    writes: bool,
    lanes: np.ndarray | None,
    cb: int | None,
) -> None:
    row, item = first_row(overrun)
    address = int(region.addresses[row, item])
    excess = min((address & OFFSET_MASK) + region.size - end, region.size)
    beyond = address + region.size - excess
    if victim := processor.execution.hardware.buffer_at(beyond):
        processor.execution.touch(victim, writes)
    processor.report(
        "out-of-bounds",
        f"{processor.call_name} {'writes' if writes else 'reads'} {region.size} B, which runs {excess} B past {limit} "
        f"and {'overwrites' if writes else 'takes in'} {occupant(processor.execution, beyond)}.",
        "Make the sizes agree: the transfer's, the page's, and the tile size of the format.",
        cb,
        row if lanes is None else int(lanes[row]),
    )


def _report_outside(
    processor: Processor, region: Region, at: tuple[int, int], writes: bool, lanes: np.ndarray | None
) -> None:
    address = int(region.addresses[at])
    node, offset = split_address(address)
    if not is_dram(node) and _overshoots(processor, offset):
        return
    before = [cb for cb in processor.cores.cbs.values() if cb.end <= offset and not is_dram(node)]
    nearest = max(before, key=lambda cb: cb.end, default=None)
    near = f", {offset - nearest.end} B past the end of {nearest}" if nearest and offset - nearest.end < 65536 else ""
    processor.report(
        "out-of-bounds",
        f"{processor.call_name} {'writes' if writes else 'reads'} {region.size} B at {offset:#x} on "
        f"{processor.execution.chip.node_name(node)}{near}, where there is no CB and no allocated tensor.",
        "Check the address, the page number, and that the tensor has not been freed.",
        nearest.index if nearest and near else None,
        at[0] if lanes is None else int(lanes[at[0]]),
    )


def overlap(first: Region, second: Region) -> bool:
    starts = np.sort(second.addresses, axis=None)
    below = starts.searchsorted(first.addresses + first.size) - 1
    return bool(((below >= 0) & (starts[below] + second.size > first.addresses)).any())
