"""A running gang of cores, and the processor that runs each of its kernels."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from engine import limits
from engine.effects.effect import Effect, Region, Rule
from engine.events.tables import Act
from engine.hardware.addresses import NODE_SHIFT, Word
from engine.machine.interface import Fault
from engine.machine.python.actions import GangAction
from engine.machine.python.execution import Execution, Halt, Payload
from engine.machine.python.gangs import Traced
from engine.machine.python.polling import Polls
from engine.machine.python.polling import Stall as Stall
from engine.machine.python.table import CALLS
from engine.machine.python.trace import Gang, GangThread
from engine.machine.python.tracer import Tracer
from engine.placement.allocator import Line
from engine.program import WRITER
from engine.sources import user_frame

_CALLS_SHOWN = 2000  # of a kernel whose trace has already passed the limit


@dataclass(eq=False, slots=True)
class Transfer:
    """One in flight. A write that has been flushed carries its bytes."""

    effect: Effect
    payload: Payload | None = None


class Cores:
    """The state that the processors of a gang share."""

    def __init__(self, execution: Execution, traced: Traced) -> None:
        self.execution, self.cbs = execution, traced.cbs
        self.record = Gang(traced.cores, traced.cbs)
        self.bases = np.array([execution.chip.node_of[core] for core in traced.cores], np.int64)[:, None] << NODE_SHIFT
        self.state: dict[Any, Any] = {}
        self.set_at: dict[Any, int] = {}
        self.fresh: dict[int, list[Region]] = {}  # The writes into each CB since its last push.
        self.processors = [Processor(self, tracer) for tracer in traced.tracers]
        execution.trace.gangs.append(self.record)
        execution.cores.append(self)

    def __getitem__(self, key: int | str) -> Any:
        return self.state[key] if key in self.state else self.record.initial(key)

    def __setitem__(self, key: int | str, value: Any) -> None:
        tick = self.set_at[key] = len(self.execution.trace.ticks)
        if value != self[key]:
            self.state[key] = value
            self.record.changes.append((tick, key, value))

    def region(self, offset: Word, size: int) -> Region:
        """Bytes of these cores' own memory."""
        return Region(self.bases + offset, size)


