"""Decides which kernel runs next. It is deterministic, with or without a seed, and it always ends."""

import random
from collections.abc import Callable
from functools import partial

from engine.machine.python.calls.noc import deliver
from engine.machine.python.execution import Execution
from engine.machine.python.overtaking import overtake
from engine.machine.python.processor import Processor, Stall


def run_to_rest(execution: Execution, chance: random.Random | None, progress: Callable[[], None]) -> None:
    """Run until every kernel has ended or is blocked for good, or until only some cores of a gang can go on."""
    processors = [processor for cores in execution.cores for processor in cores.processors]
    while True:
        if chance is None:
            moved = any([_run_gang(cores.processors, progress) for cores in execution.cores])  # noqa: C419
        else:
            moved = _run_shuffled(processors, chance, progress)
        if not moved and any(processor.is_partly_served for processor in processors):
            return
        # These come last, since waiting longest shows most of what a missing barrier or wait can do.
        if not moved and not any(sum(map(resort, processors)) for resort in _LAST_RESORTS):
            return


def _release(processor: Processor) -> bool:
    processor.released = True
    return processor.advance()


def _end(stall: Stall, processor: Processor) -> bool:
    return processor.stall is stall and _release(processor)


TO_UNBLOCK = (overtake, deliver)
_end_signalling = partial(_end, Stall.SIGNALLING)
_LAST_RESORTS = (_end_signalling, *TO_UNBLOCK, partial(_end, Stall.POLLING))


def run_to_waits(processors: list[Processor], chance: random.Random | None, progress: Callable[[], None]) -> None:
    """Run the kernels of one gang until each has ended or is blocked."""
    run = _run_gang if chance is None else partial(_run_shuffled, chance=chance)
    while run(processors, progress=progress) or sum(map(_end_signalling, processors)):
        pass


def _run_gang(processors: list[Processor], progress: Callable[[], None]) -> bool:
    """Barriers end only when nothing else can run: the latest that a transfer may land, and so the most telling."""
    moved = False
    while True:
        progress()
        if not sum(processor.advance() for processor in processors):
            waiting = [p for stall in (Stall.READ_BARRIER, Stall.WRITE_BARRIER) for p in processors if p.stall is stall]
            if not waiting:
                return moved
            _release(waiting[0])
        moved = True


def _run_shuffled(processors: list[Processor], chance: random.Random, progress: Callable[[], None]) -> bool:
    """One turn of a few calls for each kernel, in a random order. Says whether any can still move."""
    progress()
    alive = [processor for processor in processors if not processor.record.finished]
    chance.shuffle(alive)
    moved = False
    for processor in alive:
        processor.released = processor.stall in (Stall.READ_BARRIER, Stall.WRITE_BARRIER) and chance.random() < 0.5
        moved |= processor.advance(chance.choice((1, 2, 3, 8, 32)))
    return moved or any(processor.stall in (Stall.READ_BARRIER, Stall.WRITE_BARRIER) for processor in alive)
