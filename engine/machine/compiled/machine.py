"""Runs a program of C++ kernels: each processor's binary, instruction by instruction."""

from typing import NamedTuple

import numpy as np

from engine import limits
from engine.events.log import COMPUTE_PARTS, Core, Events, Thread
from engine.hardware.chips import SEMAPHORE_PITCH
from engine.hardware.cores import CoreCoord, CoreRangeSet
from engine.machine.compiled import entries, faults, scheduler, state, tabulating
from engine.machine.compiled.binaries import Binaries, DoesNotCompile, Progress
from engine.machine.compiled.hardware import Hardware
from engine.machine.compiled.image import Image
from engine.machine.compiled.interface import Board, Outcome
from engine.machine.compiled.printing import Printer
from engine.machine.compiled.tensix.status import MATH_TO_PACK
from engine.placement.allocator import Line
from engine.program import COMPUTE, CppSource, Kernel, Layout, Program

_LAUNCH_COLUMNS = (
    *("core", "pipe", "part", "by_user", "image", "first_site"),
    *("own_address", "common_address", "own_arguments", "common_arguments"),
)
_COUNTERS = ("steps", "instructions", "idle_instructions", "fault", "undetailed", "status_changed")


class _Processor(NamedTuple):
    """One binary of a kernel, which runs as a thread on each of the kernel's cores."""

    kernel: Kernel
    source: CppSource
    part: int
    image: Image
    first_site: int


