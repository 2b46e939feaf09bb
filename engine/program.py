"""A program as the host describes it, and the checks and CB layout that come before its launch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from engine.errors import facts_of, refusal, require
from engine.events.states import CircularBuffer
from engine.hardware.addresses import round_up
from engine.hardware.chips import SEMAPHORES, Chip
from engine.hardware.cores import CoreCoord, CoreRangeSet
from engine.hardware.formats import DataType
from engine.hardware.fpu import MathFidelity
from engine.placement.allocator import Allocator

READER, COMPUTE, WRITER = ROLES = ("reader", "compute", "writer")


@dataclass(frozen=True)
class ComputeConfig:
    fidelity: MathFidelity = MathFidelity.HiFi4
    fp32_dst: bool = False
    full_sync: bool = False
    precise_pack: bool = False
    exact_cbs: frozenset[int] = frozenset()  # float32 in these reaches DST untruncated
    approximate: bool = False  # Functions take their fast forms.

    @property
    def dst_capacity(self) -> int:
        return (16 if self.full_sync else 8) // (2 if self.fp32_dst else 1)


@dataclass(frozen=True)
class Build:
    """What ttnn asked its compiler for, to make one processor's binary."""

    folder: Path  # The compiler's working folder. ttnn's generated headers are in its parent.
    arguments: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class CppSource:
    """A C++ kernel. A compute kernel has three builds: unpack, math and pack."""

    name: str
    file: Path  # For a kernel given as text, the generated file that holds the text.
    builds: tuple[Build, ...]
    by_user: bool
    is_mux: bool = False


class ArgumentAddresses(NamedTuple):
    """Where in a core's L1 the host put a C++ kernel's runtime arguments."""

    own: int
    common: int


@dataclass(eq=False)
class Kernel:
    code: Callable[..., None] | CppSource
    role: str
    runtime_args: Mapping[CoreCoord, Sequence[int]]  # its keys are the kernel's cores
    constants: dict[str, Any] = field(default_factory=dict)  # passed to the function by name
    compile_time_args: Sequence[int] = ()
    named_args: Mapping[str, int] = field(default_factory=dict)
    common_args: Sequence[int] = ()
    config: ComputeConfig = ComputeConfig()
    argument_addresses: Mapping[CoreCoord, ArgumentAddresses] = field(default_factory=dict)
    noc: int | None = None  # By default a reader has NoC 0 and a writer NoC 1.


@dataclass(frozen=True)
class CBFormat:
    index: int
    dtype: DataType
    page_size: int
    name: str = ""
    row_width: int = 0


@dataclass(eq=False)
class CBRequest:
    """Room in L1 that one or more CB indices share."""

    size: int
    cores: CoreRangeSet
    formats: Sequence[CBFormat]
    address: int | None = None  # given when it lies over a sharded tensor


@dataclass(frozen=True)
class Semaphore:
    id: int
    cores: CoreRangeSet
    initial_value: int = 0

    def __post_init__(self) -> None:
        require(0 <= self.id < SEMAPHORES, f"Semaphore id {self.id} exceeds max value {SEMAPHORES - 1}")


CbLayout = list[tuple[CircularBuffer, CoreRangeSet]]


@dataclass(eq=False)
class Program:
    name: str
    kernels: list[Kernel]
    cbs: list[CBRequest]
    semaphores: list[Semaphore] = field(default_factory=list)
    lockstep: bool = True  # its kernels accept one runtime argument for each core at once, as built-in ones do
    checked: bool = False  # It gets the kernel checks even in a session that does not check built-in kernels.
    # The address of semaphore 0, where the host has chosen it.
    semaphore_bases: Mapping[CoreCoord, int] = field(default_factory=dict)
    layout: CbLayout = field(default_factory=list)  # Where its CBs lie. The host sets it just before the launch.
    chip_number: int = 0

    @property
    def by_user(self) -> bool:
        codes = (kernel.code for kernel in self.kernels)
        return not self.lockstep and any(code.by_user if isinstance(code, CppSource) else True for code in codes)


def validate(program: Program, chip: Chip) -> None:
    taken: dict[int, list[CoreRangeSet]] = {}
    for request in program.cbs:
        for page in request.formats:
            require(
                page.page_size > 0 and request.size % page.page_size == 0 < request.size,
                f"Total circular buffer size {request.size} B must be divisible by page size {page.page_size} B",
            )
            require(
                0 <= page.index < chip.cb_count,
                f"Buffer index ({page.index}) exceeds max number of circular buffers per core ({chip.cb_count})",
            )
            require(
                not any(request.cores.intersects(cores) for cores in taken.get(page.index, ())),
                f"Invalid circular buffer index: Cannot add circular buffer at index {page.index}, "
                "another circular buffer already exists",
            )
            taken.setdefault(page.index, []).append(request.cores)
    busy: dict[str, set[CoreCoord]] = {role: set() for role in ROLES}
    for kernel in program.kernels:
        if outside := kernel.runtime_args.keys() - chip.node_of.keys():
            raise refusal(f"Core {min(outside)} is outside this device's {chip.grid.x}×{chip.grid.y} worker grid")
        if twice := busy[kernel.role] & kernel.runtime_args.keys():
            raise refusal(f"Core {min(twice)} is given two {kernel.role} kernels, and has one processor for them")
        busy[kernel.role].update(kernel.runtime_args)


def lay_out_cbs(program: Program, number: int, chip: Chip, l1: Allocator) -> CbLayout:
    """CBs rise from the L1 base in creation order, past the allocator."""
    ends = {rectangle: chip.l1_base for request in program.cbs for rectangle in request.cores.rectangles}
    layout: CbLayout = []
    for request in program.cbs:
        address, own = request.address, request.cores.rectangles
        if address is None:
            start = max((ends[rectangle] for rectangle in own), default=chip.l1_base)
            address = round_up(start, chip.dram_alignment)
            for rectangle, end in ends.items():
                if end <= start and any(rectangle.intersects(mine) for mine in own):
                    ends[rectangle] = address + request.size
        aliased = request.address is not None
        for page in request.formats:
            cb = CircularBuffer(
                page.index, page.name, page.dtype, page.page_size, request.size, address, aliased, page.row_width
            )
            layout.append((cb, request.cores))
    lowest = l1.buffers[0].address if l1.buffers else chip.l1_size
    end = max(ends.values(), default=0)
    if end > lowest:
        rectangle = max(ends, key=ends.__getitem__)
        largest = sorted((cb for cb, _ in layout if not cb.aliased), key=lambda cb: -cb.size)[:4]
        sizes = "The largest CBs: " + ", ".join(f"{cb} {cb.size:,} B" for cb in largest) + "."
        if end > chip.l1_size:
            message = (
                f"Statically allocated circular buffers on core range {rectangle} grow to {end} B which is beyond "
                f"max L1 size of {chip.l1_size} B. {sizes}"
            )
            advice = f"They must shrink by {end - chip.l1_size:,} B."
        else:
            message = (
                f"Statically allocated circular buffers in program {number} clash with L1 buffers on core range "
                f"{rectangle}. L1 buffer allocated at {lowest} and static circular buffer region ends at {end}. "
                f"{sizes} L1 holds: {l1.occupants()}."
            )
            made = l1.buffers[0].allocated
            advice = (
                f"Free {end - lowest:,} B a core from the lowest of them, which op {made.op} allocated at "
                f"{made.place}, or move it to DRAM."
            )
        error = refusal(message, "l1-overflow", advice)
        facts_of(error).cbs = [cb for cb, _ in layout]
        raise error
    return layout
