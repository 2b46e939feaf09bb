"""Tries the usual cures on the model. Each is tried only where the launch has the trouble that it is for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.hardware.addresses import chip_of
from engine.timing import tasks as kinds
from engine.timing.facts import Facts
from engine.timing.model import Adjustment, Model, Schedule
from engine.timing.planning import WORD_BYTES
from engine.timing.spans import Stall

_WORTH_SAYING = 0.03  # Of the launch's time.
_MOST_CBS = 3
_USUAL_PAGE_BYTES = 2048
_FIDELITIES = {2: "HiFi2", 1: "LoFi"}


class Cure(NamedTuple):
    kind: str
    what: str
    ns: float  # The launch's time with it.
    is_best_case: bool = False  # It is a bound, and was not replayed.


def cures_for(model: Model, schedule: Schedule, facts: Facts, stalls: list[Stall]) -> list[Cure]:
    """The best first."""
    enough, cures, together = schedule.ns * (1 - _WORTH_SAYING), [], Adjustment()
    candidates = [*_deeper(model, stalls), *_fewer_waits(schedule, facts)]
    for _, _, adjustment in candidates:
        together = _both(together, adjustment)
    for kind, what, adjustment in [*candidates, *_elsewhere(model, facts), *_coarser(facts)]:
        cures.append(Cure(kind, what, model.schedule(adjustment).ns))
    # One of these often only moves the stall to where the next one would cure it.
    if len(candidates) > 1:
        best, ns = min(cure.ns for cure in cures[: len(candidates)]), model.schedule(together).ns
        if ns < best * (1 - _WORTH_SAYING):
            cures.append(Cure("together", "all of: " + "; ".join(what for _, what, _ in candidates), ns))
    cures += _more_cores(schedule, facts)
    return sorted((cure for cure in cures if cure.ns < enough), key=lambda cure: cure.ns)


Candidate = tuple[str, str, Adjustment]


def _both(one: Adjustment, other: Adjustment) -> Adjustment:
    merged_bytes = max(one.merged_bytes, other.merged_bytes)
    return replace(
        one, depths={**one.depths, **other.depths}, overlaps=one.overlaps or other.overlaps, merged_bytes=merged_bytes
    )


def _deeper(model: Model, stalls: list[Stall]) -> Iterator[Candidate]:
    cbs = [cb for core in {id(core): core for core in model.events.cores.values()}.values() for cb in core.cbs.values()]
    room = min([model.chip.l1_size, *(cb.address for cb in cbs if cb.aliased)])
    room -= max((cb.end for cb in cbs if not cb.aliased), default=0)
    full = dict.fromkeys(stall.cb for stall in stalls if stall.kind == kinds.FOR_ROOM)
    for index in list(full)[:_MOST_CBS]:
        cb = max((cb for cb in cbs if cb.index == index), key=lambda cb: cb.size, default=None)
        if cb and not cb.aliased and cb.size <= room:
            room -= cb.size
            pages = "a second page" if cb.capacity == 1 else f"{2 * cb.capacity} pages in place of {cb.capacity}"
            yield "cb", f"{pages} in {cb}", Adjustment(depths={cb.index: 2})


def _fewer_waits(schedule: Schedule, facts: Facts) -> Iterator[Candidate]:
    if np.isin(schedule.tasks["kind"][schedule.path], (kinds.FOR_READ, kinds.FOR_WRITE)).sum() > 2:
        yield "barriers", "starting further transfers before each barrier", Adjustment(overlaps=True)
    small = {size: count for size, count in facts.sizes.items() if WORD_BYTES < size <= _USUAL_PAGE_BYTES // 2}
    if small:
        usual = max(small, key=small.__getitem__)
        yield (
            "pages",
            f"transfers of {_USUAL_PAGE_BYTES:,} B in place of {usual:,} B",
            Adjustment(merged_bytes=_USUAL_PAGE_BYTES),
        )


def _elsewhere(model: Model, facts: Facts) -> Iterator[Candidate]:
    chip, totals = model.chip, [traffic.total for traffic in facts.banks.values()]
    if not totals:
        return
    if max(totals) > 2 * sum(totals) / chip.dram_banks:
        yield "banks", f"spreading the pages over all {chip.dram_banks} DRAM banks", Adjustment(homes=chip.dram_nodes)
    if sum(totals) - facts.bytes_read_again < len(chip.cores) * (chip.l1_size - chip.l1_base) // 2:
        yield "l1", "keeping its tensors in L1, interleaved", Adjustment(homes=chip.l1_nodes)


def _coarser(facts: Facts) -> Iterator[Candidate]:
    for phases, name in _FIDELITIES.items():
        if any(done.fpu_phases[phases] for done in facts.computed.values()):
            yield "fidelity", f"{name}, which is less exact", Adjustment(phases=phases)


def _more_cores(schedule: Schedule, facts: Facts) -> Iterator[Cure]:
    """The work is taken to divide into as many pieces as a core makes transfers one way, and DRAM to be no faster."""
    every, costs = facts.busy_cores + facts.idle_cores, schedule.costs
    ways = ([count for count in (traffic.reads, traffic.writes) if count] for traffic in facts.cores.values())
    factor = min(every / max(facts.busy_cores, 1), max((min(counts) for counts in ways if counts), default=1))
    if factor >= 1.5 and not facts.fabric_bytes:
        chips = len({chip_of(node) for node in facts.banks}) or 1
        in_banks = sum(traffic.total for traffic in facts.banks.values()) / (chips * schedule.chip.dram_banks)
        cycles = costs.compute_start + max(
            (schedule.cycles - costs.compute_start) / factor, in_banks / costs.bank_bytes
        )
        what = f"sharing out the work, all of which is done by {facts.busy_cores} of {every} cores"
        yield Cure("cores", what, cycles / costs.cycles_a_ns, True)
