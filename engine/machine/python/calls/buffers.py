"""The four circular-buffer calls."""

import numpy as np

from engine.effects.effect import Region
from engine.effects.moves import EXPIRE
from engine.events.states import CBState, CircularBuffer
from engine.hardware.addresses import OFFSET_MASK
from engine.machine.python.processor import Processor, Stall
from engine.machine.python.table import CB, call
from engine.machine.python.tracer import Tracer

PACK_CURSOR = "pack cursor"


def _trace_push(tracer: Tracer, cb: int, pages: int) -> None:
    tracer.write_pointers[cb] = tracer.cbs[cb].advance(tracer.write_pointers[cb], pages, tracer.is_compute)


def _trace_pop(tracer: Tracer, cb: int, pages: int) -> None:
    tracer.read_pointers[cb] = tracer.cbs[cb].advance(tracer.read_pointers[cb], pages, tracer.is_compute)


@call()
def cb_reserve_back(processor: Processor, cb: CB, pages: int) -> Stall | None:
    """Wait until that many pages are free."""
    state: CBState = processor.cores[cb]
    if not state.has_room(processor.cores.cbs[cb], pages):
        return Stall.BLOCKED
    if pages > state.reserved:
        processor.cores[cb] = CBState(*state[:4], pages, state.waited)
    return None


@call(on_trace=_trace_push)
def cb_push_back(processor: Processor, cb: CB, pages: int) -> None:
    """Hand pages to the consumer."""
    ring, state = processor.cores.cbs[cb], processor.cores[cb]
    start = processor.write_pointers[cb]
    if (fresh := processor.cores.fresh.pop(cb, None)) and pages > 0:
        _expire_gaps(processor, ring, processor.cores.region(start, pages * ring.page_size), fresh)
    pointer = processor.write_pointers[cb] = ring.advance(start, pages, processor.tracer.is_compute)
    processor.notes[PACK_CURSOR, cb] = 0
    reserved = max(state.reserved - pages, 0)
    processor.cores[cb] = CBState(
        pointer, state.read_pointer, state.received + pages, state.acked, reserved, state.waited
    )


@call()
def cb_wait_front(processor: Processor, cb: CB, pages: int) -> Stall | None:
    """Wait until that many pages are filled."""
    state: CBState = processor.cores[cb]
    if state.filled < pages:
        return Stall.BLOCKED
    if pages > state.waited:
        processor.cores[cb] = CBState(*state[:5], pages)
    return None


@call(on_trace=_trace_pop)
def cb_pop_front(processor: Processor, cb: CB, pages: int) -> None:
    """Hand pages back to the producer. Their bytes stay."""
    ring, state = processor.cores.cbs[cb], processor.cores[cb]
    start = processor.read_pointers[cb]
    pointer = processor.read_pointers[cb] = ring.advance(start, pages, processor.tracer.is_compute)
    waited = max(state.waited - pages, 0)
    processor.cores[cb] = CBState(
        state.write_pointer, pointer, state.received, state.acked + pages, state.reserved, waited
    )


def _expire_gaps(processor: Processor, cb: CircularBuffer, pushed: Region, fresh: list[Region]) -> None:
    """What a page still holds of its last lap, between the bytes that were written in this one, is stale."""
    first = fresh[0]
    if len(fresh) == 1 and first.size == pushed.size and np.array_equal(first.addresses, pushed.addresses):
        return
    if (pushed.addresses.item(0) & OFFSET_MASK) + pushed.size > cb.end:
        return
    origins = pushed.addresses[:, 0]
    order = origins.argsort()
    edges = np.zeros((len(origins), pushed.size + 1), np.int16)
    for region in fresh:
        starts = region.addresses.ravel()
        lanes = order[(origins[order] | OFFSET_MASK).searchsorted(starts)]
        for distance, change in ((0, 1), (region.size, -1)):
            np.add.at(edges, (lanes, np.clip(starts + distance - origins[lanes], 0, pushed.size)), change)
    gaps = (edges.cumsum(axis=1, dtype=np.int16)[:, :-1] == 0).reshape(len(origins), -1, cb.page_size)
    gaps &= ~gaps.all(axis=2, keepdims=True)
    if gaps.any():
        pages = Region(pushed.addresses + np.arange(gaps.shape[1]) * cb.page_size, cb.page_size)
        processor.perform(EXPIRE, pages, pages, immediate=gaps.view(np.uint8))
