"""Semaphores: 32-bit words in L1 that cores set, add to and wait on."""

import operator
from collections.abc import Callable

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

_UNANSWERED, _LAST_WAIT = "unanswered increment", "last wait"


@query
def get_semaphore(id: int) -> int:
    """Its address in L1."""
    require(0 <= id < SEMAPHORES, f"Semaphore id {id} exceeds max value {SEMAPHORES - 1}")
    return SEMAPHORE_BASE + id * SEMAPHORE_PITCH


def _wait(processor: Processor, address: Word, value: Word, is_met: Callable[..., np.ndarray]) -> Stall | None:
    execution, word = processor.execution, processor.cores.region(address, 4)
    if processor.checked and processor.notes.get(_LAST_WAIT) != processor.position:
        processor.notes[_LAST_WAIT] = processor.position
        accesses.reach(processor, word, writes=False)
    # A rehearsal has no values to look at, and is told when to go on.
    if execution.held_back is not None and not processor.released:
        return Stall.BLOCKED
    if execution.held_back is None and not (met := is_met(execution.words_in(word), value)).all():
        processor.is_partly_served = bool(met.any())
        return Stall.BLOCKED
    processor.is_partly_served = False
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
    return _wait(processor, address, value, operator.eq)


@call(DATAFLOW)
def noc_semaphore_wait_min(processor: Processor, address: Word, value: Word) -> Stall | None:
    """Wait until this core's semaphore is at least the value."""
    return _wait(processor, address, value, operator.ge)


@call(DATAFLOW)
def noc_semaphore_inc(processor: Processor, target: Word, amount: Word, noc: Noc = None) -> Stall | None:
    """Add to a semaphore at a NoC address, behind this kernel's earlier writes to that core on that NoC."""
    # A kernel that waits for one value would see it on the chip, so it gets a turn before the count moves on.
    if _UNANSWERED in processor.notes and not processor.released:
        return Stall.SIGNALLING
    processor.notes[_UNANSWERED] = True
    noc = processor.noc_of(noc)
    targets = np.broadcast_to(target, processor.cores.bases.shape)
    if processor.checked:
        accesses.reach(processor, Region(targets, 4), writes=True)
    if (targets % 4).any():
        processor.report("misaligned", "noc_semaphore_inc needs a 4-byte aligned address.", "Use get_semaphore(id).")
    land_before_signal(processor, noc, targets)
    words = Region(targets, 4)
    processor.note(Act.INCREMENT, words, words, noc=noc, value=amount)
    effect = processor.effect(INCREMENT, words, words, immediate=little_endian(amount, 4))
    # Cores that add to the same word take turns.
    together = len(set(targets[:, 0].tolist())) == len(targets)
    for part in [effect] if together else [effect.part([lane]) for lane in range(len(targets))]:
        processor.execution.perform(part)
    return None
