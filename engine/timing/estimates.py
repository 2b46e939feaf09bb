"""The time of each op of a run, and the account of one launch."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.events import work
from engine.hardware.addresses import chip_of, is_dram
from engine.hardware.chips import Chip
from engine.recording.launches import Launch
from engine.recording.model import Op, Recording
from engine.timing.costs import PHASES
from engine.timing.critical_path import CriticalPath
from engine.timing.cures import Cure, cures_for
from engine.timing.facts import SFPU_PASSES, Facts, facts_of
from engine.timing.model import Model, Schedule
from engine.timing.spans import Stall, stalls_of, zones_of

BUILT_IN = "The built-in ttnn's kernels are not those of a card, so there is no time to give. Install ttnn for that."
_PYTHON = "Its kernels are Python, which a card does not run."
_DROPPED = "Its steps were dropped to save memory."
_NO_WORK = "Its work was not counted: the recording is from an older tilescope, or the launch was too large."
_UNFINISHED = "It did not end."
_EXPLAINED_OPS = 3


class ZoneTime(NamedTuple):
    """Over every time that a thread with that label went through the zone."""

    name: str
    thread: str
    entries: int
    mean_ns: float
    longest_ns: float


class LaunchTime(NamedTuple):
    name: str
    ns: float
    bounds: dict[str, float]  # What its critical path is spent on.
    dram_bytes: int
    arithmetic: int  # FPU phases and sums, and SFPU passes.
    fabric_bytes: int
    zones: list[ZoneTime]

    @property
    def bound_by(self) -> str:
        return max(self.bounds, key=self.bounds.__getitem__)


@dataclass
class OpTime:
    op: Op
    launches: list[LaunchTime] = field(default_factory=list)
    reason: str = ""  # Why it has no time.

    @property
    def ns(self) -> float | None:
        """As a card's profiler gives it: for each launch, from the first kernel's start to the last one's end."""
        return None if self.reason else sum(launch.ns for launch in self.launches)

    @property
    def fabric_bytes(self) -> int:
        return sum(launch.fabric_bytes for launch in self.launches)

    @property
    def bounds(self) -> Counter[str]:
        return sum((Counter(launch.bounds) for launch in self.launches), Counter[str]())

    @property
    def bound_by(self) -> str | None:
        return self.bounds.most_common(1)[0][0] if self.ns else None


class Account:
    """All that can be said of one launch. Each part is worked out when it is first wanted."""

    def __init__(self, chip: Chip, launch: Launch) -> None:
        self.chip, self.launch, self.model = chip, launch, Model(chip, launch.events)

    @cached_property
    def reason(self) -> str:
        """Why it has no time. It still has its facts."""
        events = self.model.events
        if events.steps and not len(events.frames):
            return _PYTHON
        if not all(thread.finished for thread in events.threads):
            return _UNFINISHED
        return _NO_WORK if events.steps and not len(self.model.work) else ""

    @cached_property
    def schedule(self) -> Schedule:
        return self.model.schedule()

    @cached_property
    def path(self) -> CriticalPath:
        return CriticalPath(self.schedule)

    @cached_property
    def facts(self) -> Facts:
        return facts_of(self.chip, self.model.events, self.model.work, self.model.ends)

    @cached_property
    def stalls(self) -> list[Stall]:
        return stalls_of(self.schedule)

    @cached_property
    def cures(self) -> list[Cure]:
        return cures_for(self.model, self.schedule, self.facts, self.stalls)

    @cached_property
    def time(self) -> LaunchTime:
        schedule, rows, threads = self.schedule, self.model.work, self.model.events.threads
        sources, targets, sizes = (schedule.packets[column] for column in ("source", "target", "size"))
        amounts = np.bincount(rows["kind"], rows["amount"], work.KIND_COUNT)
        lengths: dict[tuple[str, str], list[float]] = {}
        for zone in zones_of(schedule):
            lengths.setdefault((zone.name, threads[zone.thread].label), []).append(zone.end - zone.start)
        return LaunchTime(
            self.launch.name,
            schedule.ns,
            self.path.bounds(),
            int(sizes[is_dram(sources) | is_dram(targets)].sum()),
            int(amounts[[*PHASES, work.SUMS, *SFPU_PASSES]].sum()),
            int(sizes[chip_of(sources) != chip_of(targets)].sum()),
            [ZoneTime(*key, len(own), sum(own) / len(own), max(own)) for key, own in lengths.items()],
        )


def card_launches(recording: Recording, op: Op) -> list[Launch]:
    """Those whose kernels could be a card's, or are the user's own."""
    return [one for one in op.launches if (one.by_user or recording.ttnn != "builtin") and one.events.threads]


def time_of(recording: Recording, op: Op) -> OpTime:
    if recording.ttnn == "builtin" or op.dropped:
        return OpTime(op, reason=BUILT_IN if recording.ttnn == "builtin" else _DROPPED)
    time = OpTime(op)
    for launch in card_launches(recording, op):
        account = Account(recording.chip, launch)
        if account.reason:
            return OpTime(op, reason=account.reason)
        time.launches.append(account.time)
    return time


class Profile(NamedTuple):
    recording: Recording
    times: list[OpTime]
    accounts: dict[int, tuple[int, Account]]  # For each op to explain, the position and account of its longest launch.

    @property
    def ns(self) -> float:
        return sum(time.ns or 0 for time in self.times)


class Profiler:
    """It may be given each op as it ends. It then holds on to the launches to explain, which a long run would drop."""

    def __init__(self, chosen: int | None = None) -> None:
        self._chosen = chosen
        self._times: dict[int, OpTime] = {}
        self._kept: dict[int, list[Launch]] = {}

    def add(self, recording: Recording, op: Op) -> None:
        self._times[op.index] = time_of(recording, op)
        if self._chosen in (None, op.index) and (launches := card_launches(recording, op)):
            self._kept[op.index] = launches
        if self._chosen is not None:
            return
        # The slowest ops, each from a line of its own, and the slowest that has the user's kernels.
        slowest = sorted(self._kept, key=lambda index: -(self._times[index].ns or 0))
        by_line = {(recording.ops[index].line, recording.ops[index].name): index for index in reversed(slowest)}
        timed = [index for index in slowest if index in by_line.values() and self._times[index].ns]
        own = [index for index in slowest if any(launch.by_user for launch in self._kept[index])]
        self._kept = {index: self._kept[index] for index in slowest if index in (*timed[:_EXPLAINED_OPS], *own[:1])}

    def profile(self, recording: Recording) -> Profile:
        for op in recording.ops:
            if op.index not in self._times:
                self.add(recording, op)
        accounts = {}
        for index, launches in self._kept.items():
            lengths = [launch.ns for launch in self._times[index].launches] or [launch.steps for launch in launches]
            longest = int(np.argmax(lengths))
            accounts[index] = longest, Account(recording.chip, launches[longest])
        return Profile(recording, [self._times[op.index] for op in recording.ops], accounts)
