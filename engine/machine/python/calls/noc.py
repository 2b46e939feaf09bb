"""NoC transfers. One lands at its barrier, never before, so that a missing barrier gives wrong data."""

from collections.abc import Iterator

import numpy as np

from engine.effects.effect import Effect, Region
from engine.effects.moves import COPY
from engine.hardware.addresses import NODE_SHIFT, OFFSET_MASK, is_dram, noc_address, noc_node
from engine.machine.python import bounds
from engine.machine.python.calls.arguments import MULTICAST_SHIFT
from engine.machine.python.processor import Processor, Stall
from engine.machine.python.table import DATAFLOW, Word, call
from engine.placement.pages import Accessor


def copies(processor: Processor, source: Word, target: Word, size: Word) -> Iterator[Effect]:
    """One effect for each size among the cores and the calls of a burst. A size of zero moves nothing."""
    shape = np.broadcast(processor.cores.bases, source, target, size).shape
    source, target = (side if np.shape(side) == shape else np.broadcast_to(side, shape) for side in (source, target))
    kinds = size * 2
    if processor.checked:
        remote_in_dram = is_dram(source >> NODE_SHIFT) | is_dram(target >> NODE_SHIFT)
        kinds = kinds + remote_in_dram if remote_in_dram.any() != remote_in_dram.all() else kinds
    for kind in [kinds] if isinstance(kinds, int) else np.unique(kinds).tolist():
        if not kind // 2:
            continue
        chosen = kinds == kind
        if np.all(chosen):
            yield processor.effect(COPY, Region(target, kind // 2), Region(source, kind // 2))
            continue
        lanes, items = np.nonzero(np.broadcast_to(chosen, shape))
        effect = processor.effect(COPY, *(Region(side[lanes, items, None], kind // 2) for side in (target, source)))
        effect.lanes = lanes
        yield effect


def check_settled(processor: Processor, region: Region, writes: bool) -> None:
    """Local bytes may not be used before a read into them lands, nor changed before a write from them leaves."""
    in_flight = (
        [(write, write.sources[0]) for write in processor.writes]
        if writes
        else [(r, r.target) for r in processor.reads]
    )
    for transfer, local in in_flight[-64:]:
        if bounds.overlap(local, region):
            barrier = f"noc_async_{'write' if writes else 'read'}_barrier()"
            processor.report(
                "missing-barrier",
                lambda issued=transfer.issued: (
                    f"{processor.call_name} {'overwrites' if writes else 'uses'} L1 bytes while "  # type: ignore[misc]
                    f"{processor.describe_tick(issued)} is still {'sending' if writes else 'fetching'} them."
                ),
                f"Call {barrier} between the two.",
                topic=barrier,
            )
            return


def land(processor: Processor, transfers: list[Effect]) -> None:
    for transfer in transfers:
        processor.execution.perform(transfer)
    transfers.clear()


def _start(processor: Processor, transfer: Effect, is_read: bool) -> None:
    if processor.checked:
        remote, local = (transfer.sources[0], transfer.target)[:: 1 if is_read else -1]
        bounds.check_access(processor, local, is_read, transfer.lanes)
        bounds.check_access(processor, remote, not is_read, transfer.lanes, own=False)
        bounds.check_alignment(processor, transfer, is_read)
        check_settled(processor, local, is_read)
    (processor.reads if is_read else processor.writes).append(transfer)


def _page_address(processor: Processor, page: Word, accessor: Accessor, offset: Word) -> Word:
    if processor.checked:
        hardware = processor.execution.hardware
        buffer = (hardware.dram if accessor.pages.in_dram else hardware.l1).buffer_at(accessor.address)
        pages = np.atleast_2d(page)
        is_its_own = buffer and (buffer.address, buffer.pages) == (accessor.address, accessor.pages)
        if buffer and is_its_own and (stray := (pages < 0) | (pages >= buffer.page_count)).any():
            at = bounds.first_row(stray)
            processor.report(
                "out-of-bounds",
                f"{processor.call_name} names page {pages[at]} of {buffer.describe()}, which has "
                f"{buffer.page_count} pages.",
                "Check the first page and the page count that this core is given.",
                lane=at[0],
            )
    return accessor.get_noc_addr(page, offset)


@call(DATAFLOW, "noc_async_read_one_packet")
def noc_async_read(processor: Processor, source: Word, l1: Word, size: Word, noc: int = 0) -> None:
    """Start a read from a NoC address into this core's L1."""
    for transfer in copies(processor, source, processor.cores.bases + l1, size):
        _start(processor, transfer, is_read=True)


@call(DATAFLOW, "noc_async_write_one_packet")
def noc_async_write(processor: Processor, l1: Word, target: Word, size: Word, noc: int = 0) -> None:
    """Start a write from this core's L1 to a NoC address."""
    for transfer in copies(processor, processor.cores.bases + l1, target, size):
        _start(processor, transfer, is_read=False)


@call(DATAFLOW, "noc_async_read_tile")
def noc_async_read_page(
    processor: Processor, page: Word, accessor: Accessor, l1: Word, offset: Word = 0, noc: int = 0
) -> None:
    """Start a read of one aligned page of a tensor."""
    noc_async_read(processor, _page_address(processor, page, accessor, offset), l1, accessor.page_size)


@call(DATAFLOW, "noc_async_write_tile")
def noc_async_write_page(
    processor: Processor, page: Word, accessor: Accessor, l1: Word, size: int = 0, offset: Word = 0, noc: int = 0
) -> None:
    """Start a write of one page of a tensor; size 0 means the aligned page size."""
    noc_async_write(processor, l1, _page_address(processor, page, accessor, offset), size or accessor.page_size)


def _barrier(processor: Processor, transfers: list[Effect], stall: Stall) -> Stall | None:
    if transfers and not processor.released:
        return stall
    land(processor, transfers)
    return None


@call(DATAFLOW)
def noc_async_read_barrier(processor: Processor, noc: int = 0) -> Stall | None:
    """Wait until this kernel's reads have landed."""
    return _barrier(processor, processor.reads, Stall.READ_BARRIER)


@call(DATAFLOW, "noc_async_writes_flushed")
def noc_async_write_barrier(processor: Processor, noc: int = 0) -> Stall | None:
    """Wait until this kernel's writes have left."""
    return _barrier(processor, processor.writes, Stall.WRITE_BARRIER)


@call(DATAFLOW)
def noc_async_full_barrier(processor: Processor) -> Stall | None:
    """Both barriers."""
    return noc_async_read_barrier(processor) or noc_async_write_barrier(processor)


def multicast(processor: Processor, l1: Word, target: Word, size: int, destinations: Word, loopback: bool) -> None:
    bases = processor.cores.bases
    columns = (np.broadcast_to(word, bases.shape)[:, 0].tolist() for word in (bases, l1, target, destinations))
    for lane, (base, offset, address, expected) in enumerate(zip(*columns, strict=True)):
        corners = [address >> MULTICAST_SHIFT, address >> NODE_SHIFT & 0xFFF]
        (x0, x1), (y0, y1) = sorted(node & 63 for node in corners), sorted(node >> 6 for node in corners)
        inside = (noc_node(x, y) for y in range(y0, y1 + 1) for x in range(x0, x1 + 1))
        nodes = [
            node
            for node in inside
            if node in processor.execution.chip.core_at and (loopback or node != base >> NODE_SHIFT)
        ]
        if len(nodes) != expected:
            processor.halt(
                "deadlock",
                f"{processor.call_name} counts on {expected} destinations, but its rectangle holds {len(nodes)}"
                f"{'' if loopback else ' besides the sender'}, so the next write barrier never ends.",
                "Pass the number of cores that are written, and give the corners in NoC coordinates.",
                lane,
            )
        if nodes:
            targets = noc_address(np.array([nodes]), address & OFFSET_MASK)
            transfer = processor.effect(COPY, Region(targets, size), Region(np.array([[base + offset]]), size))
            transfer.lanes = np.array([lane])
            _start(processor, transfer, is_read=False)


@call(DATAFLOW)
def noc_async_write_multicast(
    processor: Processor, l1: Word, target: Word, size: int, num_dests: Word, linked: bool = False, noc: int = 0
) -> None:
    """Start a write to a rectangle of cores. The sender is neither written nor counted."""
    multicast(processor, l1, target, size, num_dests, loopback=False)


@call(DATAFLOW)
def noc_async_write_multicast_loopback_src(
    processor: Processor, l1: Word, target: Word, size: int, num_dests: Word, linked: bool = False, noc: int = 0
) -> None:
    """As noc_async_write_multicast, but the sender is written and counted."""
    multicast(processor, l1, target, size, num_dests, loopback=True)
