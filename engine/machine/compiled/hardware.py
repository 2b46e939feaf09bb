"""The records of one board, and the memory that its tables grow in."""

import mmap

import numpy as np

from engine import limits
from engine.events.tables import NONE
from engine.machine.compiled import state
from engine.machine.compiled.interface import Board
from engine.machine.compiled.tensix.config import next_random
from engine.machine.compiled.tensix.vector import lanes
from engine.machine.compiled.tensix.vector.instructions import DEFAULT_CONSTANTS

THREADS_A_CORE, PIPES_A_CORE = 5, 3
_NO_RESERVE = 0x4000
_TABLE_BYTES = 4 * limits.LAUNCH_BYTES  # The limits are checked only between slices, so there is room to spare.
_KEPT_TABLE_BYTES = 32 << 20
_FIXED_REGISTERS = {8: 0x3F56594B, lanes.ONE_REGISTER: lanes.ONE, 15: 2 * np.arange(32)}


def _reserve(size: int) -> mmap.mmap:
    """Zeros that take no room until they are touched."""
    return mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)


def _records(row: np.dtype, *shape: int) -> np.ndarray:
    return np.frombuffer(_reserve(row.itemsize * int(np.prod(shape))), row).reshape(shape)


def addresses(array: np.ndarray) -> np.ndarray:
    """Of its first axis."""
    return array.ctypes.data + array.strides[0] * np.arange(len(array))


class Hardware:
    def __init__(self, board: Board) -> None:
        chip, count = board.chip, len(board.chip.cores)
        self._world = _records(state.WORLD, 1)
        self.world, self.address = self._world[0], self._world.ctypes.data
        self.cores, self.pipes = _records(state.CORE, count), _records(state.PIPE, count, PIPES_A_CORE)
        self.threads = _records(state.THREAD, count * THREADS_A_CORE)
        self._registers = _records(state.VECTOR, count, lanes.REGISTER_COUNT)
        self._tables = [_reserve(_TABLE_BYTES) for _ in range(state.TABLE_COUNT)]
        self._own_memories = {
            "local": _records(np.dtype("u1"), len(self.threads), 2 * state.LOCAL_BYTES),
            "logged": _records(np.dtype("u1"), len(self.threads), 2 * state.LOCAL_BYTES),
            "in_flight": _records(state.TRANSFER, len(self.threads), state.MOST_IN_FLIGHT),
            "vectors": _records(state.VECTOR, len(self.threads), state.VECTOR_COUNT),
        }
        self._wire(board)
        self.threads["world"], self.threads["number"] = self.address, np.arange(len(self.threads))
        for name, memory in self._own_memories.items():
            self.threads[name] = addresses(memory)
        self._power_on(board)
        self.world["blackhole"] = self.cores["blackhole"] = chip.name == "blackhole"

    def _wire(self, board: Board) -> None:
        world, chip, base = self.world, board.chip, board.memory.mapped.ctypes.data
        world["l1_size"], world["dram_size"], world["dram_alignment"] = (
            chip.l1_size,
            chip.dram_size,
            chip.dram_alignment,
        )
        world["marks_shift"], world["threads"] = board.marks.mapped.ctypes.data - base, self.threads.ctypes.data
        world["endpoints"] = NONE
        world["endpoints"][list(board.endpoints)] = list(board.endpoints.values())
        world["memory_of"][list(board.memory.offsets)] = [base + offset for offset in board.memory.offsets.values()]
        world["table_start"] = [np.frombuffer(table, np.uint8).ctypes.data for table in self._tables]

    def _power_on(self, board: Board) -> None:
        cores, chip = self.cores, board.chip
        cores["node"] = [chip.node_of[core] for core in chip.cores]
        cores["x"], cores["y"] = zip(*chip.cores, strict=True)
        cores["l1"], cores["local_registers"] = self.world["memory_of"][cores["node"]], addresses(self._registers)
        for number, value in (_FIXED_REGISTERS | dict(enumerate(DEFAULT_CONSTANTS, 11))).items():
            self._registers["lanes"][:, number] = value
        cores["lane_flags"], cores["uses_flags"], cores["semaphore_limits"] = lanes.ALL, 1, 1
        states = [0]
        for _ in range(96):
            states.append(next_random(states[-1]))
        cores["random_lanes"] = states[:32:-2]

    def recover(self) -> None:
        """After a launch that did not end, as a reset of the chip would."""
        held = ("source_valid", "unpack_bank", "math_bank", "semaphores", "mutexes", "flag_depth", "packing_run")
        for name in (*held, "computing", "packing", "pack_half", "lane_config", "config"):
            self.cores[name] = 0
        self.cores["lane_flags"], self.cores["uses_flags"] = lanes.ALL, 1
        for name in ("replay_left", "settings", "counters", "carriage_returns", "fidelity", "bias", "positions"):
            self.pipes[name] = 0
        for name in (
            "pending",
            "changed_slots",
            "pack_run_count",
            "store_start",
            "store_end",
            "load_runs",
            "unpack_runs",
        ):
            self.world[name] = 0

    def table(self, number: int, row: np.dtype) -> np.ndarray:
        """Its rows so far, until the tables are emptied."""
        size = self.world["table_end"][number] - self.world["table_start"][number]
        return np.frombuffer(self._tables[number], row, size // row.itemsize)

    def empty_table(self, number: int) -> None:
        if (
            self.world["table_end"][number] - self.world["table_start"][number] > _KEPT_TABLE_BYTES
            or self.world["undetailed"]
        ):
            self._tables[number].madvise(mmap.MADV_DONTNEED, _KEPT_TABLE_BYTES)
        self.world["table_end"][number] = self.world["table_start"][number]
