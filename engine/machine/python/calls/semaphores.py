"""Semaphores: 32-bit words in L1 that cores set, add to and wait on."""

import numpy as np

from engine.effects.effect import Region
from engine.effects.moves import INCREMENT, STORE
from engine.errors import require
from engine.events.tables import Act
from engine.hardware.chips import SEMAPHORE_BASE, SEMAPHORE_PITCH, SEMAPHORES
from engine.machine.python import accesses
from engine.machine.python.calls.local import little_endian
from engine.machine.python.calls.noc import land_before_signal
from engine.machine.python.processor import Processor, Stall
from engine.machine.python.table import DATAFLOW, Noc, Word, call, query

_UNANSWERED = "unanswered increment"


@query
def get_semaphore(id: int) -> int:
    """Its address in L1."""
    require(0 <= id < SEMAPHORES, f"Semaphore id {id} exceeds max value {SEMAPHORES - 1}")
    return SEMAPHORE_BASE + id * SEMAPHORE_PITCH


def _values(processor: Processor, address: Word) -> np.ndarray:
    word = processor.cores.region(address, 4)
    if processor.checked:
        accesses.reach(processor, word, writes=False)
    return processor.execution.memory.read(word).view(np.uint32)[..., 0]


def _wait(processor: Processor, is_met: np.ndarray) -> Stall | None:
    if not is_met.all():
        return Stall.BLOCKED
    processor.notes.pop(_UNANSWERED, None)
    return None


@call(DATAFLOW)
def noc_semaphore_set(processor: Processor, address: Word, value: Word) -> None:
    """Store into this core's semaphore."""
    word = processor.cores.region(address, 4)
    accesses.note_scalar(processor, word, writes=True, value=value)
    processor.perform(STORE, word, immediate=little_endian(value, 4))


@call(DATAFLOW)
def noc_semaphore_wait(processor: Processor, address: Word, value: Word) -> Stall | None:
    """Wait until this core's semaphore equals the value."""
    return _wait(processor, _values(processor, address) == value)


@call(DATAFLOW)
def noc_semaphore_wait_min(processor: Processor, address: Word, value: Word) -> Stall | None:
    """Wait until this core's semaphore is at least the value."""
    return _wait(processor, _values(processor, address) >= value)


@call(DATAFLOW)
def noc_semaphore_inc(processor: Processor, target: Word, amount: Word, noc: Noc = None) -> Stall | None:
    """Add to a semaphore at a NoC address, behind this kernel's earlier writes to that core on that NoC."""
    # A kernel that waits for one value would see it on the chip, so it gets a turn before the count moves on.
    if _UNANSWERED in processor.notes and not processor.released:
        return Stall.SIGNALLING
    processor.notes[_UNANSWERED] = True
    noc = processor.noc_of(noc)
    targets, amounts = (np.broadcast_to(word, processor.cores.bases.shape) for word in (target, amount))
    if processor.checked:
        accesses.reach(processor, Region(targets, 4), writes=True)
    if (targets % 4).any():
        processor.report("misaligned", "noc_semaphore_inc needs a 4-byte aligned address.", "Use get_semaphore(id).")
    land_before_signal(processor, noc, targets)
    # Cores that add to the same word take turns.
    together = isinstance(amount, int) and len(set(targets[:, 0].tolist())) == len(targets)
    for lanes in [np.arange(len(targets))] if together else np.arange(len(targets))[:, None]:
        words = Region(targets[lanes], 4)
        effect = processor.effect(INCREMENT, words, words, immediate=little_endian(amounts[lanes], 4))
        effect.lanes = lanes
        processor.note(Act.INCREMENT, words, words, noc=noc, value=int(amounts[lanes[0], 0]), lanes=lanes)
        processor.execution.perform(effect)
    return None
