"""A running gang of cores, and the processor that runs each of its kernels."""

from collections.abc import Callable, Hashable
from enum import Enum
from typing import Any, NoReturn

import numpy as np

from engine import limits
from engine.effects.effect import Effect, Region, Rule
from engine.hardware.addresses import NODE_SHIFT, Word
from engine.machine.python.execution import Execution, Halt
from engine.machine.python.gangs import Traced
from engine.machine.python.table import CALLS
from engine.machine.python.trace import Gang, Thread
from engine.machine.python.tracer import Tracer
from engine.placement.allocator import Line
from engine.recording.findings import ERROR, Finding
from engine.sources import shown_name

_CALLS_SHOWN = 2000  # of a kernel whose trace has already passed the limit


class Stall(Enum):
    """Why a call cannot finish yet. The scheduler ends the last three, in this order, when nothing else can run."""

    BLOCKED = 0
    READ_BARRIER = 1
    WRITE_BARRIER = 2
    POLLING = 3


class Cores:
    """The state that the processors of a gang share."""

    def __init__(self, execution: Execution, traced: Traced) -> None:
        self.execution, self.cbs = execution, traced.cbs
        self.record = Gang(traced.cores, traced.cbs)
        self.bases = np.array([execution.chip.node_of[core] for core in traced.cores], np.int64)[:, None] << NODE_SHIFT
        self.state: dict[Any, Any] = {}
        self.set_at: dict[Any, int] = {}
        self.fresh: dict[int, list[Region]] = {}  # the writes into each CB since its last push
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
        self.role, self.config, self.checked = kernel.role, kernel.config, execution.launch.checked
        self.noun = "compute kernel" if tracer.is_compute else kernel.role
        self.number = len(execution.trace.threads)
        self.position = 0
        self.stall: Stall | None = None
        self.released = False  # the scheduler lets the current barrier or poll finish
        self.loaded: Any = None
        self.write_pointers = {index: cb.address for index, cb in cores.cbs.items()}
        self.read_pointers = dict(self.write_pointers)
        self.reads: list[Effect] = []  # in flight
        self.writes: list[Effect] = []
        self.notes: dict[Any, Any] = {}  # what some calls keep between uses
        self._cb_calls: set[tuple[str, int]] = set()
        self._scanned = 0
        function = getattr(kernel.code, "func", kernel.code)
        code = getattr(function, "__code__", None)
        self.record = Thread(
            role=kernel.role,
            name=getattr(function, "__name__", kernel.role),
            home=Line(code.co_filename, code.co_firstlineno) if code else execution.script_line,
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
        self.execution.launch.steps += len(self.cores.bases)
        self.position += 1
        self.released = False

    @property
    def call_name(self) -> str:
        return self.tracer.calls[self.position][0]

    @property
    def line(self) -> Line:
        """Of the current call, or of the last when the kernel has ended."""
        calls = self.tracer.calls
        return Line(*calls[min(self.position, len(calls) - 1)][1:3]) if calls else self.record.home

    def uses(self, cb: int, name: str) -> bool:
        """Whether the kernel makes this call on this CB, as far as it has been traced."""
        calls = self.tracer.calls
        self._cb_calls.update((call[0], call[3][0]) for call in calls[self._scanned :] if call[0].startswith("cb_"))
        self._scanned = len(calls)
        return (name, cb) in self._cb_calls

    def line_of(self, name: str, cb: int) -> Line:
        """Of the latest such call that the kernel has made, or else of its first."""
        matches = [n for n, call in enumerate(self.tracer.calls) if call[0] == name and call[3][0] == cb]
        made = [n for n in matches if n <= self.position]
        return Line(*self.tracer.calls[made[-1] if made else matches[0]][1:3])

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

    def finding(self, kind: str, what: str, advice: str, cb: int | None = None, lane: int = 0) -> Finding:
        """A finding at the current call."""
        launch, line = self.execution.launch, self.line
        if self.tracer.lockstep:
            what, line = (
                f"{what} (In {launch.name}'s {self.role}, {shown_name(line.file)}:{line.number}.)",
                self.execution.script_line,
            )
        step = launch.last_step + 1 + int(lane)
        return Finding(kind, ERROR, what, advice, launch.op, step, *line, self.cores.record.cores[lane], cb)

    def report(
        self,
        kind: str,
        what: str | Callable[[], str],
        advice: str,
        cb: int | None = None,
        lane: int = 0,
        topic: Hashable = None,
    ) -> None:
        """`what` may be a function, when the words are costly and the fault may repeat."""
        subjects: list[Hashable] = [
            self.line,
            *([("cb", cb)] if cb is not None else []),
            *([(self.role, topic)] if topic else []),
        ]
        if self.checked and self.execution.is_news(subjects):
            self.execution.findings.append(self.finding(kind, what() if callable(what) else what, advice, cb, lane))

    def halt(self, kind: str, what: str, advice: str, lane: int = 0, cause: Exception | None = None) -> NoReturn:
        finding = self.finding(kind, what, advice, lane=lane)
        self.finish_call()
        raise Halt(finding, cause)


def _shown(value: Any) -> str:
    return getattr(value, "__name__", None) or (value.label if hasattr(value, "label") else str(value))
