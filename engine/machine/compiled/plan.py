"""Which binary runs on which processor, and with which CBs and semaphores."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from engine.events.log import COMPUTE_PARTS, Core, Events, Thread
from engine.hardware.addresses import round_up
from engine.hardware.chips import SEMAPHORE_PITCH, Chip
from engine.hardware.cores import CoreCoord, CoreRangeSet
from engine.machine.compiled import state
from engine.machine.compiled.board import Fabric
from engine.machine.compiled.image import Image
from engine.machine.compiled.records.core import CB
from engine.machine.interface import KnownBytes
from engine.placement.allocator import Line
from engine.program import COMPUTE, CbLayout, CppSource, Kernel, Program

# As in the THREAD record, but `core` is a position among the cores of all chips.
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
    fabric: Fabric | None = None
    headers: tuple[int, bool] = (0, False)  # The size of a packet's, and whether its routes cross a mesh.

    @property
    def cores(self) -> list[int]:
        return [number for group in self.groups for number in group.numbers]


def make(
    events: Events, chip: Chip, programs: Sequence[Program], images: dict[CppSource, list[Image]], seed: int | None
) -> Plan:
    """It also gives the events their cores and threads."""
    plan = Plan(chip.l1_base, 0 if seed is None else hash((seed,)) | 1)
    first_sites, rows = dict[tuple[Image, int], int](), list[int]()
    for position, program in enumerate(programs):
        numbers = _add_cores(plan, events, chip, program)
        rows += _add_threads(plan, events, numbers, program, position, images, first_sites)
    plan.threads = np.fromiter(rows, np.int64).reshape(-1, len(THREAD_COLUMNS))
    return plan


def headers_of(source: CppSource) -> tuple[int, bool]:
    """By the defines that ttnn gives every kernel while a fabric is up."""
    defines = dict(re.findall(r"-DFABRIC_(\w+)=(\d+)", " ".join(source.builds[0].arguments)))
    if route_bytes := defines.get("2D_PKT_HDR_ROUTE_BUFFER_SIZE"):
        return round_up(60 + int(route_bytes), 16), True
    return round_up(48 + 4 * int(defines.get("1D_PKT_HDR_EXTENSION_WORDS", 0)), 16), False


def _add_cores(plan: Plan, events: Events, chip: Chip, program: Program) -> dict[CoreCoord, int]:
    """Returns the position among all cores of each that the program uses."""
    used, layout = {core for kernel in program.kernels for core in kernel.runtime_args}, program.layout
    first = program.chip_number * len(chip.cores)
    numbers = {core: number for number, core in enumerate(chip.cores, first) if core in used}
    given = dict.fromkeys(numbers, Core({}))
    for (owned, capacity, dst_bits, base), cores in _alike(program, layout, used).items():
        cbs = {cb.index: cb for position, (cb, _) in enumerate(layout) if owned >> position & 1}
        ids = [one.id for position, one in enumerate(program.semaphores, len(layout)) if owned >> position & 1]
        semaphores = {id: base + id * SEMAPHORE_PITCH for id in ids}
        given |= dict.fromkeys(cores, Core(cbs, capacity, semaphores, dst_bits))
        table = np.array([(cb.index, cb.address, cb.size, cb.page_size, cb.aliased) for cb in cbs.values()], CB)
        plan.groups.append(CoreGroup([numbers[core] for core in cores], table, base, sum(1 << id for id in ids)))
    events.cores |= {core.on_chip(program.chip_number): one for core, one in given.items()} if first else given
    return numbers


def _alike(program: Program, layout: CbLayout, used: set[CoreCoord]) -> dict[tuple[int, ...], list[CoreCoord]]:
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


def _add_threads(
    plan: Plan,
    events: Events,
    cores: dict[CoreCoord, int],
    program: Program,
    position: int,
    images: dict[CppSource, list[Image]],
    first_sites: dict[tuple[Image, int], int],
) -> list[int]:
    """Returns their columns. The same kernel on another chip has the same sites."""
    processors, rows, uses = [], list[int](), Counter[Image]()
    for kernel in program.kernels:
        source = kernel.code
        assert isinstance(source, CppSource)
        for part, image in enumerate(images[source], 0 if kernel.role == COMPUTE else state.NOT_COMPUTE):
            uses[image] += 1
            if (image, uses[image]) not in first_sites:
                first_sites[image, uses[image]] = plan.site_count
                plan.site_count += 2 * (image.code_count + 1)
            name = COMPUTE_PARTS[part] if kernel.role == COMPUTE else ""
            columns = part, source.by_user, image.address, first_sites[image, uses[image]]
            processors.append((kernel, source, image, columns, Line(str(source.file), 1), _constants(kernel), name))
    for core, number in cores.items():
        place = core.on_chip(program.chip_number) if program.chip_number else core
        for kernel, source, image, columns, home, constants, name in processors:
            if (given := kernel.runtime_args.get(core)) is not None:
                thread = Thread(place, kernel.role, source.name, home, given, constants, name, source.by_user)
                thread.held_to_harm, thread.uses_firmware_memory = not source.by_user, True
                thread.program, thread.is_mux = position, source.is_mux
                events.threads.append(thread)
                rows += (number, *columns, *kernel.argument_addresses[core], len(given), len(kernel.common_args))
                plan.images.append(image)
    return rows


def _constants(kernel: Kernel) -> dict[str, str]:
    lists = {"compile-time arguments": kernel.compile_time_args, "common arguments": kernel.common_args}
    return {name: str(value) for name, value in kernel.constants.items()} | {
        name: ", ".join(map(str, values)) for name, values in lists.items() if values
    }
