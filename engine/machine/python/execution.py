"""A launch in progress: its memory, its shadow of marks, and its faults."""

import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.effects.effect import Effect, Region
from engine.effects.marks import DATA, PAD, UNWRITTEN
from engine.effects.memory import Memory
from engine.effects.moves import COPY
from engine.hardware.addresses import NODE_SHIFT, is_dram
from engine.hardware.formats import DataType
from engine.machine.interface import ChipState, Fault
from engine.machine.python.trace import Trace
from engine.placement.allocator import Buffer
from engine.recording.snapshots import Snapshot

# numpy is quicker with these than with Python's integers.
_IN_DRAM, _ON_CORES, _BETWEEN = (np.array(mark, np.uint8) for mark in (DATA, UNWRITTEN, DATA ^ UNWRITTEN))


def pages_of(buffer: Buffer) -> Region:
    return Region(buffer.page_addresses().T, buffer.page_bytes)


class Halt(Exception):
    """A fault after which the launch cannot go on."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Payload(NamedTuple):
    """The bytes and marks of an effect's sources, where they were read before it happened."""

    sources: Sequence[np.ndarray]
    marks: Sequence[np.ndarray]


class EarlyRead(NamedTuple):
    """A write's bytes leave their source."""

    effect: Effect


class WordsSent(NamedTuple):
    """A write of single words starts, and the checks are told their values."""

    effect: Effect
    words: np.ndarray


# What a call does that depends on memory or shows outside. A string is printed.
Deed = Effect | EarlyRead | WordsSent | str


class Shadow(Memory):
    """The marks of every byte. Untouched, a core's read as never written, and DRAM's as data: the usual cases."""

    def read(self, region: Region) -> np.ndarray:
        marks = super().read(region)
        marks ^= self.untouched(region)
        return marks

    def write(self, region: Region, raw: np.ndarray) -> None:
        super().write(region, raw ^ self.untouched(region))

    def copy(self, source: Region, target: Region, flipped: np.ndarray | None = None) -> None:
        super().copy(source, target, None if self.untouched(source) is self.untouched(target) else _BETWEEN)

    @staticmethod
    def untouched(region: Region) -> np.ndarray:
        return _IN_DRAM if is_dram(region.addresses.item(0) >> NODE_SHIFT) else _ON_CORES


