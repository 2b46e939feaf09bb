"""NoC transfers. One lands at its barrier if it can wait that long, so that a missing barrier gives wrong data."""

from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from engine.effects.effect import Effect, Region
from engine.effects.moves import COPY
from engine.events.tables import Act
from engine.hardware.addresses import NODE_SHIFT, is_dram
from engine.hardware.chips import L1_ALIGNMENT
from engine.machine.python import accesses
from engine.machine.python.processor import Processor, Stall, Transfer
from engine.machine.python.table import DATAFLOW, Noc, Word, call, define
from engine.machine.python.trace import TracedCall
from engine.placement.pages import Accessor


def copies(processor: Processor, source: Word, target: Word, size: Word) -> Iterator[Effect]:
    """One effect for each size among the cores and the calls of a burst. A size of zero moves nothing."""
    shape = np.broadcast(processor.cores.bases, source, target, size).shape
    source, target = (side if np.shape(side) == shape else np.broadcast_to(side, shape) for side in (source, target))
    for own_size, chosen in _alike(processor, source, target, size):
        if not own_size:
            continue
        if chosen is None or chosen.all():
            yield processor.effect(COPY, Region(target, own_size), Region(source, own_size))
            continue
        lanes, items = np.nonzero(np.broadcast_to(chosen, shape))
        effect = processor.effect(COPY, *(Region(side[lanes, items, None], own_size) for side in (target, source)))
        effect.lanes = lanes
        yield effect


def _alike(processor: Processor, source: Word, target: Word, size: Word) -> list[tuple[int, np.ndarray | None]]:
    """Each size, and the items that have it. A region lies wholly in DRAM or wholly in L1, so those are parted too."""
    groups: list[tuple[int, np.ndarray | None]] = [(size, None)]
    if not isinstance(size, int):
        groups = [(each, size == each) for each in np.unique(size).tolist()]
    if processor.checked and source.size > 1:
        in_dram = is_dram(source >> NODE_SHIFT) | is_dram(target >> NODE_SHIFT)
        if in_dram.any() != in_dram.all():
            parted = [(each, side & (size == each)) for each, _ in groups for side in (in_dram, ~in_dram)]
            return [(each, chosen) for each, chosen in parted if chosen.any()]
    return groups


def start(processor: Processor, effect: Effect, act: Act, noc: int | None) -> None:
    noc, is_read = processor.noc_of(noc), act is Act.READ
    if processor.checked:
        local, remote = (effect.target, effect.sources[0]) if is_read else (effect.sources[0], effect.target)
        accesses.reach_own(processor, local, is_read, effect.lanes)
        accesses.reach(processor, remote, not is_read, effect.lanes)
        word = 0 if is_read or local.size != 4 else processor.execution.words_sent(effect)
        processor.note(act, effect.sources[0], effect.target, noc=noc, value=word, lanes=effect.lanes)
        _align(processor, effect, is_read)
    (processor.reads if is_read else processor.writes)[noc].append(Transfer(effect))


def _align(processor: Processor, effect: Effect, is_read: bool) -> None:
    """The NoC moves whole aligned words, so the bytes come from the target's place in the source's word."""
    source, target = effect.sources[0].addresses, effect.target.addresses
    from_dram = is_read and is_dram(source.item(0) >> NODE_SHIFT)
    alignment = processor.execution.chip.dram_alignment if from_dram else L1_ALIGNMENT
    if ((source - target) % alignment).any():
        effect.sources = (Region(source - source % alignment + target % alignment, effect.target.size),)
        accesses.reach(processor, effect.sources[0], False, effect.lanes)


def _land(processor: Processor, transfers: list[Transfer]) -> None:
    for transfer in transfers:
        processor.execution.perform(transfer.effect, transfer.payload)
    transfers.clear()


def land_before_signal(processor: Processor, noc: int, targets: np.ndarray) -> None:
    """What a kernel sends to one core on one NoC arrives in order. Its writes to other places are not hurried."""
    nodes, ahead = set((targets >> NODE_SHIFT).ravel().tolist()), []
    for transfer in reversed(processor.writes[noc]):
        own_nodes = (transfer.effect.target.addresses >> NODE_SHIFT).ravel().tolist()
        if not nodes.isdisjoint(own_nodes):
            nodes.update(own_nodes)
            ahead.append(transfer)
    landed = set(ahead)
    processor.writes[noc] = [transfer for transfer in processor.writes[noc] if transfer not in landed]
    _land(processor, ahead[::-1])


def deliver(processor: Processor) -> bool:
    """Every transfer lands in the end, with or without a barrier. That is shown as a step of its kernel."""
    if not any(processor.reads + processor.writes):
        return False
    processor.tracer.calls.insert(processor.position, TracedCall("transfers_land", *processor.line, ()))
    return processor.advance()


def _transfers_land(processor: Processor) -> None:
    for transfers in processor.writes + processor.reads:
        _land(processor, transfers)


define("transfers_land", _transfers_land, roles=())


