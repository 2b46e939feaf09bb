"""Which binary runs on which processor, and with which CBs and semaphores."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from engine.events.log import COMPUTE_PARTS, Core, Events, Thread
from engine.hardware.chips import SEMAPHORE_PITCH, Chip
from engine.hardware.cores import CoreCoord, CoreRangeSet
from engine.machine.compiled import state
from engine.machine.compiled.image import Image
from engine.machine.compiled.records.core import CB
from engine.machine.interface import KnownBytes
from engine.placement.allocator import Line
from engine.program import COMPUTE, CppSource, Kernel, Layout, Program

# As in the THREAD record, but `core` is a position among the chip's cores.
THREAD_COLUMNS = (
    *("core", "part", "by_user", "image", "first_site"),
    *("own_address", "common_address", "own_arguments", "common_arguments"),
)


class CoreGroup(NamedTuple):
    """Cores that are set up alike."""

    numbers: list[int]
    cbs: np.ndarray
    semaphore_base: int
    declared_semaphores: int  # One bit for each.


@dataclass
class Plan:
    l1_base: int
    random: int  # Zero for the default order of threads.
    groups: list[CoreGroup] = field(default_factory=list)
    threads: np.ndarray = field(default_factory=lambda: np.zeros(0))  # One row of THREAD_COLUMNS for each.
    images: list[Image] = field(default_factory=list)  # The binary of each thread.
    site_count: int = 0
    known: Sequence[KnownBytes] = ()

    @property
    def cores(self) -> list[int]:
        return [number for group in self.groups for number in group.numbers]


def make(
    events: Events, chip: Chip, program: Program, layout: Layout, images: dict[Kernel, list[Image]], seed: int | None
) -> Plan:
    """It also gives the events their cores and threads."""
    plan = Plan(chip.l1_base, 0 if seed is None else hash((seed,)) | 1)
    used = {core for kernel in program.kernels for core in kernel.runtime_args}
    numbers = {core: number for number, core in enumerate(chip.cores) if core in used}
    events.cores = dict.fromkeys(numbers, Core({}))
    for (owned, capacity, dst_bits, base), cores in _alike(program, layout, used).items():
        cbs = {cb.index: cb for position, (cb, _) in enumerate(layout) if owned >> position & 1}
        ids = [one.id for position, one in enumerate(program.semaphores, len(layout)) if owned >> position & 1]
        semaphores = {id: base + id * SEMAPHORE_PITCH for id in ids}
        events.cores |= dict.fromkeys(cores, Core(cbs, capacity, semaphores, dst_bits))
        table = np.array([(cb.index, cb.address, cb.size, cb.page_size, cb.aliased) for cb in cbs.values()], CB)
        plan.groups.append(CoreGroup([numbers[core] for core in cores], table, base, sum(1 << id for id in ids)))
    _add_threads(plan, events, numbers, images)
    return plan


def _alike(program: Program, layout: Layout, used: set[CoreCoord]) -> dict[tuple[int, ...], list[CoreCoord]]:
    """By one bit for each CB and semaphore that they have, DST's room and width, and where semaphores lie."""
    bits_of: dict[CoreRangeSet, int] = defaultdict(int)
    for position, cores in enumerate([cores for _, cores in layout] + [one.cores for one in program.semaphores]):
        bits_of[cores] |= 1 << position
    owned = dict.fromkeys(used, 0)
    for cores, bits in bits_of.items():
        for core in used.intersection(cores.cores()):
            owned[core] |= bits
    computing = (kernel for kernel in program.kernels if kernel.role == COMPUTE)
    dsts: dict[CoreCoord, tuple[int, int]] = {}
    for kernel in computing:
        dsts |= dict.fromkeys(kernel.runtime_args, (kernel.config.dst_capacity, 32 if kernel.config.fp32_dst else 16))
    groups: dict[tuple[int, ...], list[CoreCoord]] = defaultdict(list)
    for core, bits in owned.items():
        groups[(bits, *dsts.get(core, (0, 0)), program.semaphore_bases[core])].append(core)
    return groups


def _add_threads(plan: Plan, events: Events, cores: dict[CoreCoord, int], images: dict[Kernel, list[Image]]) -> None:
    processors, rows = [], list[int]()
    for kernel, own in images.items():
        source = kernel.code
        assert isinstance(source, CppSource)
        for part, image in enumerate(own, 0 if kernel.role == COMPUTE else state.NOT_COMPUTE):
            name = COMPUTE_PARTS[part] if kernel.role == COMPUTE else ""
            columns = part, source.by_user, image.address, plan.site_count
            processors.append((kernel, source, image, columns, Line(str(source.file), 1), _constants(kernel), name))
            plan.site_count += 2 * (image.code_count + 1)
    for core, number in cores.items():
        for kernel, source, image, columns, home, constants, name in processors:
            if (given := kernel.runtime_args.get(core)) is not None:
                thread = Thread(core, kernel.role, source.name, home, given, constants, name, source.by_user)
                thread.held_to_harm, thread.uses_firmware_memory = not source.by_user, True
                events.threads.append(thread)
                rows += (number, *columns, *kernel.argument_addresses[core], len(given), len(kernel.common_args))
                plan.images.append(image)
    plan.threads = np.fromiter(rows, np.int64).reshape(-1, len(THREAD_COLUMNS))


def _constants(kernel: Kernel) -> dict[str, str]:
    lists = {"compile-time arguments": kernel.compile_time_args, "common arguments": kernel.common_args}
    return {name: str(value) for name, value in kernel.constants.items()} | {
        name: ", ".join(map(str, values)) for name, values in lists.items() if values
    }
