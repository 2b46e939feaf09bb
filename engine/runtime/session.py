"""One run: its chip, its options and its recording."""

import linecache
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from engine import limits
from engine.explain.golden import Expectation
from engine.hardware.chips import WORMHOLE, Chip
from engine.machine.memory import Memory
from engine.placement.allocator import Event, Line
from engine.recording.findings import ERROR, Finding
from engine.recording.model import Op, Recording
from engine.sources import user_frame

_BYTES_AN_EFFECT, _BYTES_A_CALL, _BYTES_AN_OP = 900, 300, 6000
_OPS_KEPT_FOR_FINDINGS = 20


@dataclass(eq=False)
class Session:
    chip: Chip = WORMHOLE
    schedule: int | None = None  # a seed that varies the interleaving
    thorough: bool = False  # check built-in kernels as closely as a user's
    progress: Callable[[], None] = lambda: None  # called often while kernels run
    device: Any = None
    default_device: Any = None
    programs: int = 0
    op: Op | None = None  # the one that is running
    depth: int = 0  # of ops calling ops
    expectation: Expectation | None = None
    implicit: bool = False  # made for code that uses the engine as a library; it ends with its device
    _repeats: dict[tuple[str, str, str, int], Finding] = field(default_factory=dict)
    _weights: dict[int, int] = field(default_factory=dict)
    _weight: int = 0

    @cached_property
    def recording(self) -> Recording:
        return Recording(self.chip)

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

    def line(self) -> Line:
        line = Line(*user_frame())
        self.keep_source(line.file)
        return line

    def keep_source(self, file: str) -> None:
        if file not in self.recording.sources:
            linecache.checkcache(file)
            self.recording.sources[file] = "".join(linecache.getlines(file))

    def now(self) -> Event:
        if self.op is None:
            return Event(len(self.recording.ops), 0, self.line())
        return Event(self.op.index, len(self.op.launches), self.op.line)

    def report(self, finding: Finding | None) -> None:
        """The same fault at the same line, in op after op, is one finding."""
        if finding is None:
            return
        key = (finding.kind, finding.severity, finding.file, finding.line)
        if (earlier := self._repeats.get(key)) is None:
            self._repeats[key] = finding
            self.keep_source(finding.file)
            self.recording.findings.append(finding)
        elif earlier.op != finding.op:
            earlier.repeats += 1
        if finding.is_error and self.op is not None:
            self.op.faulty = True

    def report_uncaught(self, error: BaseException) -> None:
        """A refusal is a finding only if the script does not catch it."""
        kind, place = getattr(error, "finding_kind", None), getattr(error, "raised_in", None)
        if getattr(error, "reported", False) or (kind is None and place is None):
            return
        op, line = place or (None, getattr(error, "line", Line("", 0)))
        known = op is not None and op.index < len(self.recording.ops) and self.recording.ops[op.index] is op
        what = str(error) if kind else f"{type(error).__name__}: {error}"
        at = (op.index, op.last_step) if known else (None, 0)
        self.report(Finding(kind or "invalid-program", ERROR, what, "", *at, *line))

    def account(self, op: Op) -> None:
        """Keep the recording under its cap by dropping the detail of the oldest ops."""
        arrays = [s.pages for holder in (op, *op.launches) for s in holder.outputs]  # type: ignore[attr-defined]
        arrays += [op.golden.values] if op.golden else []
        weight = _BYTES_AN_OP + sum(array.nbytes for array in {id(a): a for a in arrays if a is not None}.values())
        for launch in op.launches:
            weight += len(launch.ticks) * _BYTES_A_CALL + len(launch.effects) * _BYTES_AN_EFFECT
            weight += sum(effect.target.addresses.size for effect in launch.effects) * 8 * 4
        if not (op.faulty and len(self.recording.findings) <= _OPS_KEPT_FOR_FINDINGS and self._is_first_fault(op)):
            self._weights[op.index] = weight
        self._weight += weight
        while self._weight > limits.RECORDING_BYTES and len(self._weights) > 1:
            oldest = next(iter(self._weights))
            self._weight -= self._weights.pop(oldest)
            self._drop(self.recording.ops[oldest])

    def _is_first_fault(self, op: Op) -> bool:
        return any(finding.op == op.index for finding in self.recording.findings)

    def _drop(self, op: Op) -> None:
        op.launches, op.dropped, op.golden = [], True, None
        op.inputs, op.outputs = (
            [replace(s, pages=None, unset=False) for s in side] for side in (op.inputs, op.outputs)
        )
        self.recording.notes[:] = [
            f"To keep the recording under {limits.RECORDING_BYTES >> 20:,} MiB, the steps and contents of the ops up "
            f"to number {op.index} were dropped. Every op is still listed, and every finding is kept."
        ]


_sessions: list[Session] = []


def current() -> Session:
    if not _sessions:
        _sessions.append(Session(implicit=True))
    return _sessions[-1]


def end_implicit() -> None:
    if _sessions and _sessions[-1].implicit:
        _sessions.pop()
