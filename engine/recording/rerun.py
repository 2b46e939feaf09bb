"""Works out every deferred result of a recording, for saving: the effects run again, a whole gang at a time."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from engine.effects.effect import Effect, Region, spread
from engine.effects.marks import DATA, STALE, UNWRITTEN
from engine.effects.memory import Memory
from engine.effects.moves import COPY
from engine.events import tables
from engine.hardware.addresses import NODE_SHIFT, OFFSET_MASK, is_dram
from engine.recording.deferred import DeferredWrites
from engine.recording.launches import Launch
from engine.recording.model import Recording
from engine.recording.replay import Moment, Replay
from engine.recording.snapshots import Bytes, Snapshot

_UNKNOWN = 0x80  # In place of a mark: only replay can tell what this byte holds.
# Takes bytes, and says where among the launch's results they now start.
Store = Callable[[np.ndarray], int]


class Rerun:
    """Give it every launch in order. Its memory then holds what earlier ones left, as the chip's did."""

    def __init__(self, recording: Recording) -> None:
        self._chip, self._replay = recording.chip, Replay(recording)
        self._start(_UNKNOWN if recording.has_unlisted_tensors else UNWRITTEN)

    def _start(self, untouched: int) -> None:
        self._values, self._marks = Memory(self._chip), Memory(self._chip)
        self._untouched = np.uint8(untouched)  # Marks are held XOR this, since fresh memory is zero.

    def pass_over(self, launch: Launch) -> None:
        """Take note of a launch whose results are stored already."""
        if self._untouched == _UNKNOWN:
            return
        if launch.checked or not launch.outputs:
            self._start(_UNKNOWN)
            return
        for snapshot in launch.outputs:
            self._load(snapshot, _everywhere(STALE))

    def run(self, launch: Launch, writes: np.ndarray, store: Store) -> None:
        """Store the results of a launch's deferred writes, and fill in their columns of `writes`."""
        assert launch.deferred is not None
        if self._untouched == _UNKNOWN:
            self._start(_UNKNOWN)
        self._reach(max((end for patch in launch.footprint for _, end in patch.spans), default=0))
        is_first = self._replay.recording.ops[launch.op].launches[0] is launch
        inputs = launch.inputs if is_first or self._untouched != _UNKNOWN else []
        used = [pages for snapshot in inputs if (pages := self._load(snapshot))]
        with np.errstate(all="ignore"):
            self._run_effects(launch, launch.deferred, writes, store)
        targets = (effect.target for effect in launch.deferred.effects)
        for region in {(region.addresses.tobytes(), region.size): region for region in (*used, *targets)}.values():
            self._marks.write(region, _everywhere(STALE) ^ self._untouched)

    def _run_effects(self, launch: Launch, deferred: DeferredWrites, writes: np.ndarray, store: Store) -> None:
        early_reads, held = defaultdict(list), defaultdict[int, dict[int, Bytes]](dict)
        for number, effect in enumerate(deferred.effects):
            for operand, after in enumerate(effect.read_after or ()):
                early_reads[after].append((number, operand))
        for number, effect in enumerate(deferred.effects):
            first = deferred.first_writes[number]
            moment = Moment(launch, before=first)
            # One load may be a source of many stores.
            read: dict[int, Bytes] = {}
            for reader, operand in early_reads.pop(number, ()):
                region = deferred.effects[reader].sources[operand]
                held[reader][operand] = read[id(region)] = read.get(id(region)) or self._read(region, moment)
            if effect.read_after is not None:
                sources = [found for _, found in sorted(held.pop(number, {}).items())]
                self._apply(effect, sources, writes[first:], store)
                continue
            # A transfer may overlap itself, and must read everything before it writes.
            whole = launch.checked and effect.rule.output is None
            for part in effect.in_parts(whole):
                self._apply(part, [self._read(region, moment) for region in part.sources], writes[first:], store)
                first += part.target.addresses.size

    def _apply(self, effect: Effect, sources: list[Bytes], writes: np.ndarray, store: Store) -> None:
        raws, target, immediate = [source.raw for source in sources], effect.target, effect.immediate
        raw = effect.rule.run(raws, immediate)
        marks = effect.rule.mark(raws, [source.marks for source in sources], immediate)
        self._values.write(target, raw)
        self._marks.write(target, marks ^ self._untouched)
        if effect.rule == COPY:
            return
        own = writes[: target.addresses.size].reshape(target.addresses.shape)
        own["result"] = _stored(raw, target.size, store)
        if marks.shape[-1] == 1:
            own["marks"] = tables.same_marks(marks[..., 0].astype(np.int64))
            return
        lowest = marks.min(axis=-1)
        places = tables.same_marks(lowest.astype(np.int64))
        if (mixed := lowest != marks.max(axis=-1)).any():
            places[mixed] = _stored(marks[mixed], target.size, store)
        own["marks"] = places

    def _read(self, region: Region, moment: Moment) -> Bytes:
        if moment.launch.checked and is_dram(region.addresses.item(0) >> NODE_SHIFT):
            self._reach(int((region.addresses & OFFSET_MASK).max()) + region.size)
        found = Bytes(self._values.read(region), self._marks.read(region))
        np.bitwise_xor(found.marks, self._untouched, out=found.marks)
        if self._untouched == _UNKNOWN:
            for at in map(tuple, np.argwhere(found.marks.max(axis=-1) >= _UNKNOWN)):
                found.raw[at], found.marks[at] = self._replay.read(moment, int(region.addresses[at]), region.size)
        return found

    def _load(self, snapshot: Snapshot, marks: np.ndarray | None = None) -> Region | None:
        """Put a tensor in memory, and say where. By default it has its own marks."""
        if (buffer := snapshot.buffer) is None or not buffer.page_count:
            return None
        self._reach(buffer.end)
        if snapshot.pages is None:
            return None
        if marks is None:
            marks = _everywhere(DATA) if snapshot.is_all_data else snapshot.marks(np.arange(buffer.page_count))[None]
        pages = Region(buffer.page_addresses().T, buffer.page_bytes)
        self._values.write(pages, snapshot.pages[None])
        self._marks.write(pages, marks ^ self._untouched)
        return pages

    def _reach(self, end: int) -> None:
        self._values.reach_dram(end)
        self._marks.reach_dram(end)


def _everywhere(mark: int) -> np.ndarray:
    return np.full((1, 1, 1), mark, np.uint8)


def _stored(items: np.ndarray, size: int, store: Store) -> np.ndarray:
    """Where each item now starts. One that stands for many is stored once."""
    shape = items.shape[:-1]
    whole = spread(items, shape, size)
    start = store(whole)
    return np.arange(start, start + whole.size, size).reshape(shape)
