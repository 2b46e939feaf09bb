"""Decides which kernel runs next. It is deterministic, with or without a seed, and it always ends."""

import random
from collections.abc import Callable

from engine.machine.python.execution import Execution
from engine.machine.python.processor import Processor, Stall


def run_to_rest(execution: Execution, seed: int | None, progress: Callable[[], None]) -> None:
    """Run until every kernel has ended or is blocked for good."""
    processors = [processor for cores in execution.cores for processor in cores.processors]
    if seed is not None:
        _shuffled(processors, random.Random(f"{seed} {execution.launch.op}"), progress)
    while True:
        moved = [_run_gang(cores.processors, progress) for cores in execution.cores]
        if not any(moved) and not sum(_release(p) for p in processors if p.stall is Stall.POLLING):
            return


def _release(processor: Processor) -> bool:
    processor.released = True
    return processor.advance()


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


def _shuffled(processors: list[Processor], chance: random.Random, progress: Callable[[], None]) -> None:
    """A few calls at a time from kernels picked at random, until no pick moves."""
    while True:
        progress()
        alive = [processor for processor in processors if not processor.record.finished]
        chance.shuffle(alive)
        moved = False
        for processor in alive:
            processor.released = chance.random() < 0.5
            moved |= processor.advance(chance.choice((1, 2, 3, 8, 32)))
        if not moved and all(processor.stall in (None, Stall.BLOCKED, Stall.POLLING) for processor in alive):
            return
