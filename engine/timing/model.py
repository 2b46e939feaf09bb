"""Replays one launch against the chip's resources, as it is or with one thing changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from engine.events import work
from engine.events.log import Events
from engine.events.tables import NONE, Act
from engine.hardware.addresses import NODE_COUNT, chip_of, is_dram
from engine.hardware.chips import Chip
from engine.timing import planning, simulation
from engine.timing import tasks as kinds
from engine.timing.costs import COSTS, PARTS, PHASES, Costs, weights_of
from engine.timing.floor_plan import floor_plan
from engine.timing.transfers import Ends, ends_of

_MOST_TASKS_A_ROW, _MOST_TASKS_AN_ACTION = 10, 9


@dataclass(frozen=True)
class Adjustment:
    """A cure to try. By default nothing is changed."""

    depths: Mapping[int, int] = field(default_factory=dict)  # So many times the pages, in these CBs.
    overlaps: bool = False  # A kernel goes on to its next transfers before the last ones have ended.
    merged_bytes: int = 0  # Small transfers are made as one, up to this size.
    phases: int = len(PHASES)  # The most fidelity phases.
    homes: tuple[int, ...] = ()  # What lies in DRAM is dealt out over these nodes instead.


@dataclass(frozen=True, eq=False)
class Schedule:
    """When each task of a launch happens, in cycles from its start."""

    chip: Chip
    events: Events
    work: np.ndarray
    costs: Costs
    tasks: np.ndarray
    times: np.ndarray
    packets: np.ndarray
    flights: np.ndarray
    last_task: int

    @property
    def cycles(self) -> float:
        return float(self.times["end"][self.last_task])

    @property
    def ns(self) -> float:
        return self.cycles / self.costs.cycles_a_ns

    @cached_property
    def call_ends(self) -> np.ndarray:
        """When each call has done its work, in nanoseconds."""
        ends, rows = np.zeros(len(self.events.calls) + 1), self.tasks["kind"] < kinds.LEFT
        np.maximum.at(ends, self.tasks["call"][rows], self.times["end"][rows] / self.costs.cycles_a_ns)
        return ends[:-1]

    @cached_property
    def path(self) -> np.ndarray:
        """The tasks of the critical path, in order."""
        return simulation.path_to(self.times, self.last_task)


class Model:
    def __init__(self, chip: Chip, events: Events) -> None:
        self.chip, self.events, self.work = chip, events, events.work
        self.ends = ends_of(chip, events, self.work)
        actions, numbers = events.actions, {core: number for number, core in enumerate(events.cores)}
        self._threads = np.zeros(len(events.threads), planning.THREAD)
        self._threads["core"] = [numbers[thread.core] for thread in events.threads]
        self._threads["computes"] = [bool(thread.part) for thread in events.threads]
        self._threads["open"] = self._threads["call"] = self._threads["send"] = NONE
        self._capacities = np.zeros((len(numbers), chip.cb_count), np.int64)
        for row, core in zip(self._capacities, events.cores.values(), strict=True):
            row[list(core.cbs)] = [cb.capacity for cb in core.cbs.values()]
        act = actions["act"]
        is_look = (act == Act.AWAIT_EQUAL) | (act == Act.AWAIT_AT_LEAST)
        is_look |= (act == Act.LOAD) & (actions["size"] <= planning.WORD_BYTES)
        self._words = np.unique(actions["source"][is_look])
        self._call_threads, self._call_sites = (events.calls[name].astype(np.int64) for name in ("thread", "site"))

    def schedule(self, adjustment: Adjustment | None = None, costs: Costs | None = None) -> Schedule:
        costs = costs or COSTS[self.chip.name]
        tasks, packets = self._tasks(adjustment or Adjustment(), costs)
        floor, lane_count = floor_plan(self.chip), kinds.LANES_A_THREAD * len(self._threads)
        chips = 1 + int(chip_of(max(packets["source"].max(initial=0), packets["target"].max(initial=0))))
        state = simulation.State(
            tasks,
            packets,
            floor,
            costs,
            times=_filled(len(tasks), simulation.TIME, end=simulation.UNKNOWN, waiting=NONE),
            flights=_filled(len(packets), simulation.FLIGHT),
            lanes=_filled(
                lane_count, simulation.LANE, task=np.arange(lane_count), last=NONE, next=np.arange(lane_count) - 1
            ),
            links=np.zeros(chips * floor.link_count),
            feeders=np.zeros(chips * floor.link_count, np.int64),
            banks=_filled(chips * NODE_COUNT, simulation.BANK, is_reading=True),
            heap=np.empty(len(packets) + 1, simulation.EVENT),
            counts=np.array([0, lane_count - 1]),
        )
        simulation.simulate(state)
        lasts = state.lanes["last"]
        last = int(lasts[state.times["end"][lasts].argmax()])
        return Schedule(self.chip, self.events, self.work, costs, tasks, state.times, packets, state.flights, last)

    def _tasks(self, adjustment: Adjustment, costs: Costs) -> tuple[np.ndarray, np.ndarray]:
        actions, capacities, weights = self.events.actions, self._capacities.copy(), weights_of(costs)
        weights[PHASES[adjustment.phases :]] = 0
        for cb, times in adjustment.depths.items():
            capacities[:, cb] *= times
        given = planning.Given(
            actions,
            self._moved(adjustment.homes) if adjustment.homes else self.ends,
            self.work,
            self._call_threads,
            self._call_sites,
            self._words,
            capacities,
            floor_plan(self.chip),
            costs,
            weights,
            adjustment.overlaps,
            adjustment.merged_bytes,
        )
        most = _MOST_TASKS_A_ROW * len(self.work) + _MOST_TASKS_AN_ACTION * len(actions)
        plan = planning.Plan(
            tasks=np.empty(most + kinds.LANES_A_THREAD * len(self._threads), kinds.TASK),
            packets=np.empty(len(actions), kinds.PACKET),
            counts=np.zeros(2, np.int64),
            threads=self._threads.copy(),
            signals=np.zeros((len(capacities), planning.SIGNAL_COUNT), planning.SIGNAL),
            cbs=_filled((*capacities.shape, 2), planning.SERIES, last=NONE, cursor=NONE),
            words=_filled(len(self._words), planning.SERIES, last=NONE, cursor=NONE, seen=NONE),
            entries=np.empty(len(actions), planning.ENTRY),
            seen_sites=np.zeros((len(self._threads), self._call_sites.max(initial=0) + 1), bool),
        )
        planning.add_tasks(given, plan, np.zeros(work.TALLY_COUNT, np.int64), np.zeros(len(PARTS)))
        return plan.tasks[: plan.counts[0]], plan.packets[: plan.counts[1]]

    def _moved(self, homes: tuple[int, ...]) -> Ends:
        ends, moved = self.ends, {}
        for side in ("sources", "targets"):
            nodes = getattr(ends, side).copy()
            rows = np.flatnonzero(ends.moves & is_dram(nodes))
            rows = rows[np.argsort(ends.threads[rows], kind="stable")]
            nodes[rows] += np.resize(homes, len(rows)) - nodes[rows] % NODE_COUNT
            moved[side] = nodes
        return ends._replace(**moved)


def _filled(shape: int | tuple[int, ...], row: np.dtype, **columns: object) -> np.ndarray:
    table = np.zeros(shape, row)
    for name, value in columns.items():
        table[name] = value
    return table
