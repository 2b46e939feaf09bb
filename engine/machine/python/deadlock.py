"""When nothing can run: who waits for whom, and which wait is the root of the others."""

from dataclasses import dataclass, replace

import numpy as np

from engine.events.states import CBState
from engine.hardware.chips import SEMAPHORE_BASE, SEMAPHORE_PITCH
from engine.machine.python.calls.semaphores import semaphore_values
from engine.machine.python.execution import Execution
from engine.machine.python.processor import Processor
from engine.recording.findings import Finding
from engine.recording.launches import Wait

# How sure we are that a wait is the cause, the surest first.
_IMPOSSIBLE, _NEVER_DONE, _EXITED, _ABANDONED, _CYCLE = range(5)


@dataclass
class _Stuck:
    processor: Processor
    resource: str
    ledger: str
    advice: str
    on: list[Processor]
    rank: int
    cb: int | None = None
    lane: int = 0


def diagnose(execution: Execution) -> Finding | None:
    """Record the wait-for graph, and give the finding for its root."""
    everyone = [processor for cores in execution.cores for processor in cores.processors]
    stuck = [_stuck(processor, everyone) for processor in everyone if not processor.record.finished]
    if not stuck:
        return None
    root = min(stuck, key=lambda wait: wait.rank)
    first = execution.trace.first_threads
    execution.launch.waits = [
        Wait(first[w.processor.number], w.resource, w.ledger, tuple(first[p.number] for p in w.on), w is root)
        for w in stuck
    ]
    what = root.ledger
    behind = [wait for wait in stuck if wait is not root and wait.processor.cores is root.processor.cores]
    if root.rank == _CYCLE and behind:
        what += " " + " ".join(wait.ledger for wait in behind)
    elif behind:
        others = " and the ".join(wait.processor.noun for wait in behind)
        what += f" The {others} {'are' if len(behind) > 1 else 'is'} only stuck behind it."
    finding = root.processor.finding("deadlock", what[0].upper() + what[1:], root.advice, root.cb, root.lane)
    return replace(finding, step=execution.launch.last_step)


def _stuck(processor: Processor, everyone: list[Processor]) -> _Stuck:
    name, _, _, args = processor.tracer.calls[processor.position]
    if name in ("cb_wait_front", "cb_reserve_back"):
        return _on_cb(processor, name == "cb_wait_front", *args)
    others = [other for other in everyone if other is not processor and not other.record.finished]
    values = semaphore_values(processor, args[0])
    address = int(np.ravel(args[0])[0])
    number, misfit = divmod(address - SEMAPHORE_BASE, SEMAPHORE_PITCH)
    resource = f"semaphore {number}" if not misfit and 0 <= number < 16 else f"the word at {address:#x}"
    if name == "l1_load":
        lane, wanted = 0, "to change"
    else:
        goal = np.broadcast_to(args[1], values.shape)
        lane = int(np.argmax(values < goal if name.endswith("min") else values != goal))
        wanted = f"to {'reach' if name.endswith('min') else 'equal'} {goal[lane, 0]}"
    signalling = [
        p
        for p in others
        if any(
            call[0].startswith(("noc_semaphore_inc", "noc_semaphore_set_m")) for call in p.tracer.calls[p.position :]
        )
    ]
    prospect = "those that would signal are stuck too" if signalling else "no kernel will signal it"
    ledger = (
        f"The {processor.noun} on core {processor.cores.record.cores[lane]} waits at {processor.line} for {resource} "
        f"{wanted}; it holds {values[lane, 0]}, and "
        f"{prospect}."
    )
    advice = "Check the count, the NoC coordinates that the sender uses, and that a reset cannot erase a signal."
    return _Stuck(processor, resource, ledger, advice, signalling[:8], _CYCLE if signalling else _EXITED, lane=lane)


def _on_cb(processor: Processor, consuming: bool, index: int, pages: int) -> _Stuck:
    cb = processor.cores.cbs[index]
    state: CBState = processor.cores[index]
    needed, verb, count = (
        ("cb_push_back", "pushed", state.received) if consuming else ("cb_pop_front", "popped", state.acked)
    )
    partners = [other for other in processor.cores.processors if other.uses(index, needed)]
    wish = f"{pages} {'' if consuming else 'free '}page{'s' * (pages != 1)}"
    ledger = f"The {processor.noun} waits at {processor.line} for {wish} on {cb}"
    totals = f"{state.received} pushed, {state.acked} popped, room for {cb.capacity}"
    advice = f"Make the pushes and pops of {cb} add up on both sides."
    if pages > cb.capacity:
        rank, ledger = _IMPOSSIBLE, f"{ledger}, which holds only {cb.capacity}."
        advice = f"Give {cb} at least {pages} pages, or ask for fewer at a time."
    elif not partners:
        rank = _NEVER_DONE
        readers = [other for other in processor.cores.processors if other.uses(index, "cb_wait_front")]
        if consuming or not readers:
            ledger += f", which is never {verb} ({totals})."
        else:
            line = readers[0].line_of("cb_wait_front", index)
            ledger += f", which is pushed and never popped ({totals}); the {readers[0].noun} waits on it at {line}."
        advice = f"Call {needed}({index}, …) in the kernel that {'fills' if consuming else 'consumes'} it."
        # A consumer that waits on something else first may only not have been traced that far.
        if any(not other.tracer.finished and other is not processor for other in processor.cores.processors):
            rank = _ABANDONED if consuming or not readers else _NEVER_DONE
    else:
        partner = partners[0]
        finished = all(other.record.finished for other in partners)
        fate = (
            "exited"
            if finished
            else "is itself the one waiting"
            if partner is processor
            else f"is stuck at {partner.line}"
        )
        ledger += f"; the {partner.noun} {verb} {count} at {partner.line_of(needed, index)} and {fate} ({totals})."
        to_come = any(
            call[:1] + call[3][:1] == (needed, index)
            for p in partners
            for call in p.tracer.calls[p.position :]
            if call[0] == needed
        )
        rank = _EXITED if finished else _CYCLE if to_come or not partner.tracer.finished else _ABANDONED
    return _Stuck(processor, str(cb), ledger, advice, partners, rank, index)
