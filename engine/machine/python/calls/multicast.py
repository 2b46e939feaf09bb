"""Writes to a rectangle of cores."""

import numpy as np

from engine.effects.effect import Region
from engine.effects.moves import COPY
from engine.events.tables import Act
from engine.hardware.addresses import NODE_SHIFT, OFFSET_MASK, noc_address, noc_node
from engine.machine.corners import corners_of, in_order, out_of_order
from engine.machine.python.calls.arguments import MULTICAST_SHIFT
from engine.machine.python.calls.noc import land_before_signal, start
from engine.machine.python.processor import Processor
from engine.machine.python.table import DATAFLOW, Noc, Word, call


def _rectangle(processor: Processor, address: int, noc: int, lane: int) -> list[int]:
    corners = corners_of(address >> MULTICAST_SHIFT, address >> NODE_SHIFT & 0xFFF)
    if corners != in_order(corners, noc):
        processor.halt(*out_of_order(processor.call_name, corners, noc), lane)
    x0, y0, x1, y1 = in_order(corners, noc=0)
    inside = (noc_node(x, y) for y in range(y0, y1 + 1) for x in range(x0, x1 + 1))
    return [node for node in inside if node in processor.execution.chip.core_at]


def _multicast(
    processor: Processor, l1: Word, target: Word, size: int, count: Word, noc: Noc, loopback: bool, signal: bool = False
) -> None:
    bases, noc = processor.cores.bases, processor.noc_of(noc)
    columns = (np.broadcast_to(word, bases.shape)[:, 0].tolist() for word in (bases, l1, target, count))
    for lane, (base, offset, address, expected) in enumerate(zip(*columns, strict=True)):
        nodes = [node for node in _rectangle(processor, address, noc, lane) if loopback or node != base >> NODE_SHIFT]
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
            effect = processor.effect(COPY, Region(targets, size), Region(np.array([[base + offset]]), size))
            effect.lanes = np.array([lane])
            start(processor, effect, Act.WRITE, noc)
            if signal:
                land_before_signal(processor, noc, targets)


@call(DATAFLOW)
def noc_async_write_multicast(
    processor: Processor, l1: Word, target: Word, size: int, num_dests: Word, linked: bool = False, noc: Noc = None
) -> None:
    """Start a write to a rectangle of cores. The sender is neither written nor counted."""
    _multicast(processor, l1, target, size, num_dests, noc, loopback=False)


@call(DATAFLOW)
def noc_async_write_multicast_loopback_src(
    processor: Processor, l1: Word, target: Word, size: int, num_dests: Word, linked: bool = False, noc: Noc = None
) -> None:
    """As noc_async_write_multicast, but the sender is written and counted."""
    _multicast(processor, l1, target, size, num_dests, noc, loopback=True)


@call(DATAFLOW)
def noc_semaphore_set_multicast(
    processor: Processor, address: Word, target: Word, num_dests: Word, linked: bool = False, noc: Noc = None
) -> None:
    """Copy this core's semaphore to a rectangle of cores, behind this kernel's earlier writes to them on that NoC."""
    _multicast(processor, address, target, 4, num_dests, noc, loopback=False, signal=True)


@call(DATAFLOW)
def noc_semaphore_set_multicast_loopback_src(
    processor: Processor, address: Word, target: Word, num_dests: Word, linked: bool = False, noc: Noc = None
) -> None:
    """As noc_semaphore_set_multicast, but the sender is written and counted."""
    _multicast(processor, address, target, 4, num_dests, noc, loopback=True, signal=True)
