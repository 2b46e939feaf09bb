"""The records of one board, and the memory that its tables grow in."""

import mmap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from engine import address_space, limits
from engine.effects.effect import Region
from engine.events.tables import NONE
from engine.hardware.addresses import chip_of, split_address
from engine.hardware.matrix_unit import ONE
from engine.machine.compiled import entries, scheduler, state
from engine.machine.compiled.board import Board
from engine.machine.compiled.first_reads import BLOCK_SHIFT
from engine.machine.compiled.plan import THREAD_COLUMNS, Plan
from engine.machine.compiled.records.core import CORE, PIPE, VECTOR
from engine.machine.compiled.records.thread import LOCAL_BYTES, THREAD, TRANSFER, VECTOR_COUNT
from engine.machine.compiled.records.world import TABLE_COUNT, WORLD
from engine.machine.compiled.tensix.config import next_random
from engine.machine.compiled.tensix.status import MATH_TO_PACK
from engine.machine.compiled.tensix.vector import lanes
from engine.machine.compiled.tensix.vector.instructions import DEFAULT_CONSTANTS
from engine.machine.interface import KnownBytes
from engine.native.compiling import address_of_entry

THREADS_A_CORE, PIPES_A_CORE = 5, 3
_NO_RESERVE = 0x4000
_KEPT_TABLE_BYTES = 128 << 20
_COUNTERS = (
    "steps",
    "instructions",
    "idle_instructions",
    "clock",
    "fault",
    "status_changed",
    "last_load_run",
    "used_matrix_unit",
)
_GATHERED = ("pending", "changed_slots", "pack_run_count", "store_start", "store_end", "load_runs", "unpack_runs")
_FIXED_REGISTERS = {8: 0x3F56594B, lanes.ONE_REGISTER: ONE, 15: 2 * np.arange(32)}


def reserve(size: int) -> mmap.mmap:
    """Zeros that take no room until they are touched."""
    return mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)


def _records(row: np.dtype, *shape: int) -> np.ndarray:
    return np.frombuffer(reserve(row.itemsize * int(np.prod(shape))), row).reshape(shape)


def _addresses(array: np.ndarray) -> np.ndarray:
    """Of its first axis."""
    return array.ctypes.data + array.strides[0] * np.arange(len(array))


