"""One run: its chip, its options and its recording."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from engine.checks.skew import Skew
from engine.effects.memory import Memory
from engine.errors import facts_of
from engine.hardware.chips import WORMHOLE, Chip
from engine.hardware.cores import CoreCoord
from engine.machine.interface import Outcome
from engine.placement.allocator import Event, Line
from engine.program import Program
from engine.recording.budget import Budget
from engine.recording.findings import ERROR, Finding
from engine.recording.model import Op, Recording
from engine.recording.snapshots import Snapshot
from engine.recording.source_text import read_source
from engine.runtime.op_lock import op_lock
from engine.runtime.script_stack import ScriptStacks
from engine.shortages import shortage_behind
from engine.sources import user_frame


@dataclass(eq=False)
class Session:
    chip: Chip = WORMHOLE
    schedule: int | None = None  # a seed that varies the interleaving
    checked: bool = False  # check built-in kernels as closely as a user's
    timed: bool = False  # Its ops will be profiled.
    keep: range = range(0)  # The ops whose detail is the last to be dropped.
    on_progress: Callable[["Session"], None] = lambda session: None
    compares: bool = False  # Whether the script's torch reference is watched.
    on_op: Callable[[Op], object] = lambda op: None  # It is given each op as it ends, with its tensors still whole.
    # It is given each op that a trace has captured as that is replayed, with the tensors that it read and wrote.
    on_replayed: Callable[[Op, Sequence[Snapshot], Sequence[Snapshot]], None] = lambda *replayed: None
    accepted_error: float = 0.0  # An output may be this far from the reference, if rounding explains it.
    named: list[Any] = field(default_factory=list)  # The references that the script has named.
    on_findings: Callable[[], None] = lambda: None  # It is called between ops, when there may be a new finding.
    activity: str = ""  # What the run is busy with, when that is not running kernels.
    running_steps: int = 0  # Of the launch that is running, as far as they are known.
    outer_line: Line | None = None  # Where the ops of a program that is not Python are said to be.
    device: Any = None
    default_device: Any = None
    programs: int = 0
    op: Op | None = None  # the one that is running
    is_op_whole: bool = True  # No launch of the running op was too large to keep its values.
    depth: int = 0  # of ops calling ops
    expectation: Any = None  # What the running op of the built-in host has said that it should give.
    launched: list[tuple[Program, Outcome]] = field(default_factory=list)  # By the running op, and not yet judged.
    explained: list[Any] = field(default_factory=list)  # the storages that the running op spoiled
    implicit: bool = False  # made for code that uses the engine as a library; it ends with its device
    _repeats: dict[tuple[str, str, str, int], Finding] = field(default_factory=dict)

    @cached_property
    def recording(self) -> Recording:
        return Recording(self.chip, schedule=self.schedule)

    @cached_property
    def budget(self) -> Budget:
        return Budget(self.recording, self.keep)

    @cached_property
    def skew(self) -> Skew:
        return Skew()

    @cached_property
    def stacks(self) -> ScriptStacks:
        return ScriptStacks(self.keep_source)

    @cached_property
    def memory(self) -> Memory:
        """It keeps its contents when the device is closed and opened again."""
        return Memory(self.chip)

    @contextmanager
    def active(self) -> Iterator["Session"]:
        _sessions.append(self)
        try:
            yield self
        finally:
            del _sessions[_sessions.index(self) :]

    def use_chip(self, chip: Chip) -> None:
        """The way that a device is opened chooses its grid and first addresses. The recording keeps every core used."""
        recording, before = self.recording, self.recording.chip.grid
        if chip.grid != self.chip.grid:
            vars(self).pop("memory", None)
        self.chip = recording.chip = chip
        if chip.grid != before and recording.buffers:
            recording.chip = replace(chip, grid=CoreCoord(max(chip.grid.x, before.x), max(chip.grid.y, before.y)))

    def progress(self, activity: str = "", steps: int = 0) -> None:
        """It is called often while kernels run or compile, at points where the op can safely be stopped."""
        op_lock.leave_if_dismissed()
        self.activity, self.running_steps = activity, steps
        self.on_progress(self)

    def line(self) -> Line:
        line = Line(*user_frame())
        self.keep_source(line.file)
        return line

    def keep_source(self, file: str) -> str:
        if file not in self.recording.sources:
            self.recording.sources[file] = read_source(file)
        return self.recording.sources[file]

    def now(self) -> Event:
        if self.op is None:
            return Event(len(self.recording.ops), 0, Line(*user_frame()))
        # The op's own line is the stack's first, unless it lies in a lambda.
        callers = tuple(frame.line for n, frame in enumerate(self.op.stack) if n or frame.line != self.op.line)
        return Event(self.op.index, len(self.op.launches), self.op.line, callers)

    def report(self, finding: Finding | None) -> Finding | None:
        """The same fault at the same line, in op after op, is one finding. Returns that one."""
        if finding is None:
            return None
        key = (finding.kind, finding.severity, finding.file, finding.line)
        if (earlier := self._repeats.get(key)) is None:
            self._repeats[key] = finding
            self.keep_source(finding.file)
            self.recording.findings.append(finding)
        elif earlier.op != finding.op:
            earlier.repeats += 1
        if self.op is None:
            self.on_findings()
        elif finding.is_error:
            self.op.faulty = True
        return self._repeats[key]

    def withdraw(self, op: Op) -> None:
        """An op's findings so far only follow from a cause that has now been found."""
        self._repeats = {key: finding for key, finding in self._repeats.items() if finding.op != op.index}
        self.recording.findings[:] = [finding for finding in self.recording.findings if finding.op != op.index]

    def forget_findings(self) -> None:
        self.recording.findings.clear()
        self._repeats.clear()

    def report_uncaught(self, error: BaseException) -> None:
        """A refusal is a finding only if the script does not catch it."""
        facts, ops = facts_of(error), self.recording.ops
        if shortage := shortage_behind(error):
            self.note(shortage)
        if shortage or facts.reported or facts.line is None:
            return
        known = facts.op is not None and ops[facts.op.index : facts.op.index + 1] == [facts.op]
        what = facts.what or (str(error) if facts.kind else f"{type(error).__name__}: {error}")
        op, step = (facts.op.index, facts.op.last_step) if known else (None, 0)
        self.report(
            Finding(
                facts.kind or "invalid-program",
                ERROR,
                what.removesuffix(facts.advice).rstrip(),
                facts.advice,
                op,
                step,
                *facts.line,
            )
        )

    def note(self, text: str) -> None:
        if text not in self.recording.notes:
            self.recording.notes.append(text)


_sessions: list[Session] = []


def current() -> Session:
    if not _sessions:
        _sessions.append(Session(implicit=True))
    return _sessions[-1]


def end_implicit() -> None:
    if _sessions and _sessions[-1].implicit:
        _sessions.pop()
