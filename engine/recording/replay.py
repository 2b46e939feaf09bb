"""Memory at any moment, rebuilt on demand: find the last writes to the bytes, and run those effects again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.effects.effect import spread
from engine.effects.marks import STALE, UNWRITTEN
from engine.hardware.addresses import DST_BASE, is_dram, split_address
from engine.recording.launches import Launch
from engine.recording.model import Recording
from engine.recording.snapshots import Snapshot
from engine.recording.writes import Write, WriteIndex

_CACHE_BYTES = 128 << 20
_CACHED_INDEXES = 64


class Bytes(NamedTuple):
    raw: np.ndarray
    marks: np.ndarray


class Moment(NamedTuple):
    """Within a launch: just before one of its effects, or just after a step. With neither, its end."""

    launch: Launch
    before: int | None = None
    step: int | None = None


@dataclass(frozen=True)
class Piece:
    """Bytes [start, end) as a write or a snapshot's page left them. `origin` is the address of its first byte."""

    start: int
    end: int
    origin: int
    source: Write | tuple[Snapshot, int]
    stale: bool = False


# For each source of a write, the address and the pieces of each item that it needs.
Plan = list[list[tuple[int, list[Piece]]]]


class Replay:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._indexes: dict[Launch, WriteIndex] = {}
        self._results: dict[Write, Bytes] = {}
        self._cached_bytes = 0

    def index(self, launch: Launch) -> WriteIndex:
        if launch not in self._indexes:
            if len(self._indexes) >= _CACHED_INDEXES:
                del self._indexes[next(iter(self._indexes))]
            self._indexes[launch] = WriteIndex(launch)
        return self._indexes[launch]

    def earlier(self, launch: Launch) -> Iterator[Launch]:
        """The launches before this one, latest first."""
        own = self.recording.ops[launch.op].launches
        yield from reversed(own[: own.index(launch)])
        for number in range(launch.op - 1, -1, -1):
            yield from reversed(self.recording.ops[number].launches)

    def read(self, moment: Moment, address: int, size: int) -> Bytes:
        if self._cached_bytes > _CACHE_BYTES:
            self._results.clear()
            self._cached_bytes = 0
        pieces = self.pieces(moment, address, size)
        self._evaluate([piece.source for piece in pieces if isinstance(piece.source, Write)])
        return self._assemble(pieces, address, size)

    def result(self, write: Write) -> Bytes:
        """What a write put in its item."""
        self._evaluate([write])
        return self._results[write]

    def pieces(self, moment: Moment, address: int, size: int) -> list[Piece]:
        """Where each of these bytes last came from. Bytes that nothing wrote are in no piece."""
        gaps = _Gaps(address, address + size)
        self._take_writes(gaps, moment, stale=False)
        gaps.take_pages([snapshot for snapshot in moment.launch.inputs if snapshot.pages is not None], stale=False)
        if gaps.open and split_address(address)[1] < DST_BASE or is_dram(split_address(address)[0]):
            for launch in self.earlier(moment.launch):
                if not gaps.open:
                    break
                gaps.take_pages(launch.outputs, stale=True)
                if gaps.open and may_write(launch, address, size, beyond_outputs=True):
                    self._take_writes(gaps, Moment(launch), stale=True)
        return gaps.pieces

    def _take_writes(self, gaps: "_Gaps", moment: Moment, stale: bool) -> None:
        index = self.index(moment.launch)
        start, end = gaps.open[0][0], gaps.open[-1][1]
        for position in index.overlapping(start, end - start, moment.before, moment.step)[::-1]:
            origin = int(index.starts[position])
            gaps.take(origin, int(index.ends[position]), index.write(position), stale)
            if not gaps.open:
                return

    def _evaluate(self, writes: list[Write]) -> None:
        """Depth first with an explicit stack, since an accumulation can be thousands of effects deep."""
        stack = list(writes)
        plans: dict[Write, Plan] = {}
        while stack:
            write = stack[-1]
            if write in self._results:
                stack.pop()
            elif write in plans:
                self._run(write, plans.pop(write))
            else:
                plans[write] = plan = self._plan(write)
                stack += [
                    p.source for source in plan for _, pieces in source for p in pieces if type(p.source) is Write
                ]

    def _plan(self, write: Write) -> Plan:
        moment, plan = Moment(write.launch, before=write.number), []
        for region in write.effect.sources:
            addresses = region.addresses[write.row].tolist()
            if write.effect.rule.itemwise:
                addresses = [addresses[write.item % len(addresses)]]
            plan.append([(address, self.pieces(moment, address, region.size)) for address in addresses])
        return plan

    def _run(self, write: Write, plan: Plan) -> None:
        effect, raws, marks = write.effect, [], []
        for region, source in zip(effect.sources, plan, strict=True):
            parts = [self._assemble(pieces, address, region.size) for address, pieces in source]
            raws.append(np.stack([part.raw for part in parts])[None])
            marks.append(np.stack([part.marks for part in parts])[None])
        items = [write.item] if effect.rule.itemwise else range(effect.target.addresses.shape[1])
        immediate = effect.immediate
        if immediate is not None:
            immediate = immediate[write.row % len(immediate), write.item % immediate.shape[1]][None, None]
        with np.errstate(all="ignore"):
            results = effect.rule.run(raws, immediate), effect.rule.mark(raws, marks, immediate)
        raw, mark = (spread(result, (1, len(items)), effect.target.size)[0] for result in results)
        for position, item in enumerate(items):
            self._results[write._replace(item=item)] = Bytes(raw[position], mark[position])
        self._cached_bytes += len(items) * (2 * effect.target.size + 500)

    def _assemble(self, pieces: list[Piece], address: int, size: int) -> Bytes:
        found = Bytes(np.zeros(size, np.uint8), np.full(size, UNWRITTEN, np.uint8))
        for piece in pieces:
            if isinstance(piece.source, Write):
                raw, marks = self._results[piece.source]
            else:
                snapshot, page = piece.source
                raw, marks = snapshot.raw[page], snapshot.marks(np.array([page]))[0]
            here, there = (slice(piece.start - base, piece.end - base) for base in (address, piece.origin))
            found.raw[here] = raw[there]
            found.marks[here] = STALE if piece.stale else marks[there]
        return found


