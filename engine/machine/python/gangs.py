"""Sorts a program's cores into gangs that make the same calls, so that one numpy operation serves a whole gang."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from engine import limits
from engine.events.states import CircularBuffer
from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord
from engine.machine.python.lanes import Divergence
from engine.machine.python.table import CALLS, Word
from engine.machine.python.trace import Call
from engine.machine.python.tracer import Tracer
from engine.program import ROLES, Kernel, Layout, Program

_RUN_AHEAD_CALLS = 3_000_000  # for a whole launch; cores past it are traced as they run
_WITHOUT_ARGUMENTS = itemgetter(0, 2)
Item = TypeVar("Item")


@dataclass
class Traced:
    """A gang before it runs: its cores, and a tracer for each of its kernels."""

    cores: list[CoreCoord]
    cbs: dict[int, CircularBuffer]
    tracers: list[Tracer]


def form_gangs(program: Program, layout: Layout, chip: Chip, merge: bool) -> list[Traced]:
    kernels = sorted(program.kernels, key=lambda kernel: ROLES.index(kernel.role))
    cores = list(dict.fromkeys(core for kernel in kernels for core in kernel.runtime_args))
    members = {grid: set(grid.cores()) for grid in {grid for _, grid in layout}}
    groups = [*(kernel.runtime_args for kernel in kernels), *members.values()]
    gangs: list[Traced] = []
    former = _Former(chip)
    for alike in _grouped(cores, zip(*([core in group for core in cores] for group in groups), strict=True)):
        own_kernels = [kernel for kernel in kernels if alike[0] in kernel.runtime_args]
        cbs = {cb.index: cb for cb, grid in layout if alike[0] in members[grid]}
        if program.lockstep:
            gangs += former.in_lockstep(alike, own_kernels, cbs)
        else:
            gangs += former.core_by_core(alike, own_kernels, cbs, merge and not program.semaphores)
    position = {core: number for number, core in enumerate(cores)}
    return sorted(gangs, key=lambda gang: position[gang.cores[0]])


def _grouped(items: Sequence[Item], keys: Iterable[Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = defaultdict(list)
    for item, key in zip(items, keys, strict=True):
        groups[key].append(item)
    return list(groups.values())


class _Former:
    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        self._budget = _RUN_AHEAD_CALLS
        self._memo: dict[Any, Any] = {}

    def in_lockstep(
        self, cores: list[CoreCoord], kernels: list[Kernel], cbs: dict[int, CircularBuffer]
    ) -> list[Traced]:
        gang = self._gang(cores, kernels, cbs)
        try:
            for tracer in gang.tracers:
                tracer.lockstep = True
                tracer.resume(calls=1 << 62)
        except Divergence as split:
            return [part for group in _grouped(cores, split.keys) for part in self.in_lockstep(group, kernels, cbs)]
        return [gang]

    def core_by_core(
        self, cores: list[CoreCoord], kernels: list[Kernel], cbs: dict[int, CircularBuffer], merge: bool
    ) -> list[Traced]:
        singles = [self._gang([core], kernels, cbs) for core in cores]
        whole: list[Traced] = []
        rest: list[Traced] = []
        for single in singles:
            (whole if self._run_ahead(single) and merge else rest).append(single)
        shapes = (tuple(tuple(map(_WITHOUT_ARGUMENTS, tracer.calls)) for tracer in single.tracers) for single in whole)
        return rest + [gang for group in _grouped(whole, shapes) for gang in _merged(group)]

    def _gang(self, cores: list[CoreCoord], kernels: list[Kernel], cbs: dict[int, CircularBuffer]) -> Traced:
        tracers = [Tracer(kernel, self._chip, cores, cbs) for kernel in kernels]
        for tracer in tracers:
            tracer.memo, tracer.accepted = self._memo, self._memo.setdefault((tracer.kernel, tuple(cbs)), {})
        return Traced(cores, cbs, tracers)

    def _run_ahead(self, single: Traced) -> bool:
        """Whether all of a core's kernels could be traced to their ends."""
        for tracer in single.tracers:
            if self._budget <= 0:
                return False
            tracer.resume(calls=limits.MAX_CALLS + 1)
            self._budget -= len(tracer.calls)
            if tracer.error or len(tracer.calls) > limits.MAX_CALLS:
                self._budget = 0
        return all(tracer.finished and not tracer.error for tracer in single.tracers)


def _merged(singles: list[Traced]) -> list[Traced]:
    """Join cores that make the same calls, splitting them again wherever more than a Word differs."""
    if len(singles) == 1:
        return singles
    try:
        traces = zip(*([tracer.calls for tracer in single.tracers] for single in singles), strict=True)
        joined = [list(map(_merged_call, zip(*trace, strict=True))) for trace in traces]
    except Divergence as split:
        return [gang for group in _grouped(singles, split.keys) for gang in _merged(group)]
    leader = singles[0]
    for tracer, calls in zip(leader.tracers, joined, strict=True):
        tracer.calls = calls
    return [Traced([single.cores[0] for single in singles], leader.cbs, leader.tracers)]


def _merged_call(calls: tuple[Call, ...]) -> Call:
    first = calls[0]
    if calls.count(first) == len(calls):
        return first
    merged = []
    columns = zip(*(call[3] for call in calls), strict=True)
    for parameter, values in zip(CALLS[first[0]].parameters, columns, strict=True):
        if values.count(values[0]) == len(values):
            merged.append(values[0])
        elif parameter.annotation is Word and max(map(abs, values)) < 1 << 62:
            merged.append(np.array(values)[:, None])
        else:
            raise Divergence(list(values) if values[0] == values[0] else list(range(len(values))))
    return (*first[:3], tuple(merged))