def _words_from(records: np.ndarray, field: str) -> np.ndarray:
    """Of each core's records, all from this field on."""
    start = records.dtype.fields[field][1]  # type: ignore[index]
    return records.view(np.int64).reshape(len(records), -1, records.itemsize // 8)[:, :, start // 8 :]


class LastingState(NamedTuple):
    """What some cores had kept from earlier launches: the first core's words, and those of the others that differ."""

    first: np.ndarray
    positions: np.ndarray
    words: np.ndarray


class Hardware:
    def __init__(self, board: Board) -> None:
        chip, count = board.chip, len(board.chip.node_of)
        self._world = _records(WORLD, 1)
        self.world, self.address = self._world[0], self._world.ctypes.data
        self.cores, self.pipes = _records(CORE, count), _records(PIPE, count, PIPES_A_CORE)
        self.threads = _records(THREAD, count * THREADS_A_CORE)
        self._registers = _records(VECTOR, count, lanes.REGISTER_COUNT)
        self._tables = [reserve(address_space.table_bytes()) for _ in range(TABLE_COUNT)]
        self._own_memories = {
            "local": _records(np.dtype("u1"), len(self.threads), 2 * LOCAL_BYTES),
            "logged": _records(np.dtype("u1"), len(self.threads), 2 * LOCAL_BYTES),
            "in_flight": _records(TRANSFER, len(self.threads), state.MOST_IN_FLIGHT),
            "vectors": _records(VECTOR, len(self.threads), VECTOR_COUNT),
        }
        self._known_blocks = reserve(len(board.mapped) >> BLOCK_SHIFT)
        self._board, self.most_bytes = board, address_space.launch_bytes()
        self._schedule: Any = None
        self._lasting = (
            _words_from(self.cores, "random_lanes"),
            _words_from(self.pipes, "settings"),
            _words_from(self._registers, "lanes"),
        )
        self._wire(board)
        self.threads["world"], self.threads["number"] = self.address, np.arange(len(self.threads))
        for name, memory in self._own_memories.items():
            self.threads[name] = _addresses(memory)
        self._power_on(board)
        self.world["blackhole"] = self.cores["blackhole"] = chip.name == "blackhole"

    def _wire(self, board: Board) -> None:
        world, chip, base = self.world, board.chip, board.mapped.ctypes.data
        world["l1_size"], world["dram_size"], world["dram_alignment"] = (
            chip.l1_size,
            chip.dram_size,
            chip.dram_alignment,
        )
        world["marks_shift"], world["threads"] = board.marks_shift, self.threads.ctypes.data
        world["memory"], world["known_blocks"] = base, np.frombuffer(self._known_blocks, np.uint8).ctypes.data
        world["endpoints"] = NONE
        world["endpoints"][list(board.endpoints)] = list(board.endpoints.values())
        for memory, start in zip(board.memories, board.starts, strict=True):
            world["memory_of"][list(memory.offsets)] = [base + start + offset for offset in memory.offsets.values()]
        world["table_start"] = [np.frombuffer(table, np.uint8).ctypes.data for table in self._tables]

    def _power_on(self, board: Board) -> None:
        cores, chip = self.cores, board.chip
        cores["node"] = list(chip.node_of.values())
        cores["x"], cores["y"] = zip(*chip.cores * chip.count, strict=True)
        for number, value in (_FIXED_REGISTERS | dict(enumerate(DEFAULT_CONSTANTS, 11))).items():
            self._registers["lanes"][:, number] = value
        cores["lane_flags"], cores["uses_flags"], cores["semaphore_limits"] = lanes.ALL, 1, 1
        states = [0]
        for _ in range(96):
            states.append(next_random(states[-1]))
        cores["random_lanes"] = states[:32:-2]

    def _ask(self, request: int, operand: int = 0) -> int:
        if self._schedule is None:
            for name in set(entries.NAMES) - {"scheduler"}:
                self.world[name] = address_of_entry(entries.load(name))
            self._schedule = entries.load("scheduler").ctypes
        return self._schedule(self.address, request, operand)

    def run(self, plan: Plan) -> Iterator[None]:
        """It yields now and then, so that the caller can show progress and can be interrupted."""
        site_numbers = np.zeros(plan.site_count, np.uint32)
        self.world["site_numbers"] = site_numbers.ctypes.data
        self._load(plan)
        self._ask(scheduler.BOOT)
        try:
            while self._ask(scheduler.RUN) == scheduler.PAUSED:
                yield
        finally:
            self._ask(scheduler.FINISH)
            # A section of DST that was never released would spoil every later launch too.
            is_stuck = (self.threads["state"][: len(plan.threads)] != state.FINISHED).any()
            if is_stuck or self.cores["semaphores"][:, MATH_TO_PACK].any():
                self._reset()

    def _load(self, plan: Plan) -> None:
        world, cores, threads = self.world, self.cores, self.threads[: len(plan.threads)]
        for name in (*_COUNTERS, *_GATHERED):
            world[name] = 0
        world["l1_base"], world["random"], world["thread_count"] = plan.l1_base, plan.random, len(threads)
        world["most_calls"], world["most_instructions"] = limits.MAX_CALLS, limits.MAX_INSTRUCTIONS
        world["most_bytes"], world["launch_number"] = self.most_bytes, world["launch_number"] % 255 + 1
        if world["launch_number"] == 1:
            self._known_blocks.madvise(mmap.MADV_DONTNEED)
        self._load_fabric(plan)
        for known in plan.known:
            self._note_known(known)
        for table in range(TABLE_COUNT):
            self.empty_table(table)
        cores["l1"], cores["local_registers"] = world["memory_of"][cores["node"]], _addresses(self._registers)
        for numbers, cbs, semaphore_base, declared in plan.groups:
            cores["cbs"][numbers], cores["cb_count"][numbers] = cbs.ctypes.data, len(cbs)
            cores["semaphore_base"][numbers], cores["declared_semaphores"][numbers] = semaphore_base, declared
        for name, column in zip(THREAD_COLUMNS, plan.threads.T, strict=True):
            threads[name] = column
        pipes = _addresses(self.pipes)[threads["core"]] + threads["part"] * self.pipes.itemsize
        threads["pipe"] = np.where(threads["part"] == state.NOT_COMPUTE, 0, pipes)
        threads["core"] = _addresses(cores)[threads["core"]]

    def _load_fabric(self, plan: Plan) -> None:
        world, fabric = self.world, plan.fabric
        if fabric is None:
            world["routers"] = world["fabric_end"] = 0
            return
        self._routers = fabric.routers.copy()
        world["routers"], world["router_bytes"] = self._routers.ctypes.data, fabric.router_bytes
        world["memory_of"][list(fabric.offsets)] = [world["memory"] + offset for offset in fabric.offsets.values()]
        world["fabric_start"], world["fabric_end"] = fabric.own_l1.start, fabric.own_l1.stop
        world["header_bytes"], world["has_2d_routes"] = plan.headers
        world["progress"] = 1  # Zero would match the cleared entries of `Thread.watched`.

    def _note_known(self, known: KnownBytes) -> None:
        """The second chip does not hold the pages yet. On the first, no block within them is a first read."""
        size = known.pages.shape[1]
        if self.world["detailed"]:
            region, chip = Region(known.addresses[None], size), chip_of(split_address(known.addresses.item(0))[0])
            self._board.memories[chip].write(region, known.pages[None])
            self._board.marks[chip].write(region, known.marks()[None])
            return
        nodes, offsets = split_address(known.addresses)
        offsets = offsets + self.world["memory_of"][nodes] - self.world["memory"]
        firsts = offsets + (1 << BLOCK_SHIFT) - 1 >> BLOCK_SHIFT
        if (count := int(((offsets + size >> BLOCK_SHIFT) - firsts).min())) > 0:
            runs = np.ndarray(len(self._known_blocks) - count, f"V{count}", self._known_blocks, strides=(1,))
            runs[firsts] = np.void(bytes([self.world["launch_number"]]) * count)

    def _reset(self) -> None:
        """After a launch that did not end, as a reset of the chip would."""
        held = ("source_valid", "unpack_bank", "math_bank", "semaphores", "mutexes", "flag_depth", "packing_run")
        for name in (*held, "computing", "packing", "pack_half", "lane_config", "config"):
            self.cores[name] = 0
        self.cores["lane_flags"], self.cores["uses_flags"] = lanes.ALL, 1
        for name in ("replay_left", "settings", "counters", "carriage_returns", "fidelity", "bias", "positions"):
            self.pipes[name] = 0

    def lasting_state(self, cores: list[int]) -> LastingState:
        words = np.concatenate([part[cores].reshape(len(cores), -1) for part in self._lasting], axis=1)
        positions = np.flatnonzero(words != words[0])
        return LastingState(words[0].copy(), positions.astype(np.int32), words.take(positions))

    def first_reads(self) -> np.ndarray:
        table = self.table(state.FIRST_READS, np.dtype("i8"))
        return np.concatenate([[table.nbytes], table])

    def restore(self, cores: list[int], lasting: LastingState, first_reads: np.ndarray) -> None:
        words, start = np.tile(lasting.first, (len(cores), 1)), 0
        self.cores["streams"][self.cores["uses_streams"] != 0] = 0
        words.put(lasting.positions, lasting.words)
        for part in self._lasting:
            part[cores] = words[:, start : start + part[0].size].reshape(len(cores), *part.shape[1:])
            start += part[0].size
        self._ask(scheduler.RESTORE, first_reads.ctypes.data)

    def table_size(self, number: int) -> int:
        return int(self.world["table_end"][number] - self.world["table_start"][number])

    def table(self, number: int, row: np.dtype) -> np.ndarray:
        """Its rows so far, until the tables are emptied."""
        return np.frombuffer(self._tables[number], row, self.table_size(number) // row.itemsize)

    def empty_table(self, number: int) -> None:
        if self.table_size(number) > _KEPT_TABLE_BYTES:
            self._tables[number].madvise(mmap.MADV_DONTNEED, _KEPT_TABLE_BYTES)
        self.world["table_end"][number] = self.world["table_start"][number]
