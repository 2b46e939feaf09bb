"""The device as the host sees it: allocation, and host reads and writes."""

from dataclasses import replace
from enum import Enum
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from engine import limits
from engine.errors import overflow_kind, refusal, require, unknown_name
from engine.hardware.addresses import ceil_div, round_up
from engine.hardware.cores import CoreCoord, CoreGrid
from engine.hosts.queues import MOST_QUEUES, Queues
from engine.machine.interface import ChipState
from engine.machine.python.execution import pages_of
from engine.placement.allocator import Allocator, Buffer
from engine.placement.pages import place
from engine.placement.spec import TensorSpec
from engine.recording.snapshots import Snapshot
from engine.runtime.launch import record_host_write
from engine.runtime.session import Session, current


class Arch(Enum):
    GRAYSKULL = 1
    WORMHOLE_B0 = 2
    BLACKHOLE = 3


class Device:
    """Also a 1×1 mesh."""

    def __init__(
        self, session: Session, l1_small_size: int = 0, trace_region_size: int = 0, queues: int = MOST_QUEUES
    ) -> None:
        chip = self.chip = session.chip
        require(0 <= l1_small_size < chip.l1_size - chip.l1_base, f"l1_small_size {l1_small_size} does not fit in L1")
        self.dram = Allocator(chip.dram_base, chip.dram_size, from_top=False)
        self.l1 = Allocator(chip.l1_base, chip.l1_size - round_up(l1_small_size, chip.dram_alignment), from_top=True)
        self.memory = session.memory
        self.storages: WeakValueDictionary[Buffer, Any] = WeakValueDictionary()
        self.program_cache: set[tuple[Any, ...]] = set()  # The name of each program, and its tensors' specs.
        self.caches_programs = True
        self.is_open = True
        self.queues, self.trace_region_size = Queues(queues), trace_region_size
        self.default_queue = 0  # While a trace is replayed, it is the trace's.
        self.traces: list[Any] = []  # By their ids. One that has been released is None.
        self.capture: Any = None  # The trace that is being captured. Until it ends, no program runs.
        self._session = session
        self._released: list[Buffer] = []

    def allocate(self, spec: TensorSpec, label: str) -> Buffer:
        self.settle()
        pages = place(spec, self.chip)
        allocator = self.dram if pages.in_dram else self.l1
        size = pages.allocated_bytes(spec.page_count, self.chip)
        address = allocator.find_room(size) if size else 0
        if address is None:
            raise self._out_of_memory(spec, allocator, size)
        if pages.in_dram and (address + size) * self.chip.dram_banks > limits.MAX_DRAM_BYTES:
            raise refusal(
                f"A {spec.describe()} tensor would take the DRAM in use past tilescope's limit of "
                f"{limits.MAX_DRAM_BYTES:,} B. It holds: {allocator.occupants()}. Free some, or use smaller shapes."
            )
        session = current()
        buffer = Buffer(label, pages, spec.page_count, spec.page_bytes, address, size, session.now())
        allocator.add(buffer)
        if pages.in_dram:
            self.memory.reach_dram(buffer.end)
        session.recording.buffers.append(buffer)
        return buffer

    def release(self, buffer: Buffer) -> None:
        """The garbage collector may call this at any moment, so the allocator learns of it only in `settle`."""
        if buffer.freed is None:
            buffer.freed = self._session.now()
            self._released.append(buffer)

    def settle(self) -> None:
        require(self.is_open, "The device has been closed")
        while self._released:
            buffer = self._released.pop()
            (self.dram if buffer.pages.in_dram else self.l1).remove(buffer)
        if (session := current()) is not self._session:
            self._session = session
            for buffer in self.dram.buffers + self.l1.buffers:
                buffer.allocated = buffer.allocated._replace(op=-1)
                session.recording.buffers.append(buffer)

    def close(self) -> None:
        for buffer in self.dram.buffers + self.l1.buffers:
            self.release(buffer)
        self.is_open = False

    def state(self, operands: list[Snapshot]) -> ChipState:
        def buffers_between(in_dram: bool, start: int, end: int) -> list[Buffer]:
            return (self.dram if in_dram else self.l1).buffers_between(start, end)

        def contents(buffer: Buffer) -> Snapshot | None:
            return storage.contents if (storage := self.storages.get(buffer)) else None

        return ChipState(self.chip, self.memory, operands, buffers_between, contents)

    def read(self, buffer: Buffer) -> np.ndarray:
        if not buffer.page_count:
            return np.zeros((0, buffer.page_bytes), np.uint8)
        return self.memory.read(pages_of(buffer))[0]

    def write(self, buffer: Buffer, contents: Snapshot) -> Snapshot:
        """A write from the host, as one step of the running op."""
        op = current().op
        assert op is not None
        written = replace(contents, buffer=buffer, pages=contents.raw)
        if buffer.page_count:
            self.memory.write(pages_of(buffer), written.raw[None])
            record_host_write(op, written)
        return written

    def _out_of_memory(self, spec: TensorSpec, allocator: Allocator, size: int) -> RuntimeError:
        pages, room = place(spec, self.chip), allocator.end - allocator.base
        shard = spec.memory.shard_spec if spec.memory.is_sharded() else None
        banks = shard.num_cores() if shard else len(pages.nodes)
        total = pages.bank_bytes(spec.page_count) * len(pages.nodes) if shard else spec.page_count * spec.page_bytes
        remedy = f"Free {size - allocator.largest_hole:,} B a bank beside the largest free block"
        if size > room:
            fewest = ceil_div(size * len(pages.nodes), room)
            remedy = f"It cannot fit even in an empty bank: it needs at least {fewest} banks"
        return refusal(
            f"Out of Memory: Not enough space to allocate {total} B {spec.memory.buffer_type.name} buffer across "
            f"{banks} banks, where each bank needs to store {size} B, but bank size is {room} B (allocated: "
            f"{room - allocator.free} B, free: {allocator.free} B, largest free block: {allocator.largest_hole} B). "
            f"It holds: {allocator.occupants()}.",
            overflow_kind(pages.in_dram),
            f"{remedy}{'' if pages.in_dram else ', or use DRAM'}.",
        )

    # The rest is ttnn's interface.

    def id(self) -> int:
        return 0

    def arch(self) -> Arch:
        return Arch.WORMHOLE_B0 if self.chip.name == "wormhole" else Arch.BLACKHOLE

    @property
    def core_grid(self) -> CoreGrid:
        return CoreGrid(x=self.chip.grid.x, y=self.chip.grid.y)

    @property
    def shape(self) -> tuple[int, int]:
        return (1, 1)

    def compute_with_storage_grid_size(self) -> CoreCoord:
        return self.chip.grid

    def dram_grid_size(self) -> CoreCoord:
        return CoreCoord(self.chip.dram_banks, 1)

    def worker_core_from_logical_core(self, core: CoreCoord) -> CoreCoord:
        require(CoreCoord(*core) in self.chip.node_of, f"Core {CoreCoord(*core)} is outside the worker grid")
        return self.chip.noc_coordinates(CoreCoord(*core))

    def get_num_devices(self) -> int:
        return 1

    def get_device_ids(self) -> list[int]:
        return [0]

    def enable_program_cache(self) -> None:
        self.caches_programs = True

    def clear_program_cache(self) -> None:
        self.program_cache.clear()

    def disable_and_clear_program_cache(self) -> None:
        self.caches_programs = False
        self.program_cache.clear()

    def num_program_cache_entries(self) -> int:
        return len(self.program_cache)

    def __getattr__(self, name: str) -> Any:
        raise unknown_name("ttnn.Device", name, dir(type(self)))

    def __repr__(self) -> str:
        return f"MeshDevice(1x1 grid, {self.chip.name})"