def may_write(launch: Launch, address: int, size: int, beyond_outputs: bool = False) -> bool:
    """A quick test that spares building an index: trusted kernels write only their CBs, DST and outputs."""
    node, offset = split_address(address)
    if launch.checked:
        return True
    spans = [] if beyond_outputs else [s.buffer for s in launch.outputs if s.buffer]
    if any(b.pages.in_dram == is_dram(node) and b.address < offset + size and offset < b.end for b in spans):
        return True
    cbs = [cb for gang in launch.gangs[:1] for cb in gang.cbs.values()]
    return not is_dram(node) and bool(cbs) and (offset >= DST_BASE or offset < max(cb.end for cb in cbs))


class _Gaps:
    """The parts of a range of addresses that no piece covers yet."""

    def __init__(self, start: int, end: int) -> None:
        self.open = [(start, end)]
        self.pieces: list[Piece] = []

    def take(self, origin: int, end: int, source: Write | tuple[Snapshot, int], stale: bool) -> None:
        remaining = []
        for low, high in self.open:
            if max(low, origin) < min(high, end):
                self.pieces.append(Piece(max(low, origin), min(high, end), origin, source, stale))
            remaining += [gap for gap in ((low, min(high, origin)), (max(low, end), high)) if gap[0] < gap[1]]
        self.open = remaining

    def take_pages(self, snapshots: list[Snapshot], stale: bool) -> None:
        for snapshot in snapshots:
            if not self.open or (buffer := snapshot.buffer) is None or snapshot.pages is None:
                continue
            (node, low), pitch = split_address(self.open[0][0]), buffer.pages.pitch
            base = self.open[0][0] - low
            if is_dram(node) != buffer.pages.in_dram or not pitch:
                continue
            first = buffer.address + max(low - buffer.address, 0) // pitch * pitch
            for offset in range(first, min(self.open[-1][1] - base, buffer.end), pitch):
                if found := buffer.page_at(base + offset):
                    self.take(base + offset, base + offset + buffer.page_bytes, (snapshot, found[0]), stale)