class Processor:
    """One kernel on one gang."""

    def __init__(self, cores: Cores, tracer: Tracer) -> None:
        kernel, execution = tracer.kernel, cores.execution
        self.cores, self.execution, self.tracer = cores, execution, tracer
        self.role, self.config, self.checked = kernel.role, kernel.config, execution.checked
        self.noun = "compute kernel" if tracer.is_compute else kernel.role
        self.number = len(execution.trace.threads)
        self.position = 0
        self.stall: Stall | None = None
        self.released = False  # The scheduler lets the current barrier or poll finish.
        self.is_partly_served = False  # It waits for a semaphore that has its value on only some of the cores.
        self.loaded: Any = None
        self.write_pointers = {index: cb.address for index, cb in cores.cbs.items()}
        self.read_pointers = dict(self.write_pointers)
        self.noc = kernel.noc if kernel.noc is not None else 1 if kernel.role == WRITER else 0
        self.reads: list[list[Transfer]] = [[], []]  # For each NoC.
        self.writes: list[list[Transfer]] = [[], []]
        self.polls = Polls()
        self.notes: dict[Any, Any] = {}  # What some calls keep between uses.
        function = getattr(kernel.code, "func", kernel.code)
        code = getattr(function, "__code__", None)
        self.record = GangThread(
            role=kernel.role,
            name=getattr(function, "__name__", kernel.role),
            home=Line(code.co_filename, code.co_firstlineno) if code else Line(*user_frame()),
            gang=len(execution.trace.gangs),
            calls=tracer.calls,
            runtime_args=[list(kernel.runtime_args[core]) for core in cores.record.cores],
            constants={name: _shown(value) for name, value in kernel.constants.items()},
        )
        if kernel.compile_time_args:
            self.record.constants["compile-time args"] = str(list(kernel.compile_time_args))
        if tracer.is_compute:
            cores.record.dst_capacity = kernel.config.dst_capacity
        execution.trace.threads.append(self.record)

    def advance(self, most: int = 1 << 62) -> bool:
        """Make calls until one stalls, and say whether any was made."""
        calls, start = self.tracer.calls, self.position
        self.stall = None
        while self.position - start < most:
            if self.position == len(calls):
                if self.tracer.finished:
                    self.record.finished = True
                    break
                self.tracer.resume(self.loaded)
                continue
            if len(calls) > limits.MAX_CALLS and self.position >= _CALLS_SHOWN and not self.tracer.lockstep:
                self.halt(
                    "deadlock",
                    f"The {self.noun} does not end within the limit of {limits.MAX_CALLS:,} calls on one core. "
                    f"It was stopped after {self.position:,}.",
                    "Check the condition that should end this loop, or spread the work over more cores.",
                )
            name, _, _, args = calls[self.position]
            try:
                self.stall = CALLS[name].execute(self, *args)
            except (ArithmeticError, LookupError, ValueError) as error:
                if self.tracer.lockstep:
                    raise
                self.halt("invalid-program", f"{name} cannot be made with these arguments: {error}.", "")
            if self.stall is not None:
                break
            self.finish_call()
        return self.position > start

    def finish_call(self) -> None:
        self.execution.trace.ticks.append(self.number)
        self.execution.steps += len(self.cores.bases)
        self.position += 1
        self.released = False

    @property
    def call_name(self) -> str:
        return self.tracer.calls[self.position].name

    @property
    def line(self) -> Line:
        """Of the current call, or of the last when the kernel has ended."""
        calls = self.tracer.calls
        return calls[min(self.position, len(calls) - 1)].place if calls else self.record.home

    def noc_of(self, named: int | None) -> int:
        if named not in (None, 0, 1):
            raise ValueError(f"there is no NoC {named}")
        return self.noc if named is None else named

    def note(self, act: Act, source: Region, target: Region, **details: Any) -> None:
        """Log an action of the current call, for the checks."""
        if self.checked:
            trace, sources, targets = self.execution.trace, source.addresses, target.addresses
            if sources.shape != targets.shape:
                sources = np.broadcast_to(sources, targets.shape)
            trace.actions.entries.append(GangAction(len(trace.ticks), act, sources, targets, target.size, **details))

    def note_barrier(self, act: Act, noc: int) -> None:
        nowhere = Region(self.cores.bases, 0)
        self.note(act, nowhere, nowhere, noc=noc)

    def describe_tick(self, tick: int) -> str:
        """A call that has been made, as "name at file:line"."""
        ticks = self.execution.trace.ticks
        calls = self.execution.trace.threads[ticks[tick]].calls if tick < len(ticks) else self.tracer.calls
        name, file, number, _ = calls[ticks[:tick].count(ticks[tick]) if tick < len(ticks) else self.position]
        return f"{name} at {Line(file, number)}"

    def effect(self, rule: Rule, target: Region, *sources: Region, immediate: np.ndarray | None = None) -> Effect:
        return Effect(rule, target, sources, immediate, issued=len(self.execution.trace.ticks))

    def perform(self, rule: Rule, target: Region, *sources: Region, immediate: np.ndarray | None = None) -> None:
        self.execution.perform(self.effect(rule, target, *sources, immediate=immediate))

    def fault(self, kind: str, what: str, advice: str, cb: int | None = None, lane: int = 0) -> Fault:
        """A fault at the current call."""
        whose, core = self.noun if self.tracer.lockstep else "", self.cores.record.cores[lane]
        return Fault(kind, what, advice, self.line, whose, self.execution.steps + int(lane), core, cb)

    def report(
        self,
        kind: str,
        what: str | Callable[[], str],
        advice: str,
        cb: int | None = None,
        lane: int = 0,
        topic: Hashable = None,
        is_error: bool = True,
    ) -> None:
        """`what` may be a function, when the words are costly and the fault may repeat."""
        subjects: list[Hashable] = [
            self.line,
            *([("cb", cb)] if cb is not None else []),
            *([(self.role, topic)] if topic else []),
        ]
        if self.checked and self.execution.is_news(subjects):
            fault = self.fault(kind, what() if callable(what) else what, advice, cb, lane)
            self.execution.faults.append(replace(fault, is_error=is_error))

    def halt(self, kind: str, what: str, advice: str, lane: int = 0, cause: Exception | None = None) -> NoReturn:
        fault = replace(self.fault(kind, what, advice, lane=lane), cause=cause)
        self.finish_call()
        raise Halt(fault)


def _shown(value: Any) -> str:
    return getattr(value, "__name__", None) or (value.label if hasattr(value, "label") else str(value))