def _page_address(processor: Processor, page: Word, accessor: Accessor, offset: Word) -> Word:
    """A page past a tensor's end may well lie in another tensor, so only its number can tell."""
    if processor.checked:
        near = processor.execution.buffers_between(accessor.pages.in_dram, accessor.address, accessor.address + 1)
        buffer = next(iter(near), None)
        pages = np.atleast_2d(page)
        is_its_own = buffer and (buffer.address, buffer.pages) == (accessor.address, accessor.pages)
        if buffer and is_its_own and (stray := (pages < 0) | (pages >= buffer.page_count)).any():
            at = accesses.first_flagged(stray)
            processor.report(
                "out-of-bounds",
                f"{processor.call_name} names page {pages[at]} of {buffer.describe()}, which has "
                f"{buffer.page_count} pages.",
                "Check the first page and the page count that this core is given.",
                lane=at[0],
            )
    return accessor.get_noc_addr(page, offset)


@call(DATAFLOW, "noc_async_read_one_packet")
def noc_async_read(processor: Processor, source: Word, l1: Word, size: Word, noc: Noc = None) -> None:
    """Start a read from a NoC address into this core's L1."""
    for effect in copies(processor, source, processor.cores.bases + l1, size):
        start(processor, effect, Act.READ, noc)


@call(DATAFLOW, "noc_async_write_one_packet")
def noc_async_write(processor: Processor, l1: Word, target: Word, size: Word, noc: Noc = None) -> None:
    """Start a write from this core's L1 to a NoC address."""
    for effect in copies(processor, processor.cores.bases + l1, target, size):
        start(processor, effect, Act.WRITE, noc)


@call(DATAFLOW, "noc_async_read_tile")
def noc_async_read_page(
    processor: Processor, page: Word, accessor: Accessor, l1: Word, offset: Word = 0, noc: Noc = None
) -> None:
    """Start a read of one aligned page of a tensor."""
    noc_async_read(processor, _page_address(processor, page, accessor, offset), l1, accessor.page_size, noc)


@call(DATAFLOW)
def noc_async_write_page(
    processor: Processor, page: Word, accessor: Accessor, l1: Word, size: int = 0, offset: Word = 0, noc: Noc = None
) -> None:
    """Start a write of one page of a tensor; size 0 means the aligned page size."""
    noc_async_write(processor, l1, _page_address(processor, page, accessor, offset), size or accessor.page_size, noc)


@call(DATAFLOW)
def noc_async_write_tile(processor: Processor, page: Word, accessor: Accessor, l1: Word, noc: Noc = None) -> None:
    """Deprecated: start a write of one whole page."""
    noc_async_write_page(processor, page, accessor, l1, noc=noc)


@call(DATAFLOW)
def noc_async_read_barrier(processor: Processor, noc: Noc = None) -> Stall | None:
    """Wait until this kernel's reads on one NoC have landed."""
    noc = processor.noc_of(noc)
    if processor.reads[noc] and not processor.released:
        return Stall.READ_BARRIER
    if processor.polls.repeats:
        processor.execution.polled += len(processor.reads[noc])
    _land(processor, processor.reads[noc])
    processor.note_barrier(Act.READ_BARRIER, noc)
    return None


@call(DATAFLOW)
def noc_async_write_barrier(processor: Processor, noc: Noc = None) -> Stall | None:
    """Wait until this kernel's writes on one NoC have landed."""
    noc = processor.noc_of(noc)
    if processor.writes[noc] and not processor.released:
        return Stall.WRITE_BARRIER
    _land(processor, processor.writes[noc])
    processor.note_barrier(Act.WRITE_BARRIER, noc)
    return None


@call(DATAFLOW)
def noc_async_writes_flushed(processor: Processor, noc: Noc = None) -> Stall | None:
    """Wait until this kernel's writes on one NoC have left L1. They may not have landed."""
    noc = processor.noc_of(noc)
    leaving = list(takewhile(lambda transfer: transfer.payload is None, reversed(processor.writes[noc])))
    if leaving and not processor.released:
        return Stall.WRITE_BARRIER
    for transfer in leaving:
        transfer.payload = processor.execution.read_early(transfer.effect)
    processor.note_barrier(Act.FLUSH, noc)
    return None


@call(DATAFLOW)
def noc_async_atomic_barrier(processor: Processor, noc: Noc = None) -> None:
    """Wait until this kernel's increments on one NoC have arrived."""
    processor.note_barrier(Act.ATOMIC_BARRIER, processor.noc_of(noc))


@call(DATAFLOW)
def noc_async_full_barrier(processor: Processor, noc: Noc = None) -> Stall | None:
    """The barriers of reads, writes and increments."""
    noc = processor.noc_of(noc)
    if (processor.reads[noc] or processor.writes[noc]) and not processor.released:
        return Stall.READ_BARRIER
    for barrier in (noc_async_read_barrier, noc_async_write_barrier, noc_async_atomic_barrier):
        barrier(processor, noc)
    return None
