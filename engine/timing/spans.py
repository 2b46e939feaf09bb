"""What each thread does over time: its work, its stalls and its zones."""

from typing import NamedTuple

import numpy as np

from engine.events import work
from engine.events.tables import NONE
from engine.timing import tasks as kinds
from engine.timing.model import Schedule

SPAN = np.dtype(
    [
        ("start", "f8"),  # These two are in nanoseconds.
        ("end", "f8"),
        ("lane", "i4"),
        ("call", "i4"),
        ("task", "i4"),
        ("kind", "u1"),
        ("is_critical", "?"),
    ]
)
_WORK_NAMES = ("processor", "settings", "unpacker", "FPU", "SFPU", "packer", "start")
_WAITS = {
    kinds.FOR_PAGES: "pages in CB {}",
    kinds.FOR_ROOM: "room in CB {}",
    kinds.FOR_READ: "its reads",
    kinds.FOR_WRITE: "its writes",
    kinds.FOR_SEMAPHORE: "a semaphore",
    kinds.FOR_OPERANDS: "operands",
    kinds.FOR_SOURCES: "a free source register",
    kinds.FOR_RESULTS: "a section of DST",
    kinds.FOR_DST: "free DST",
    kinds.FOR_MAIL: "a mailbox",
}


class Stall(NamedTuple):
    """Of all the threads that have one label."""

    thread: str
    waits_for: str
    giver: str  # The label of the threads that end it, or nothing for a barrier.
    ns: float  # On the average core that has such a thread.
    kind: int
    cb: int | None


class Zone(NamedTuple):
    name: str
    thread: int
    start: float  # These two are in nanoseconds.
    end: float


def is_stall(kind: np.ndarray) -> np.ndarray:
    return (kind >= kinds.FOR_PAGES) & (kind <= kinds.FOR_MAIL)


def spans_of(schedule: Schedule, threads: list[int]) -> np.ndarray:
    """By lane, and then by time. What one call does without a break is one span."""
    is_wanted = np.zeros(len(schedule.events.threads), bool)
    is_wanted[threads] = True
    rows = np.flatnonzero(is_wanted[schedule.tasks["lane"] // kinds.LANES_A_THREAD])
    rows = rows[np.argsort(schedule.tasks["lane"][rows], kind="stable")]
    tasks, times, spans = schedule.tasks[rows], schedule.times[rows], np.zeros((len(rows), 2), SPAN)
    # Each task may be a stall and then some work.
    stalls, works = spans.T
    works["end"] = times["end"]
    works["start"] = stalls["end"] = times["end"] - tasks["cycles"]
    stalls["start"] = stalls["end"] - times["idle"] * is_stall(tasks["kind"])
    stalls["kind"], works["kind"] = tasks["kind"], np.where(is_stall(tasks["kind"]), kinds.PROCESSOR, tasks["kind"])
    for side in (stalls, works):
        side["lane"], side["call"], side["task"] = tasks["lane"], tasks["call"], rows
    is_on_path = np.zeros(len(schedule.tasks), bool)
    is_on_path[schedule.path] = True
    works["is_critical"] = is_on_path[rows]
    stalls["is_critical"] = is_on_path[rows] & np.isin(tasks["kind"], (kinds.FOR_READ, kinds.FOR_WRITE))
    is_second_start = (spans["kind"] == kinds.START) & (spans["lane"] % kinds.LANES_A_THREAD == 1)
    spans = spans[(spans["end"] > spans["start"]) & ~is_second_start]
    goes_on = np.abs(spans["start"][1:] - spans["end"][:-1]) < 0.5
    for column in ("lane", "call", "kind"):
        goes_on &= spans[column][1:] == spans[column][:-1]
    firsts = np.flatnonzero(np.append(True, ~goes_on))[: len(spans)]
    joined = spans[firsts]
    if len(spans):
        joined["end"] = np.maximum.reduceat(spans["end"], firsts)
        joined["is_critical"] = np.logical_or.reduceat(spans["is_critical"], firsts)
    for column in ("start", "end"):
        joined[column] /= schedule.costs.cycles_a_ns
    return joined


def span_name(schedule: Schedule, span: np.void) -> str:
    if (kind := int(span["kind"])) <= kinds.START:
        return _WORK_NAMES[kind]
    return "waits for " + _WAITS[kind].format(schedule.tasks["detail"][span["task"]])


def giver_of(schedule: Schedule, span: np.void) -> int:
    """The other thread that ended a stall, or NONE."""
    thread = int(schedule.tasks["lane"][schedule.tasks["needs"][span["task"]]]) // kinds.LANES_A_THREAD
    return NONE if thread == span["lane"] // kinds.LANES_A_THREAD else thread


def stalls_of(schedule: Schedule) -> list[Stall]:
    """Who starves whom, the longest first."""
    rows = np.flatnonzero(is_stall(schedule.tasks["kind"]) & (schedule.times["idle"] > 0))
    tasks = schedule.tasks[rows]
    labels, label_of, counts = np.unique(
        [thread.label for thread in schedule.events.threads], return_inverse=True, return_counts=True
    )
    own, other = tasks["lane"] // kinds.LANES_A_THREAD, schedule.tasks["lane"][tasks["needs"]] // kinds.LANES_A_THREAD
    cbs = np.where(tasks["kind"] <= kinds.FOR_ROOM, tasks["detail"], 0)
    columns = label_of[own], np.where(own == other, 0, label_of[other] + 1), tasks["kind"], cbs
    shape = (len(labels), len(labels) + 1, kinds.FOR_MAIL + 1, schedule.chip.cb_count)
    sums = np.bincount(np.ravel_multi_index(columns, shape), schedule.times["idle"][rows] / schedule.costs.cycles_a_ns)
    stalls = []
    for cell in np.flatnonzero(sums):
        label, giver, kind, cb = map(int, np.unravel_index(cell, shape))
        names = str(labels[label]), _WAITS[kind].format(cb), str(labels[giver - 1]) if giver else ""
        stalls.append(Stall(*names, float(sums[cell] / counts[label]), kind, cb if kind <= kinds.FOR_ROOM else None))
    return sorted(stalls, key=lambda stall: -stall.ns)


def zones_of(schedule: Schedule) -> list[Zone]:
    """As on a card, a zone has the time of its processor, which may be ahead of the coprocessor."""
    rows, zones, begun = schedule.work, [], dict[int, list[tuple[str, float]]]()
    numbers = np.flatnonzero(schedule.tasks["kind"] == kinds.ZONE)
    times = (schedule.times["end"][numbers] / schedule.costs.cycles_a_ns).tolist()
    for (lane, row), now in zip(schedule.tasks[["lane", "detail"]][numbers].tolist(), times, strict=True):
        thread = lane // kinds.LANES_A_THREAD
        if rows["kind"][row] == work.BEGIN_ZONE:
            first = row
            while first and rows["kind"][first - 1] == work.ZONE_LETTERS:
                first -= 1
            name = rows["amount"][first:row].astype("<u4").tobytes().rstrip(b"\0").decode(errors="replace")
            begun.setdefault(thread, []).append((name, now))
        elif begun.get(thread):
            name, start = begun[thread].pop()
            zones.append(Zone(name, thread, start, now))
    return zones
