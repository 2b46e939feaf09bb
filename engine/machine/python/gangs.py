"""Sorts a program's cores into gangs that make the same calls, so that one numpy operation serves a whole gang."""

import copy
import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from engine import limits
from engine.events.states import CircularBuffer
from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord
from engine.machine.python.lanes import Divergence
from engine.machine.python.table import CALLS, Word
from engine.machine.python.trace import TracedCall
from engine.machine.python.tracer import Tracer
from engine.program import ROLES, CbLayout, Kernel, Program

_RUN_AHEAD_CALLS = 3_000_000  # For a whole launch. Cores past it are traced as they run.
_WITHOUT_ARGUMENTS = attrgetter("name", "line")
AWAITS = ("noc_semaphore_wait", "noc_semaphore_wait_min")
Item = TypeVar("Item")


@dataclass
class Traced:
    """A gang before it runs: its cores, and a tracer for each of its kernels."""

    cores: list[CoreCoord]
    cbs: dict[int, CircularBuffer]
    tracers: list[Tracer]

    @property
    def is_whole(self) -> bool:
        """Whether all its kernels have been traced to their ends."""
        return all(tracer.finished and not tracer.error for tracer in self.tracers)

    def copy(self) -> "Traced":
        """For a run that may be undone, since running reorders the calls and adds to them."""
        return self.with_calls([list(tracer.calls) for tracer in self.tracers])

    def with_calls(self, calls: list[list[TracedCall]]) -> "Traced":
        tracers = list(map(copy.copy, self.tracers))
        for tracer, own in zip(tracers, calls, strict=True):
            tracer.calls = own
        return Traced(self.cores, self.cbs, tracers)


class Formation(NamedTuple):
    gangs: list[Traced]
    singles: list[Traced]  # The same cores one by one, if some that wait for a semaphore were joined; or else empty.


def form_gangs(program: Program, layout: CbLayout, chip: Chip, chance: random.Random | None) -> Formation:
    kernels = sorted(program.kernels, key=lambda kernel: ROLES.index(kernel.role))
    cores = list(dict.fromkeys(core for kernel in kernels for core in kernel.runtime_args))
    members = {grid: set(grid.cores()) for grid in {grid for _, grid in layout}}
    groups = [*(kernel.runtime_args for kernel in kernels), *members.values()]
    gangs: list[Traced] = []
    former = _Former(chip)
    for alike in _grouped(cores, zip(*([core in group for core in cores] for group in groups), strict=True)):
        own_kernels = [kernel for kernel in kernels if alike[0] in kernel.runtime_args]
        cbs = {cb.index: cb for cb, grid in layout if alike[0] in members[grid]}
        gangs += (former.in_lockstep if program.lockstep else former.core_by_core)(alike, own_kernels, cbs)
    position = {core: number for number, core in enumerate(cores)}
    formation = Formation(gangs, []) if program.lockstep else _join(gangs, chance)
    for listed in formation:
        listed.sort(key=lambda gang: position[gang.cores[0]])
    return formation


def _join(singles: list[Traced], chance: random.Random | None) -> Formation:
    """Cores that wait for semaphores are joined only if the launch can be run again without, which loads rule out."""
    whole = [single for single in singles if single.is_whole]
    gangs = [single for single in singles if not single.is_whole]
    can_run_again, may_have_to = not gangs, False
    for group in _grouped(whole, map(_shape, whole)):
        waits = len(group) > 1 and any(call.name in AWAITS for tracer in group[0].tracers for call in tracer.calls)
        if waits and not can_run_again:
            gangs += group
            continue
        may_have_to |= waits
        # Under a seed, two random halves keep the order between cores varied at twice the cost of one gang.
        if chance is not None:
            chance.shuffle(group)
        for part in filter(None, [group] if chance is None else [group[::2], group[1::2]]):
            gangs += _merged(part)
    return Formation(gangs, singles if may_have_to else [])


def _shape(single: Traced) -> Hashable:
    kernels = tuple((tracer.kernel, tuple(map(_WITHOUT_ARGUMENTS, tracer.calls))) for tracer in single.tracers)
    return id(single.cbs), kernels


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
        self, cores: list[CoreCoord], kernels: list[Kernel], cbs: dict[int, CircularBuffer]
    ) -> list[Traced]:
        singles = [self._gang([core], kernels, cbs) for core in cores]
        for single in singles:
            self._run_ahead(single)
        return singles

    def _gang(self, cores: list[CoreCoord], kernels: list[Kernel], cbs: dict[int, CircularBuffer]) -> Traced:
        tracers = [Tracer(kernel, self._chip, cores, cbs) for kernel in kernels]
        for tracer in tracers:
            tracer.memo, tracer.accepted = self._memo, self._memo.setdefault((tracer.kernel, tuple(cbs)), {})
        return Traced(cores, cbs, tracers)

    def _run_ahead(self, single: Traced) -> None:
        for tracer in single.tracers:
            if self._budget <= 0:
                return
            tracer.resume(calls=limits.MAX_CALLS + 1)
            self._budget -= len(tracer.calls)
            if tracer.error or len(tracer.calls) > limits.MAX_CALLS:
                self._budget = 0


def _merged(singles: list[Traced]) -> list[Traced]:
    """Join cores that make the same calls, splitting them again wherever more than a Word differs."""
    try:
        traces = zip(*([tracer.calls for tracer in single.tracers] for single in singles), strict=True)
        joined = [list(map(_merged_call, zip(*trace, strict=True))) for trace in traces]
    except Divergence as split:
        return [gang for group in _grouped(singles, split.keys) for gang in _merged(group)]
    return [replace(singles[0].with_calls(joined), cores=[single.cores[0] for single in singles])]


def _merged_call(calls: tuple[TracedCall, ...]) -> TracedCall:
    first = calls[0]
    if calls.count(first) == len(calls):
        return first
    merged = []
    columns = zip(*(call.arguments for call in calls), strict=True)
    for parameter, values in zip(CALLS[first.name].parameters, columns, strict=True):
        if values.count(values[0]) == len(values):
            merged.append(values[0])
        elif parameter.annotation is Word and max(map(abs, values)) < 1 << 62:
            merged.append(np.array(values)[:, None])
        else:
            raise Divergence(list(values) if values[0] == values[0] else list(range(len(values))))
    return TracedCall(first.name, first.file, first.line, tuple(merged))
