"""Runs one program from launch to end, and records it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from engine.collecting import collecting_afterwards
from engine.effects.effect import Effect, Region
from engine.effects.marks import DATA
from engine.effects.moves import STORE
from engine.events.states import DST, CircularBuffer
from engine.hardware.addresses import noc_address
from engine.machine.python import deadlock, scheduler
from engine.machine.python.calls.buffers import REPEATED_WAITS
from engine.machine.python.calls.dst import misuse
from engine.machine.python.calls.local import little_endian
from engine.machine.python.calls.noc import land
from engine.machine.python.calls.semaphores import get_semaphore
from engine.machine.python.execution import Execution, Halt
from engine.machine.python.gangs import form_gangs
from engine.machine.python.processor import Cores, Processor
from engine.machine.python.tracer import watchdog
from engine.program import Program


@collecting_afterwards()
def execute(execution: Execution, program: Program, seed: int | None, progress: Callable[[], None]) -> None:
    """Raises Halt at a deadlock or a fatal fault. Whatever happens, the launch is left whole."""
    try:
        with np.errstate(all="ignore"), watchdog(enabled=not program.lockstep):
            _set_semaphores(execution, program)
            for traced in form_gangs(program, execution.layout, execution.chip, merge=seed is None):
                Cores(execution, traced)
            scheduler.run_to_rest(execution, seed, progress)
            if stuck := deadlock.diagnose(execution):
                raise Halt(stuck)
            for cores in execution.cores:
                for processor in cores.processors:
                    _finish(processor)
    finally:
        _close(execution)


def _set_semaphores(execution: Execution, program: Program) -> None:
    for semaphore in program.semaphores:
        nodes = np.array([[execution.chip.node_of[core] for core in semaphore.cores.cores()]])
        words = Region(noc_address(nodes, get_semaphore(semaphore.id)), 4)
        effect = Effect(STORE, words, immediate=little_endian(semaphore.initial_value, 4))
        execution.perform(effect)
        effect.tick = effect.issued = -1


def _finish(processor: Processor) -> None:
    """Checks on what a kernel leaves behind, reported at its last call."""
    execution, found = processor.execution, len(processor.execution.findings)
    for transfers, kind in ((processor.reads, "read"), (processor.writes, "write")):
        if transfers:
            barrier = f"noc_async_{kind}_barrier()"
            what = f"The {processor.noun} ends while its {processor.describe_tick(transfers[-1].issued)} is in flight."
            processor.report("missing-barrier", what, f"Call {barrier} before the kernel ends.", topic=barrier)
            late = list(transfers)
            land(processor, transfers)
            for transfer in late:
                transfer.tick = _last_tick(processor)
    if processor.tracer.is_compute and processor.cores[DST].sections:
        misuse(processor, "The compute kernel ends without releasing DST, so the next program hangs.")
    for finding in execution.findings[found:]:
        finding.step = execution.launch.step_of_call(execution.trace.first_calls[_last_tick(processor)])
    for cb in processor.cores.cbs.values():
        _check_leftovers(processor, cb)


def _check_leftovers(processor: Processor, cb: CircularBuffer) -> None:
    """Data that was pushed and never seen, by a consumer that waited again before it popped: a pop is missing."""
    execution, state, repeated = (
        processor.execution,
        processor.cores[cb.index],
        processor.notes.get((REPEATED_WAITS, cb.index)),
    )
    if not repeated or not execution.shadow or state.received - state.acked <= state.waited or cb.aliased:
        return
    unseen = processor.cores.region(cb.address + (state.received - 1) % cb.capacity * cb.page_size, cb.page_size)
    if (execution.shadow.read(unseen) & DATA).any() and execution.is_news([("cb", cb.index)]):
        what = (
            f"The {processor.noun} waits on {cb} again without popping what it has used, so it sees the same pages "
            f"twice: {state.received} were pushed and {state.acked} popped, and the last was never seen.{repeated.what}"
        )
        execution.findings.append(
            replace(repeated, what=what, advice=f"Call cb_pop_front({cb.index}, …) after each use.")
        )


def _last_tick(processor: Processor) -> int:
    return processor.execution.trace.last_ticks[processor.number]


def _close(execution: Execution) -> None:
    """Keep only the calls that were reached, and no effect of a call that was cut short."""
    trace = execution.trace
    while trace.effects and trace.effects[-1].tick >= len(trace.ticks):
        trace.effects.pop()
    for cores in execution.cores:
        for processor in cores.processors:
            del processor.record.calls[processor.position + 1 :]
        cores.processors.clear()
    execution.cores.clear()
