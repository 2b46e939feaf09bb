"""What the chain of tasks that decides a launch's time is spent on."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from engine.events.tables import NONE
from engine.hardware.addresses import is_dram
from engine.placement.allocator import Line
from engine.timing import tasks as kinds
from engine.timing.floor_plan import link_name
from engine.timing.model import Schedule

BOUNDS = ("dram", "noc", "unpacker", "fpu", "sfpu", "packer", "processor", "latency")
DRAM, NOC, UNPACKER, FPU, SFPU, PACKER, PROCESSOR, LATENCY = range(len(BOUNDS))
_BOUND_OF = np.full(kinds.ANSWERED + 1, PROCESSOR)
_BOUND_OF[[kinds.UNPACKER, kinds.FPU, kinds.SFPU, kinds.PACKER]] = UNPACKER, FPU, SFPU, PACKER
_BOUND_OF[[kinds.START, kinds.LEFT, kinds.LANDED, kinds.ANSWERED]] = LATENCY


class LineShare(NamedTuple):
    line: Line
    call: str
    thread: str
    ns: float
    bound: str


class CriticalPath:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule, path = schedule, schedule.path
        self._tasks = tasks = schedule.tasks[path]
        # One row a task, with the cycles that it adds to the path.
        self._cycles = cycles = np.zeros((len(path), len(BOUNDS)))
        cycles[np.arange(len(path)), _BOUND_OF[tasks["kind"]]] = np.diff(schedule.times["end"][path], prepend=0)
        self._transfers = rows = np.flatnonzero(tasks["kind"] >= kinds.LEFT)
        numbers = schedule.tasks["detail"][tasks["needs"][rows]]
        self._packets, self._flights = packets, flights = schedule.packets[numbers], schedule.flights[numbers]
        whole, has_only_left = cycles[rows, LATENCY], tasks["kind"][rows] == kinds.LEFT
        # A bank serves a packet while it crosses the links, so its length counts once.
        on_links = flights["in_queues"] + (flights["in_bank"] == 0) * packets["size"] / schedule.costs.link_bytes
        cycles[rows, DRAM] = np.where(has_only_left, 0, np.minimum(flights["in_bank"], whole))
        cycles[rows, NOC] = np.where(has_only_left, whole, np.minimum(on_links, whole - cycles[rows, DRAM]))
        cycles[rows, LATENCY] = whole - cycles[rows, DRAM] - cycles[rows, NOC]
        self._turn_shares, self._turn_cbs = self._turns()

    def _turns(self) -> tuple[np.ndarray, np.ndarray]:
        """The share of each task in which the two ends of a CB only take turns, and that CB.

        In a CB that is too small, the path goes round and round from producer to consumer. As much of each lap as
        the two could have done at once is latency, whatever it is spent on.
        """
        tasks, path, cycles = self._tasks, self._schedule.path, self._cycles.sum(axis=1)
        is_turn = (tasks["kind"] == kinds.FOR_ROOM) & (tasks["needs"] == np.roll(path, 1))
        laps, turns = is_turn.cumsum(), tasks[np.append(0, np.flatnonzero(is_turn))]
        is_round = np.append(
            (turns["lane"][1:] == turns["lane"][:-1]) & (turns["detail"][1:] == turns["detail"][:-1]), False
        )
        is_round[0] = False
        sides = 2 * laps + (tasks["lane"] // kinds.LANES_A_THREAD == turns["lane"][laps] // kinds.LANES_A_THREAD)
        sums = np.bincount(sides, cycles, 2 * len(turns))
        shorter = sums.reshape(-1, 2).min(axis=1) * is_round
        return shorter[laps] / np.maximum(sums[sides], 1), turns["detail"][laps]

    def bounds(self) -> dict[str, float]:
        """The nanoseconds of each, which come to the launch's."""
        in_turns = self._turn_shares @ self._cycles
        cycles = self._cycles.sum(axis=0) - in_turns
        cycles[LATENCY] += in_turns.sum()
        return dict(zip(BOUNDS, (cycles / self._schedule.costs.cycles_a_ns).tolist(), strict=True))

    def place_of(self, bound: str) -> str:
        """The bank, the link, the CB or the kernel that has the most of it."""
        schedule, cycles, packets = self._schedule, self._cycles[:, BOUNDS.index(bound)], self._packets
        if bound == "dram":
            banks = np.where(is_dram(packets["source"]), packets["source"], packets["target"])
            return _among(banks, cycles[self._transfers], schedule.chip.node_name)
        if bound == "noc":
            return _among(self._flights["worst_link"], cycles[self._transfers], partial(link_name, schedule.chip))
        in_turns = self._turn_shares * self._cycles.sum(axis=1)
        if bound == "latency" and in_turns.sum() > cycles @ (1 - self._turn_shares):
            return f"the two ends of CB {_heaviest(self._turn_cbs, in_turns)} take turns"
        thread = schedule.events.threads[_heaviest(self._tasks["lane"] // kinds.LANES_A_THREAD, cycles)]
        return f"the {thread.noun} of core {thread.core}"

    def lines(self) -> list[LineShare]:
        """The longest first. A transfer counts for the line that started it."""
        events, rows = self._schedule.events, np.flatnonzero(self._tasks["call"] != NONE)
        calls = self._tasks["call"][rows]
        _, firsts, site_of = np.unique(events.calls["site"][calls], return_index=True, return_inverse=True)
        by_site = np.zeros((len(firsts), len(BOUNDS)))
        np.add.at(by_site, site_of, self._cycles[rows] / self._schedule.costs.cycles_a_ns)
        found, names = dict[tuple[Line, str], np.ndarray](), dict[tuple[Line, str], Counter[str]]()
        for call, shares in zip(calls[firsts].tolist(), by_site, strict=True):
            site = events.site_of(call)
            key = site.line, events.thread_of(call).label
            found[key] = found.get(key, 0) + shares
            names.setdefault(key, Counter())[site.name] += shares.sum()
        lines = [
            LineShare(key[0], names[key].most_common(1)[0][0], key[1], float(shares.sum()), BOUNDS[shares.argmax()])
            for key, shares in found.items()
            if shares.any()
        ]
        return sorted(lines, key=lambda one: -one.ns)


def _heaviest(keys: np.ndarray, weights: np.ndarray) -> int:
    return int(np.bincount(keys, weights).argmax())


def _among(keys: np.ndarray, weights: np.ndarray, name: Callable[[int], str]) -> str:
    sums = np.bincount(keys, weights)
    return name(int(sums.argmax())) + ", among others" * bool(2 * sums.max() < sums.sum())
