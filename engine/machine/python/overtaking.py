"""A compute kernel is three threads: while one is blocked, the others go on with their later calls."""

from itertools import count

from engine.events.log import COMPUTE_PARTS
from engine.events.states import DST, DstState
from engine.machine.python.processor import Processor, Stall
from engine.machine.python.table import CALLS
from engine.machine.python.trace import TracedCall

_FURTHEST = 4096  # How many calls one thread may leave for later, which bounds the search.
_NEED_A_SECTION = ("tile_regs_wait", "pack_tile", "pack_untilize_dest", "tile_regs_release")


def overtake(processor: Processor) -> bool:
    """Makes every call that the kernel's other threads can make, and says whether there was one."""
    moved = False
    while processor.tracer.is_compute and processor.stall is Stall.BLOCKED and _bring_forward(processor):
        moved |= processor.advance()
    return moved


def _bring_forward(processor: Processor) -> bool:
    calls, start = processor.tracer.calls, processor.position
    blocked: set[str] = set()
    for position in count(start):
        if position == len(calls) and not processor.tracer.finished:
            processor.tracer.resume()
        if position == len(calls) or position - start > _FURTHEST or len(blocked) == len(COMPUTE_PARTS):
            break
        parts = CALLS[calls[position].name].parts
        if position > start and parts and blocked.isdisjoint(parts) and _is_ready(processor, calls[position]):
            calls.insert(start, calls.pop(position))
            return True
        blocked |= parts
    return False


def _is_ready(processor: Processor, call: TracedCall) -> bool:
    name, _, _, arguments = call
    cores = processor.cores
    dst: DstState = cores[DST]
    if name == "cb_wait_front":
        return cores[arguments[0]].filled >= arguments[1]
    if name == "cb_reserve_back":
        return cores[arguments[0]].has_room(cores.cbs[arguments[0]], arguments[1])
    if name in ("tile_regs_acquire", "acquire_dst"):
        return len(dst.sections) < (1 if processor.config.full_sync else 2)
    if name in _NEED_A_SECTION:
        return len(dst.sections) > (1 if dst.computing else 0)
    return True
