"""A launch in progress: its memory, its shadow of marks, and its findings."""

import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from engine.effects.effect import Effect, Region
from engine.effects.marks import DATA, PAD, UNWRITTEN
from engine.effects.memory import Memory
from engine.hardware.addresses import NODE_SHIFT, is_dram
from engine.hardware.chips import Chip
from engine.machine.python.trace import Trace
from engine.placement.allocator import Allocator, Buffer, Line
from engine.program import Layout
from engine.recording.findings import Finding
from engine.recording.launches import Launch
from engine.recording.snapshots import Snapshot

_BYTES_AT_A_TIME = 384 << 10  # so that a rule's temporaries stay in the cache


def pages_of(buffer: Buffer) -> Region:
    return Region(buffer.page_addresses().T, buffer.page_bytes)


class Halt(Exception):
    """A fault after which the launch cannot go on."""

    def __init__(self, finding: Finding, cause: Exception | None = None) -> None:
        self.finding, self.cause = finding, cause


class Payload(NamedTuple):
    """The bytes and marks of an effect's sources, where they were read before it happened."""

    sources: Sequence[np.ndarray]
    marks: Sequence[np.ndarray]


class Shadow(Memory):
    """The marks of every byte. Untouched, a core's read as never written, and DRAM's as data: the usual cases."""

    def read(self, region: Region) -> np.ndarray:
        marks = super().read(region)
        marks ^= self.untouched(region)
        return marks

    def write(self, region: Region, raw: np.ndarray) -> None:
        super().write(region, raw ^ self.untouched(region))

    @staticmethod
    def untouched(region: Region) -> int:
        return DATA if is_dram(region.addresses.item(0) >> NODE_SHIFT) else UNWRITTEN


@dataclass
class Hardware:
    chip: Chip
    memory: Memory
    dram: Allocator
    l1: Allocator


class Execution:
    """One launch in progress."""

    def __init__(
        self,
        hardware: Hardware,
        launch: Launch,
        layout: Layout,
        script_line: Line,
        contents: Callable[[Buffer], Snapshot | None],
    ) -> None:
        self.hardware, self.chip, self.memory = hardware, hardware.chip, hardware.memory
        self.launch, self.layout, self.script_line = launch, layout, script_line
        self.written: set[Buffer] = set()
        self._contents = contents
        self._known = {snapshot.buffer for snapshot in launch.inputs}
        self._overwritten: dict[tuple[bytes, int], tuple[Region, np.ndarray]] | None = None
        self._begin()

    def _begin(self) -> None:
        self.trace = Trace()
        self.shadow = Shadow(self.chip) if self.launch.checked else None
        self.cores: list[Any] = []  # A processor.Cores for each gang.
        self.findings: list[Finding] = []
        self.polled = 0  # The effects that only fetched a word for a kernel that spins on it.
        self.idle_loads = 0
        self._reported: set[Hashable] = set()
        self._held_output: list[str] = []
        self.launch.steps = 0
        self.reach_dram(self.memory.dram_reach)
        for snapshot in self.launch.inputs:
            self._mark(snapshot)

    @property
    def changes(self) -> int:
        return len(self.trace.effects) - self.polled

    def keep_undo_log(self) -> None:
        self._overwritten = {}

    def undo(self) -> None:
        """Go back to the start of the launch, for good."""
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
            self.launch.inputs.append(snapshot)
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

    def reach_dram(self, end: int) -> None:
        self.memory.reach_dram(end)
        if self.shadow:
            self.shadow.reach_dram(end)

    def read_early(self, effect: Effect) -> Payload:
        effect.read_after = (len(self.trace.effects),) * len(effect.sources)
        return self._read(effect.sources)

    def _read(self, regions: Sequence[Region]) -> Payload:
        marks = [self.shadow.read(region) for region in regions] if self.shadow else []
        return Payload([self.memory.read(region) for region in regions], marks)

    def perform(self, effect: Effect, payload: Payload | None = None) -> None:
        effect.tick = len(self.trace.ticks)
        if self._overwritten is not None:
            key = (effect.target.addresses.tobytes(), effect.target.size)
            if key not in self._overwritten:
                self._overwritten[key] = effect.target, self.memory.read(effect.target)
        # A checked transfer may overlap itself, and must read everything before it writes.
        whole = payload is not None or (self.shadow is not None and effect.rule.output is None)
        for target, regions, immediate in effect.in_parts(1 << 62 if whole else _BYTES_AT_A_TIME):
            sources, marks = payload or self._read(regions)
            if self.shadow:
                self.shadow.write(target, effect.rule.mark(sources, marks, immediate))
            self.memory.write(target, effect.rule.run(sources, immediate))
        self.trace.effects.append(effect)

    def is_news(self, subjects: list[Hashable]) -> bool:
        """One root cause is one finding: later trouble with the same line or subject follows from the first."""
        known = self._reported.intersection(subjects)
        self._reported.update(subjects)
        return not known
