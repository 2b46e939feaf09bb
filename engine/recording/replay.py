"""Memory at any moment, rebuilt on demand: find the last writes to the bytes, and copy what they left."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from engine.effects.marks import STALE, UNWRITTEN
from engine.events import tables
from engine.events.tables import DEFERRED
from engine.hardware.addresses import DST_BASE, is_dram, split_address
from engine.recording.footprints import touches
from engine.recording.launches import Launch
from engine.recording.model import Recording
from engine.recording.pieces import Gaps, Page, Piece
from engine.recording.snapshots import Bytes
from engine.recording.writes import Write, WriteIndex

_CACHE_BYTES = 128 << 20
_BYTES_AN_ENTRY = 500
_CACHED_INDEXES = 64


class Moment(NamedTuple):
    """Within a launch: just before one of its writes, or just after a step. With neither, its end."""

    launch: Launch
    before: int | None = None
    step: int | None = None


class _Plan(NamedTuple):
    """A run of bytes, with every copy followed to its source. Each piece's addresses are offsets in the run."""

    size: int
    pieces: list[Piece]
    stale: list[slice]


class Replay:
    def __init__(self, recording: Recording, give_way: Callable[[], None] = lambda: None) -> None:
        """`give_way` is called before each look into memory, and may hold up a thread whose work can wait."""
        self.recording, self._give_way = recording, give_way
        self._indexes: dict[Launch, WriteIndex] = {}
        self._cache: dict[Write | Page, Bytes] = {}
        self._cached_bytes = 0

    def index(self, launch: Launch) -> WriteIndex:
        index = self._indexes.pop(launch, None) or self.recording.write_indexes.get(launch) or WriteIndex(launch)
        if len(self._indexes) >= _CACHED_INDEXES:
            del self._indexes[next(iter(self._indexes))]
        self._indexes[launch] = index
        return index

    def read(self, moment: Moment, address: int, size: int) -> Bytes:
        if self._cached_bytes > _CACHE_BYTES:
            self._cache.clear()
            self._cached_bytes = 0
        plan = self._plan(moment, address, size)
        self._compute(self._missing(plan))
        return self._assemble(plan)

    def word(self, moment: Moment, address: int) -> int:
        return int(self.read(moment, address, 4).raw.view(np.uint32)[0])

    def result(self, write: Write) -> Bytes:
        """What a write put in its bytes."""
        return self.read(Moment(write.launch, before=write.number + 1), write.address, write.size)

    def pieces(self, moment: Moment, address: int, size: int) -> list[Piece]:
        """Where each of these bytes last came from. Bytes that nothing wrote are in no piece."""
        self._give_way()
        gaps, launch = Gaps(address, address + size), moment.launch
        self._take_writes(gaps, moment, stale=False)
        node, offset = split_address(address)
        if not gaps.open or (offset >= DST_BASE and not is_dram(node)):
            return gaps.pieces
        if not self.recording.has_unlisted_tensors:
            gaps.take_pages(launch.inputs, stale=False)
            self._take_earlier(gaps, self._earlier(launch), stale=True)
            return gaps.pieces
        cbs = launch.cbs_on(self.recording.chip.core_at.get(node)).values()
        base = address - offset
        in_cbs = gaps.split_off([(base + cb.address, base + cb.end) for cb in cbs if not cb.aliased])
        self._take_earlier(in_cbs, self._earlier(launch), stale=True)
        self._take_earlier(gaps, self._earlier_in_op(launch), stale=False)
        gaps.take_pages(launch.inputs, stale=False)
        self._take_earlier(gaps, self._before_op(launch.op), stale=False)
        return gaps.pieces

    def _earlier(self, launch: Launch) -> Iterator[Launch]:
        """The launches before this one, latest first."""
        yield from self._earlier_in_op(launch)
        yield from self._before_op(launch.op)

    def _earlier_in_op(self, launch: Launch) -> Iterator[Launch]:
        own = self.recording.ops[launch.op].launches
        return reversed(own[: own.index(launch)])

    def _before_op(self, op: int) -> Iterator[Launch]:
        for number in range(op - 1, -1, -1):
            yield from reversed(self.recording.ops[number].launches)

    def _take_earlier(self, gaps: Gaps, launches: Iterator[Launch], stale: bool) -> None:
        for launch in launches:
            gaps.take_pages(launch.outputs, stale)
            if not gaps.open:
                return
            if touches(launch.footprint, *gaps.extent):
                self._take_writes(gaps, Moment(launch), stale)

    def _take_writes(self, gaps: Gaps, moment: Moment, stale: bool) -> None:
        index = self.index(moment.launch)
        for number in index.newest_first(index.overlapping(*gaps.extent, moment.before, moment.step)):
            gaps.take(index.starts.item(number), index.ends.item(number), Write(moment.launch, number), stale)
            if not gaps.open:
                return

    def _plan(self, moment: Moment, address: int, size: int) -> _Plan:
        plan, wanted = _Plan(size, [], []), [(moment, address, size, 0)]
        while wanted:
            moment, address, size, offset = wanted.pop()
            shift = offset - address
            for start, end, origin, source, stale in self.pieces(moment, address, size):
                if stale:
                    plan.stale.append(slice(start + shift, end + shift))
                if isinstance(source, Write) and source.is_copy:
                    copied = source.sources[0]
                    earlier = Moment(source.launch, before=copied.before)
                    wanted.append((earlier, copied.address + start - origin, end - start, start + shift))
                else:
                    plan.pieces.append(Piece(start + shift, end + shift, origin + shift, source))
        return plan

    def _assemble(self, plan: _Plan) -> Bytes:
        found = Bytes(np.zeros(plan.size, np.uint8), np.full(plan.size, UNWRITTEN, np.uint8))
        for start, end, origin, source, _ in plan.pieces:
            found.raw[start:end], found.marks[start:end] = self._part_of(source, start - origin, end - origin)
        for part in plan.stale:
            found.marks[part] = STALE
        return found

    def _part_of(self, source: Write | Page, start: int, end: int) -> tuple[np.ndarray, np.ndarray | int]:
        if source not in self._cache:
            if isinstance(source, Write):
                results, row = source.launch.events.results, source.row
                raw, marks = int(row["result"]), int(row["marks"])
                own_marks = results[marks + start : marks + end] if marks >= 0 else tables.same_marks(marks)
                return results[raw + start : raw + end], own_marks
            snapshot, page = source
            self._keep(source, Bytes(snapshot.raw[page], snapshot.marks(np.array([page]))[0]))
        whole = self._cache[source]
        return whole.raw[start:end], whole.marks[start:end]

    def _keep(self, source: Write | Page, found: Bytes) -> None:
        self._cache[source] = found
        self._cached_bytes += 2 * len(found.raw) + _BYTES_AN_ENTRY

    def _missing(self, plan: _Plan) -> list[Write]:
        """The writes that a plan needs, and whose results are neither stored nor yet worked out."""
        writes = (piece.source for piece in plan.pieces if isinstance(piece.source, Write))
        return [write for write in writes if write not in self._cache and write.row["result"] == DEFERRED]

    def _compute(self, stack: list[Write]) -> None:
        """Depth first with an explicit stack, since an accumulation can be thousands of writes deep."""
        planned: dict[Write, list[tuple[int, _Plan]]] = {}
        while stack:
            write = stack[-1]
            if write in self._cache:
                stack.pop()
            elif write in planned:
                self._run(write, planned.pop(write))
            else:
                planned[write] = [
                    (source.operand, self._plan(Moment(write.launch, source.before), source.address, source.size))
                    for source in write.sources
                ]
                stack += [needed for _, plan in planned[write] for needed in self._missing(plan)]

    def _run(self, write: Write, plans: list[tuple[int, _Plan]]) -> None:
        launch, operands = write.launch, dict[int, list[Bytes]]()
        for operand, plan in plans:
            operands.setdefault(operand, []).append(self._assemble(plan))
        assert launch.deferred is not None
        for number, result in launch.deferred.compute(write.number, list(operands.values())):
            self._keep(Write(launch, number), result)
