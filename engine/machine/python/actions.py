"""What the calls of a checked launch did to memory and on the NoC, kept for each gang until the events are made."""

from dataclasses import dataclass, field, replace
from operator import attrgetter

import numpy as np

from engine.events import tables
from engine.events.log import Events
from engine.events.tables import NONE, Act
from engine.hardware.addresses import Word
from engine.hardware.cores import CoreCoord

_WITH_SOURCE = (Act.READ, Act.WRITE, Act.LOAD, Act.UNPACK)
_WITH_TARGET = (Act.READ, Act.WRITE, Act.INCREMENT, Act.STORE, Act.PACK)


@dataclass(slots=True)
class GangAction:
    """One action for each item of `sources` and `targets`, which have one shape, with a row for each core."""

    tick: int
    act: Act
    sources: np.ndarray
    targets: np.ndarray
    size: int
    noc: int = 0
    cb: int = NONE
    value: Word = 0
    lanes: np.ndarray | None = None  # The core of each row; by default row n is lane n.


_FIELDS = attrgetter("tick", "act", "sources", "targets", "size", "noc", "cb", "value", "lanes")


@dataclass(eq=False)
class ActionLog:
    entries: list[GangAction] = field(default_factory=list)
    semaphores: dict[CoreCoord, dict[int, int]] = field(default_factory=dict)
    spins: dict[tuple[CoreCoord, str], int] = field(default_factory=dict)  # The word that a role is stuck loading.

    def add_to(self, events: Events, first_calls: list[int]) -> None:
        """The events already have the actions that follow from a call's arguments alone: those of CBs and waits."""
        for core, addresses in self.semaphores.items():
            if core in events.cores:
                events.cores[core] = replace(events.cores[core], semaphores=addresses)
        # A call that was cut short has no tick, and a store that became part of a longer one has no size.
        entries = [entry for entry in self.entries if entry.tick < len(first_calls) - 1]
        entries = [entry for entry in entries if entry.size or entry.act is not Act.STORE]
        if entries or self.spins:
            merged = np.concatenate([events.actions, _rows(entries, first_calls), self._spin_rows(events)])
            events.actions = merged.take(merged["call"].argsort(kind="stable"))

    def _spin_rows(self, events: Events) -> np.ndarray:
        spinning = [thread for thread in events.threads if (thread.core, thread.role) in self.spins]
        rows = np.zeros(len(spinning), tables.ACTION)
        rows["act"], rows["size"], rows["cb"], rows["transaction"] = Act.AWAIT_CHANGE, 4, NONE, NONE
        rows["call"] = [thread.unfinished_call for thread in spinning]
        rows["source"] = [self.spins[thread.core, thread.role] for thread in spinning]
        return rows


def _rows(entries: list[GangAction], first_calls: list[int]) -> np.ndarray:
    if not entries:
        return tables.empty(tables.ACTION)
    ticks, acts, sources, targets, sizes, nocs, cbs, values, chosen_lanes = zip(*map(_FIELDS, entries), strict=True)
    shapes = np.array([addresses.shape for addresses in sources])
    counts = shapes.prod(axis=1)
    starts = counts.cumsum() - counts
    lanes = (np.arange(counts.sum()) - starts.repeat(counts)) // shapes[:, 1].repeat(counts)
    for start, count, chosen in zip(starts.tolist(), counts.tolist(), chosen_lanes, strict=True):
        if chosen is not None:
            lanes[start : start + count] = chosen[lanes[start : start + count]]
    rows = np.empty(len(lanes), tables.ACTION)
    for name, column in (("act", acts), ("size", sizes), ("noc", nocs), ("cb", cbs)):
        rows[name] = np.array(column, np.int64).repeat(counts)
    rows["value"] = np.array([value if isinstance(value, int) else 0 for value in values], np.int64).repeat(counts)
    for start, value, addresses in zip(starts.tolist(), values, targets, strict=True):
        if not isinstance(value, int):
            rows["value"][start : start + addresses.size].reshape(addresses.shape)[...] = value
    rows["call"], rows["transaction"] = np.array(first_calls)[list(ticks)].repeat(counts) + lanes, NONE
    rows["source"], rows["target"] = np.concatenate(sources, axis=None), np.concatenate(targets, axis=None)
    rows["source"][~np.isin(rows["act"], _WITH_SOURCE)] = 0
    rows["target"][~np.isin(rows["act"], _WITH_TARGET)] = 0
    return rows
