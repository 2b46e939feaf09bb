"""The four circular-buffer calls."""

import numpy as np

from engine.effects.effect import Effect, Region
from engine.effects.moves import EXPIRE
from engine.events.states import CBState, CircularBuffer
from engine.hardware.addresses import OFFSET_MASK
from engine.machine.python.bounds import overlap, report_overshoot
from engine.machine.python.processor import Processor, Stall
from engine.machine.python.table import CB, call
from engine.machine.python.tracer import Tracer
from engine.program import COMPUTE

_SIDES = {
    "cb_push_back": ("producer", "push", "cb_reserve_back", "cb_pop_front"),
    "cb_pop_front": ("consumer", "pop", "cb_wait_front", "cb_push_back"),
}
PACK_CURSOR, REPEATED_WAITS = "pack cursor", "repeated waits"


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
    if processor.checked:
        _check_push(processor, ring, state, start, pages)
    pointer = processor.write_pointers[cb] = ring.advance(start, pages, processor.role == COMPUTE)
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
    if state.waited and processor.checked and (REPEATED_WAITS, cb) not in processor.notes:
        processor.notes[REPEATED_WAITS, cb] = processor.finding("cb-protocol", "", "", cb)
    if pages > state.waited:
        processor.cores[cb] = CBState(*state[:5], pages)
    return None


@call(on_trace=_trace_pop)
def cb_pop_front(processor: Processor, cb: CB, pages: int) -> None:
    """Hand pages back to the producer. Their bytes stay."""
    ring, state = processor.cores.cbs[cb], processor.cores[cb]
    start = processor.read_pointers[cb]
    if processor.checked:
        _check_pop(processor, ring, state, start, pages)
    pointer = processor.read_pointers[cb] = ring.advance(start, pages, processor.role == COMPUTE)
    waited = max(state.waited - pages, 0)
    processor.cores[cb] = CBState(
        state.write_pointer, pointer, state.received, state.acked + pages, state.reserved, waited
    )


def _check_push(processor: Processor, cb: CircularBuffer, state: CBState, start: int, pages: int) -> None:
    _check_turn(processor, cb, start, pages)
    reserves = processor.uses(cb.index, "cb_reserve_back") and not cb.aliased
    if state.received - state.acked + pages > cb.capacity or (reserves and pages > state.reserved):
        processor.report(
            "cb-protocol",
            f"The {processor.noun} pushes {pages} to {cb} having reserved {state.reserved}; "
            f"{state.filled} of its {cb.capacity} pages are filled.",
            f"Reserve as many pages as you push: cb_reserve_back({cb.index}, {pages}).",
            cb.index,
        )
    pushed = processor.cores.region(start, max(pages, 1) * cb.page_size)
    if late := next((read for read in processor.reads if overlap(read.target, pushed)), None):
        _report_in_flight(processor, cb, late, "pushes", "has not landed, so the consumer may see the old bytes")
    if fresh := processor.cores.fresh.pop(cb.index, None):
        _expire_gaps(processor, cb, pushed, fresh)


def _check_pop(processor: Processor, cb: CircularBuffer, state: CBState, start: int, pages: int) -> None:
    _check_turn(processor, cb, start, pages)
    if pages > state.received - state.acked or (pages > state.waited and not cb.aliased):
        processor.report(
            "cb-protocol",
            f"The {processor.noun} pops {pages} from {cb} having waited for {state.waited}; {state.received} were "
            f"pushed and {state.acked} popped before. A pop never blocks, so pages are skipped or the count "
            "underflows.",
            f"Pop only pages that you have waited for: cb_wait_front({cb.index}, {pages}).",
            cb.index,
        )
    popped = processor.cores.region(start, max(pages, 1) * cb.page_size)
    if late := next((write for write in processor.writes if overlap(write.sources[0], popped)), None):
        _report_in_flight(processor, cb, late, "pops", "has not left, so the producer may overwrite its source")


def _check_turn(processor: Processor, cb: CircularBuffer, start: int, pages: int) -> None:
    name = processor.call_name
    sharing = [other for other in processor.cores.processors if other.uses(cb.index, name)]
    if len(sharing) > 1 and processor.execution.is_news([("cb", cb.index)]):
        side, verb, opening, opposite = _SIDES[name]
        # The likelier intruder never waits for the pages, or works the CB's other side too.
        intruder = max(sharing[::-1], key=lambda one: not one.uses(cb.index, opening) or one.uses(cb.index, opposite))
        who = " and ".join(f"the {one.noun} at {one.line_of(name, cb.index)}" for one in sharing)
        what = f"{cb} has two {side}s: {who}. Each processor has its own pointer, so they lose track of one another."
        finding = processor.finding(
            "cb-protocol", what, f"Let one kernel {verb} it, or give each its own CB.", cb.index
        )
        if not processor.tracer.lockstep:
            finding.file, finding.line = intruder.line_of(name, cb.index)
        processor.execution.findings.append(finding)
    if start + pages * cb.page_size > cb.end or pages < 0:
        report_overshoot(processor, cb, start, pages)


def _report_in_flight(processor: Processor, cb: CircularBuffer, transfer: Effect, verb: str, trouble: str) -> None:
    barrier = (
        "noc_async_read_barrier()" if verb == "pushes" else "noc_async_write_barrier() or noc_async_writes_flushed()"
    )
    processor.report(
        "missing-barrier",
        lambda: f"The {processor.noun} {verb} {cb} while its {processor.describe_tick(transfer.issued)} {trouble}.",
        f"Call {barrier} before {processor.call_name}.",
        cb.index,
        topic=barrier,
    )


def _expire_gaps(processor: Processor, cb: CircularBuffer, pushed: Region, fresh: list[Region]) -> None:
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