class Execution:
    """One launch in progress."""

    def __init__(self, state: ChipState, checked: bool) -> None:
        self.chip, self.memory, self.buffers_between = state.chip, state.memory, state.buffers_between
        self.checked, self.operands = checked, list(state.operands)
        self.written: set[Buffer] = set()
        self.packed_formats: set[DataType] = set()
        self.used_matrix_unit = False
        self._contents = state.contents
        self._known = {snapshot.buffer for snapshot in self.operands}
        self._overwritten: dict[tuple[bytes, int], tuple[Region, np.ndarray]] | None = None
        self._begin()

    def _begin(self) -> None:
        self.trace = Trace()
        self.shadow = Shadow(self.chip) if self.checked else None
        self.cores: list[Any] = []  # A processor.Cores for each gang.
        self.faults: list[Fault] = []
        self.polled = 0  # The effects that only fetched a word for a kernel that spins on it.
        self.idle_loads = 0
        self.held_back: list[tuple[int, Deed]] | None = None  # In a rehearsal, each deed and its tick go here.
        self._reported: set[Hashable] = set()
        self._held_output: list[str] = []
        self.steps = 0
        self.reach_dram(self.memory.dram_reach)
        for snapshot in self.operands:
            self._mark(snapshot)

    @property
    def changes(self) -> int:
        return len(self.trace.effects) - self.polled

    def keep_undo_log(self) -> None:
        self._overwritten = {}

    def undo(self) -> None:
        """Go back to the start of the launch. The log ends here."""
        for region, raw in reversed((self._overwritten or {}).values()):
            self.memory.write(region, raw)
        self._overwritten = None
        self._begin()

    def commit(self) -> None:
        self._overwritten = None
        self.print("".join(self._held_output))

    def print(self, text: str) -> None:
        if self._overwritten is not None:
            self._held_output.append(text)
        elif text:
            sys.stdout.write(text)

    def touch(self, buffer: Buffer, writes: bool) -> None:
        """A kernel may reach any tensor by its address. One that the host did not list joins the launch here."""
        if writes:
            self.written.add(buffer)
        if buffer not in self._known and (snapshot := self._contents(buffer)):
            self._known.add(buffer)
            self.operands.append(snapshot)
            self._mark(snapshot)

    def _mark(self, snapshot: Snapshot) -> None:
        if not (self.shadow and (buffer := snapshot.buffer) and buffer.page_count):
            return
        pages = pages_of(buffer)
        if buffer.pages.pitch > buffer.page_bytes:
            self.shadow.write(Region(pages.addresses, buffer.pages.pitch), np.full((1, 1, 1), UNWRITTEN, np.uint8))
        elif snapshot.unset is False and not snapshot.spec.has_padding and self.shadow.untouched(pages) == DATA:
            return
        alike = snapshot.unset is True or (snapshot.unset is False and not snapshot.spec.has_padding)
        marks = snapshot.marks(np.arange(1 if alike else buffer.page_count))[None]
        self.shadow.write(pages, marks & ~np.uint8(PAD) if snapshot.unset is True else marks)

    def marks_of(self, buffer: Buffer) -> np.ndarray | None:
        return self.shadow.read(pages_of(buffer))[0] if self.shadow and buffer.page_count else None

    def reach_dram(self, end: int) -> None:
        self.memory.reach_dram(end)
        if self.shadow:
            self.shadow.reach_dram(end)

    def holds_back(self, deed: Deed) -> bool:
        if self.held_back is not None:
            self.held_back.append((len(self.trace.ticks), deed))
        return self.held_back is not None

    def read_early(self, effect: Effect) -> Payload:
        return Payload((), ()) if self.holds_back(EarlyRead(effect)) else self.read_now(effect)

    def read_now(self, effect: Effect) -> Payload:
        effect.read_after = (len(self.trace.effects),) * len(effect.sources)
        return self._read(effect.sources)

    def _read(self, regions: Sequence[Region]) -> Payload:
        marks = [self.shadow.read(region) for region in regions] if self.shadow else []
        return Payload([self.memory.read(region) for region in regions], marks)

    def words_sent(self, effect: Effect) -> np.ndarray:
        """The values that a write of single words sends. In a rehearsal, they are filled in later."""
        words = self.words_in(effect.sources[0])
        self.holds_back(WordsSent(effect, words))
        return words

    def words_in(self, region: Region) -> np.ndarray:
        return self.memory.read(region).view(np.uint32)[..., 0]

    def perform(self, effect: Effect, payload: Payload | None = None) -> None:
        effect.tick = len(self.trace.ticks)
        if self._overwritten is not None:
            key = (effect.target.addresses.tobytes(), effect.target.size)
            if key not in self._overwritten:
                self._overwritten[key] = effect.target, self.memory.read(effect.target)
        if not self.holds_back(effect):
            self.apply(effect, payload)

    def apply(self, effect: Effect, payload: Payload | None = None) -> None:
        rule, shadow = effect.rule, self.shadow
        # A checked transfer may overlap itself, and must read everything before it writes.
        whole = payload is not None or (shadow is not None and rule.output is None)
        for part in effect.in_parts(whole):
            if rule is COPY and payload is None:
                self.memory.copy(part.sources[0], part.target)
                if shadow:
                    shadow.copy(part.sources[0], part.target)
                continue
            sources, marks = payload or self._read(part.sources)
            if shadow:
                shadow.write(part.target, rule.mark(sources, marks, part.immediate))
            self.memory.write(part.target, rule.run(sources, part.immediate))
        self.trace.effects.append(effect)

    def is_news(self, subjects: list[Hashable]) -> bool:
        """One root cause is one finding: later trouble with the same line or subject follows from the first."""
        known = self._reported.intersection(subjects)
        self._reported.update(subjects)
        return not known
