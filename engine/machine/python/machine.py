"""Runs a program of Python kernels from launch to end."""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from engine.effects.effect import Effect, Region
from engine.effects.moves import STORE
from engine.events.states import DST
from engine.garbage_collector import collector_paused
from engine.hardware.addresses import noc_address
from engine.machine.interface import ChipState, Conditions, Outcome, only_program
from engine.machine.python import scheduler
from engine.machine.python.calls.dst import misuse
from engine.machine.python.calls.local import little_endian
from engine.machine.python.calls.semaphores import get_semaphore
from engine.machine.python.execution import Execution, Halt
from engine.machine.python.expansion import expand
from engine.machine.python.gangs import AWAITS, Traced, form_gangs
from engine.machine.python.processor import Cores, Processor
from engine.machine.python.turns import Turns
from engine.machine.python.watchdog import watchdog
from engine.program import Program
from engine.recording.deferred import DeferredWrites


class PythonMachine:
    def run(self, programs: Sequence[Program], chips: Sequence[ChipState], conditions: Conditions) -> Outcome:
        program, state = only_program(programs, chips)
        execution, halt, interruption = Execution(state, conditions.checked), None, None
        chance = None if conditions.schedule is None else random.Random(f"{conditions.schedule} {conditions.op}")
        try:
            _execute(execution, program, chance, lambda: conditions.progress("", execution.steps))
        except Halt as stopped:
            halt = stopped.fault
        except BaseException as error:
            interruption = error
        trace, deferred = execution.trace, DeferredWrites(execution.trace.effects)
        files = {file for one in trace.threads for file in (one.home.file, *(call.file for call in one.calls))}
        return Outcome(
            trace.first_calls[-1],
            partial(expand, trace, deferred, state.chip, program.by_user),
            all(thread.finished for thread in trace.threads),
            execution.faults,
            halt,
            interruption,
            sorted(files),
            held_bytes=trace.nbytes,
            deferred=deferred,
            used_matrix_unit=execution.used_matrix_unit,
            packed_formats=execution.packed_formats,
            operands=execution.operands,
            written=execution.written,
            marks_of=execution.marks_of,
        )


@collector_paused()
def _execute(
    execution: Execution, program: Program, chance: random.Random | None, progress: Callable[[], None]
) -> None:
    """Raises Halt at a fatal fault, and returns at a deadlock. Whatever happens, the trace is left whole."""
    try:
        with np.errstate(all="ignore"), watchdog(enabled=not program.lockstep):
            gangs, singles = form_gangs(program, program.layout, execution.chip, chance)
            if singles:
                execution.keep_undo_log()
            processors = _start(execution, program, [gang.copy() for gang in gangs] if singles else gangs)
            scheduler.run_to_rest(execution, chance, progress)
            if singles and any(map(_may_wait_for_itself, processors)):
                execution.undo()
                execution.keep_undo_log()
                processors = _start(execution, program, gangs)
                if not _run_in_turns(execution, chance, progress):
                    processors = _start(execution, program, singles)
                    scheduler.run_to_rest(execution, chance, progress)
            for processor in processors:
                _check_ending(processor)
    finally:
        _close(execution)


def _start(execution: Execution, program: Program, gangs: list[Traced]) -> list[Processor]:
    _set_semaphores(execution, program)
    return [processor for traced in gangs for processor in Cores(execution, traced).processors]


def _run_in_turns(execution: Execution, chance: random.Random | None, progress: Callable[[], None]) -> bool:
    """Unless every kernel ends, nothing is kept: only cores that run apart show just where each of them stops."""
    has_ended = False
    try:
        with suppress(Halt):
            has_ended = Turns(execution, chance, progress).run()
    finally:
        if not has_ended:
            execution.undo()
    return has_ended


def _may_wait_for_itself(processor: Processor) -> bool:
    """A gang's wait ends only for all its cores at once, which is never if one of them waits for another."""
    return not processor.record.finished and len(processor.cores.bases) > 1 and processor.call_name in AWAITS


def _set_semaphores(execution: Execution, program: Program) -> None:
    for semaphore in program.semaphores:
        cores, address = semaphore.cores.cores(), get_semaphore(semaphore.id)
        words = Region(noc_address(np.array([[execution.chip.node_of[core] for core in cores]]), address), 4)
        effect = Effect(STORE, words, immediate=little_endian(semaphore.initial_value, 4))
        execution.perform(effect)
        effect.tick = effect.issued = -1
        for core in cores:
            execution.trace.actions.semaphores.setdefault(core, {})[semaphore.id] = address


def _check_ending(processor: Processor) -> None:
    execution, record = processor.execution, processor.record
    if not record.finished and processor.call_name == "l1_load":
        addresses = processor.cores.bases + processor.tracer.calls[processor.position].arguments[0]
        for core, address in zip(processor.cores.record.cores, addresses[:, 0].tolist(), strict=True):
            execution.trace.actions.spins[core, record.role] = address
    if record.finished and processor.tracer.is_compute and processor.cores[DST].sections:
        found = len(execution.faults)
        misuse(processor, "The compute kernel ends without releasing DST, so the next program hangs.")
        for fault in execution.faults[found:]:
            fault.call = execution.trace.first_calls[execution.trace.last_ticks[processor.number]]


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
    if trace.call_numbers is not None:
        for fault in execution.faults:
            fault.call = trace.call_numbers.item(fault.call or 0)
    execution.commit()
