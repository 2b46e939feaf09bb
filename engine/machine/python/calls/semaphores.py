"""Semaphores: 32-bit words in L1 that cores set, add to and wait on."""

import numpy as np

from engine.effects.effect import Region
from engine.effects.moves import INCREMENT, STORE
from engine.errors import require
from engine.hardware.chips import SEMAPHORE_BASE, SEMAPHORE_PITCH, SEMAPHORES
from engine.machine.python import bounds
from engine.machine.python.calls.local import little_endian
from engine.machine.python.calls.noc import land, multicast
from engine.machine.python.processor import Processor, Stall
from engine.machine.python.table import DATAFLOW, Word, call, query


@query
def get_semaphore(id: int) -> int:
    """Its address in L1."""
    require(0 <= id < SEMAPHORES, f"Semaphore id {id} exceeds max value {SEMAPHORES - 1}")
    return SEMAPHORE_BASE + id * SEMAPHORE_PITCH


def semaphore_values(processor: Processor, address: Word) -> np.ndarray:
    word = processor.cores.region(address, 4)
    bounds.require_memory(processor, word)
    return processor.execution.memory.read(word).view(np.uint32)[..., 0]


@call(DATAFLOW)
def noc_semaphore_set(processor: Processor, address: Word, value: Word) -> None:
    """Store into this core's semaphore."""
    word = processor.cores.region(address, 4)
    bounds.require_memory(processor, word)
    processor.perform(STORE, word, immediate=little_endian(value, 4))


@call(DATAFLOW)
def noc_semaphore_wait(processor: Processor, address: Word, value: Word) -> Stall | None:
    """Wait until this core's semaphore equals the value."""
    return None if (semaphore_values(processor, address) == value).all() else Stall.BLOCKED


@call(DATAFLOW)
def noc_semaphore_wait_min(processor: Processor, address: Word, value: Word) -> Stall | None:
    """Wait until this core's semaphore is at least the value."""
    return None if (semaphore_values(processor, address) >= value).all() else Stall.BLOCKED


@call(DATAFLOW)
def noc_semaphore_inc(processor: Processor, target: Word, amount: Word, noc: int = 0) -> None:
    """Add to a semaphore at a NoC address. It follows this kernel's earlier writes, as on one NoC."""
    land(processor, processor.writes)
    targets, amounts = (np.broadcast_to(word, processor.cores.bases.shape) for word in (target, amount))
    bounds.require_memory(processor, Region(targets, 4))
    if (targets % 4).any():
        processor.report("misaligned", "noc_semaphore_inc needs a 4-byte aligned address.", "Use get_semaphore(id).")
    # One effect a core, since they may all add to the same word.
    for lane in range(len(targets)):
        word = Region(targets[lane : lane + 1], 4)
        effect = processor.effect(INCREMENT, word, word, immediate=little_endian(amounts[lane : lane + 1], 4))
        effect.lanes = np.array([lane])
        processor.execution.perform(effect)


@call(DATAFLOW)
def noc_async_atomic_barrier(processor: Processor, noc: int = 0) -> None:
    """Wait until this kernel's increments have arrived."""


@call(DATAFLOW)
def noc_semaphore_set_multicast(
    processor: Processor, address: Word, target: Word, num_dests: Word, linked: bool = False, noc: int = 0
) -> None:
    """Copy this core's semaphore to a rectangle of cores, after this kernel's earlier writes."""
    multicast(processor, address, target, 4, num_dests, loopback=False)
    land(processor, processor.writes)


@call(DATAFLOW)
def noc_semaphore_set_multicast_loopback_src(
    processor: Processor, address: Word, target: Word, num_dests: Word, linked: bool = False, noc: int = 0
) -> None:
    """As noc_semaphore_set_multicast, but the sender is written and counted."""
    multicast(processor, address, target, 4, num_dests, loopback=True)
    land(processor, processor.writes)