class Machine:
    def __init__(self, board: Board) -> None:
        self._board, self._binaries, self._hardware = board, Binaries(board), Hardware(board)
        self._core_numbers = {core: number for number, core in enumerate(board.chip.cores)}
        self._schedule = None

    def run(self, program: Program, layout: Layout, seed: int | None, progress: Progress) -> Outcome:
        """A seed chooses another order for the threads to run in."""
        sources = [kernel.code for kernel in program.kernels if isinstance(kernel.code, CppSource)]
        try:
            images = self._binaries.of(sources, progress)
        except DoesNotCompile as failure:
            return Outcome(Events(), faults.of_compiler(failure, self._board.root))
        hardware, processors, site_count = self._hardware, [], 0
        for kernel, source in zip(program.kernels, sources, strict=True):
            for part, image in enumerate(images[source], 0 if kernel.role == COMPUTE else state.NOT_COMPUTE):
                processors.append(_Processor(kernel, source, part, image, site_count))
                site_count += 2 * (image.code_count + 1)
        events, site_numbers = Events(), np.zeros(site_count, np.uint32)
        cb_tables = self._set_up_cores(events, program, layout)
        thread_images = self._set_up_threads(events, processors)
        world = hardware.world
        for name in _COUNTERS:
            world[name] = 0
        world["site_numbers"], world["l1_base"] = site_numbers.ctypes.data, self._board.chip.l1_base
        world["random"] = 0 if seed is None else hash((seed,)) | 1
        world["most_calls"], world["most_instructions"] = limits.MAX_CALLS, limits.MAX_INSTRUCTIONS
        world["most_bytes"] = limits.LAUNCH_BYTES
        self._execute(events, progress)
        del cb_tables
        tabulating.fill(events, hardware, thread_images)
        fault = faults.of_launch(events, hardware, self._board.chip, thread_images)
        return Outcome(events, fault, not world["undetailed"])

    def _execute(self, events: Events, progress: Progress) -> None:
        hardware = self._hardware
        if self._schedule is None:
            loaded = entries.load(progress)
            self._schedule = loaded.pop("scheduler").ctypes
            for name, entry in loaded.items():
                hardware.world[name] = entry.address
        for table in range(state.TABLE_COUNT):
            hardware.empty_table(table)
        printer = Printer(events.threads, hardware)
        try:
            self._schedule(hardware.address, scheduler.BOOT, 0)
            while self._schedule(hardware.address, scheduler.RUN, 0) == scheduler.PAUSED:
                printer.show()
                progress()
        finally:
            self._schedule(hardware.address, scheduler.FINISH, 0)
            printer.show(to_the_end=True)
            # A section of DST that was never released would spoil every later launch too.
            is_stuck = (hardware.threads["state"][: len(events.threads)] != state.FINISHED).any()
            if is_stuck or hardware.cores["semaphores"][:, MATH_TO_PACK].any():
                hardware.recover()

    def _set_up_cores(self, events: Events, program: Program, layout: Layout) -> list[np.ndarray]:
        """Returns the tables of CBs that the cores now point to."""
        used = {core for kernel in program.kernels for core in kernel.runtime_args}
        members: dict[CoreCoord, int] = dict.fromkeys(sorted(used, key=self._core_numbers.__getitem__), 0)
        owners = [cores for _, cores in layout] + [semaphore.cores for semaphore in program.semaphores]
        groups: dict[CoreRangeSet, int] = {}
        for position, cores in enumerate(owners):
            groups[cores] = groups.get(cores, 0) | 1 << position
        for cores, bits in groups.items():
            for core in used.intersection(cores.cores()):
                members[core] |= bits
        capacities = {
            core: kernel.config.dst_capacity
            for kernel in program.kernels
            if kernel.role == COMPUTE
            for core in kernel.runtime_args
        }
        alike: dict[tuple[int, int, int], list[CoreCoord]] = {}
        for core, bits in members.items():
            alike.setdefault((bits, capacities.get(core, 0), program.semaphore_bases[core]), []).append(core)
        events.cores, tables, records = dict.fromkeys(members, Core({})), [], self._hardware.cores
        for (bits, capacity, base), group in alike.items():
            cbs = {cb.index: cb for position, (cb, _) in enumerate(layout) if bits >> position & 1}
            ids = [one.id for position, one in enumerate(program.semaphores, len(layout)) if bits >> position & 1]
            events.cores |= dict.fromkeys(group, Core(cbs, capacity, {id: base + id * SEMAPHORE_PITCH for id in ids}))
            tables.append(
                np.array([(cb.index, cb.address, cb.size, cb.page_size, cb.aliased) for cb in cbs.values()], state.CB)
            )
            numbers = [self._core_numbers[core] for core in group]
            records["cbs"][numbers], records["cb_count"][numbers] = tables[-1].ctypes.data, len(cbs)
            records["semaphore_base"][numbers], records["declared_semaphores"][numbers] = (
                base,
                sum(1 << id for id in ids),
            )
        return tables

    def _set_up_threads(self, events: Events, processors: list[_Processor]) -> list[Image]:
        hardware, rows, images = self._hardware, [], []
        cores_at, pipes_at = hardware.cores.ctypes.data, hardware.pipes.ctypes.data
        core_bytes, (pipes_bytes, pipe_bytes) = hardware.cores.itemsize, hardware.pipes.strides
        shown = {one.kernel: (Line(str(one.source.file), 1), _constants(one.kernel)) for one in processors}
        for core in events.cores:
            number = self._core_numbers[core]
            for kernel, source, part, image, first_site in processors:
                if (arguments := kernel.runtime_args.get(core)) is None:
                    continue
                is_compute, (home, constants) = part != state.NOT_COMPUTE, shown[kernel]
                name = COMPUTE_PARTS[part] if is_compute else ""
                events.threads.append(
                    Thread(core, kernel.role, source.name, home, arguments, constants, name, source.by_user)
                )
                pipe = pipes_at + number * pipes_bytes + part * pipe_bytes if is_compute else 0
                rows.append(
                    (
                        cores_at + number * core_bytes,
                        pipe,
                        part,
                        source.by_user,
                        image.address,
                        first_site,
                        *kernel.argument_addresses[core],
                        len(arguments),
                        len(kernel.common_args),
                    )
                )
                images.append(image)
        for name, column in zip(_LAUNCH_COLUMNS, np.array(rows, np.int64).T, strict=True):
            hardware.threads[name][: len(rows)] = column
        hardware.world["thread_count"] = len(rows)
        return images


def _constants(kernel: Kernel) -> dict[str, str]:
    lists = {"compile-time arguments": kernel.compile_time_args, "common arguments": kernel.common_args}
    return {name: str(value) for name, value in kernel.constants.items()} | {
        name: ", ".join(map(str, values)) for name, values in lists.items() if values
    }
