"""What a launch moved and computed. These are counts, and need no model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.events import work
from engine.events.log import Events
from engine.events.tables import Act
from engine.hardware.addresses import chip_of, is_dram
from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord
from engine.timing.costs import PHASES
from engine.timing.floor_plan import floor_plan, tally_links
from engine.timing.transfers import Ends

SFPU_PASSES = [work.VECTOR_INSTRUCTIONS, work.VECTOR_OPERATIONS]


class Traffic(NamedTuple):
    bytes_read: int
    reads: int
    bytes_written: int
    writes: int

    @property
    def total(self) -> int:
        return self.bytes_read + self.bytes_written


class Computed(NamedTuple):
    fpu_phases: list[int]  # Multiplications of eight rows, for each fidelity phase.
    fpu_sums: int  # Its other arithmetic, on as many rows.
    sfpu_passes: int  # Operations on 32 lanes.
    bytes_unpacked: int
    bytes_packed: int


class Peak(NamedTuple):
    """On the core where it was fullest, in the order in which the run's kernels took turns."""

    fullest: int
    capacity: int
    page_size: int


@dataclass(frozen=True)
class Facts:
    cores: dict[CoreCoord, Traffic]  # What each asked for.
    computed: dict[CoreCoord, Computed]  # Empty for Python kernels.
    busy_cores: int  # Those that moved or computed anything; or, with Python kernels, all that have one.
    idle_cores: int
    banks: dict[int, Traffic]  # By node.
    links: dict[int, tuple[int, int]]  # The bytes and the packets of each that carried data.
    sizes: dict[int, int]  # The number of transfers of each size.
    bytes_read_again: int
    fabric_bytes: int  # From one chip to another.
    cbs: dict[int, Peak]


def facts_of(chip: Chip, events: Events, rows: np.ndarray, ends: Ends) -> Facts:
    """`rows` is the WORK table."""
    moves, numbers = events.actions[ends.moves], {core: number for number, core in enumerate(events.cores)}
    core_of = np.array([numbers[thread.core] for thread in events.threads], np.int64)
    owners, sources, targets, repeats = (
        one[ends.moves] for one in (ends.threads, ends.sources, ends.targets, ends.repeats)
    )
    sizes, reads = moves["size"].astype(np.int64), moves["act"] == Act.READ
    by_core = _traffic(core_of[owners][~repeats], sizes[~repeats], reads[~repeats], len(numbers))
    far = np.where(reads, sources, targets)
    nodes, bank_of = np.unique(far[is_dram(far)], return_inverse=True)
    by_bank = _traffic(bank_of, sizes[is_dram(far)], reads[is_dram(far)], len(nodes))
    computed = _computed(events, rows, core_of) if len(rows) else {}
    busy = {core for core, traffic in zip(numbers, by_core, strict=True) if traffic.total}
    busy |= {core for core, done in computed.items() if done.bytes_unpacked or done.bytes_packed}
    busy = busy if computed else set(numbers)
    chips = len({chip_of(chip.node_of[core]) for core in numbers})
    return Facts(
        dict(zip(numbers, by_core, strict=True)),
        computed,
        len(busy),
        chips * len(chip.cores) - len(busy),
        dict(zip(nodes.tolist(), by_bank, strict=True)),
        _links(chip, moves["noc"] & 1, sources, targets, sizes, repeats),
        dict(zip(*(one.tolist() for one in np.unique(sizes[~repeats], return_counts=True)), strict=True)),
        _read_again(moves["source"][reads], sizes[reads]),
        int(sizes[(chip_of(sources) != chip_of(targets)) & ~repeats].sum()),
        _peaks(events, core_of[ends.threads]),
    )


def _traffic(owners: np.ndarray, sizes: np.ndarray, reads: np.ndarray, count: int) -> list[Traffic]:
    columns = (np.bincount(owners, weights, count) for weights in (sizes * reads, reads, sizes * ~reads, ~reads))
    return [Traffic(*map(int, row)) for row in zip(*columns, strict=True)]


def _computed(events: Events, rows: np.ndarray, core_of: np.ndarray) -> dict[CoreCoord, Computed]:
    cells = core_of[events.calls["thread"][rows["call"]]] * work.KIND_COUNT + rows["kind"]
    sums = np.bincount(cells, rows["amount"], len(events.cores) * work.KIND_COUNT).astype(np.int64)
    return {
        core: Computed(
            own[PHASES].tolist(),
            int(own[work.SUMS]),
            int(own[SFPU_PASSES].sum()),
            int(own[work.BYTES_TO_A] + own[work.BYTES_TO_B]),
            int(own[work.PACKED_BYTES]),
        )
        for core, own in zip(events.cores, sums.reshape(-1, work.KIND_COUNT), strict=True)
    }


def _links(
    chip: Chip, nocs: np.ndarray, sources: np.ndarray, targets: np.ndarray, sizes: np.ndarray, repeats: np.ndarray
) -> dict[int, tuple[int, int]]:
    floor = floor_plan(chip)
    totals = np.zeros(((1 + chip_of(int(sources.max(initial=0)))) * floor.link_count, 3), np.int64)
    tally_links(floor, nocs.astype(np.int64), sources, targets, sizes, repeats, totals)
    return {int(link): (int(totals[link, 0]), int(totals[link, 1])) for link in np.flatnonzero(totals[:, 1])}


def _read_again(addresses: np.ndarray, sizes: np.ndarray) -> int:
    order = np.argsort(addresses, kind="stable")
    starts, ends = addresses[order], (addresses + sizes)[order]
    return int((np.minimum(np.maximum.accumulate(ends)[:-1], ends[1:]) - starts[1:]).clip(0).sum())


def _peaks(events: Events, cores: np.ndarray) -> dict[int, Peak]:
    actions, given, found = events.actions, list(events.cores.values()), dict[int, Peak]()
    rows = np.flatnonzero((actions["act"] == Act.PUSH) | (actions["act"] == Act.POP))
    keys = cores[rows] << 8 | actions["cb"][rows].astype(np.uint8)
    order = np.argsort(keys, kind="stable")
    changes = np.where(actions["act"][rows] == Act.PUSH, 1, -1)[order] * actions["value"][rows][order]
    keys, firsts = np.unique(keys[order], return_index=True)
    held = changes.cumsum()
    peaks = np.maximum.reduceat(held, firsts) - (held - changes)[firsts] if len(firsts) else firsts
    for key, peak in zip(keys.tolist(), peaks.tolist(), strict=True):
        if (cb := given[key >> 8].cbs.get(key & 255)) and peak > found.get(cb.index, (-1,))[0]:
            found[cb.index] = Peak(peak, cb.capacity, cb.page_size)
    return dict(sorted(found.items()))
