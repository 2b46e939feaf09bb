"""What a host gives a machine, and what it gets back. A machine makes no finding, and knows no recording."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from engine.effects.memory import Memory
from engine.errors import not_modelled
from engine.events.log import Events
from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord
from engine.hardware.formats import DataType
from engine.placement.allocator import Buffer, Line
from engine.program import Program
from engine.recording.deferred import DeferredWrites
from engine.recording.snapshots import Snapshot


class KnownBytes(NamedTuple):
    """Pages that are in memory as a launch starts, and that the host keeps. So the launch need not keep them too."""

    addresses: np.ndarray
    pages: np.ndarray
    marks: Callable[[], np.ndarray]  # One row for each page, or one for all.


@dataclass
class ChipState:
    """One chip as a launch finds it. A host that learns of its tensors only afterwards leaves them out."""

    chip: Chip
    memory: Memory
    operands: Sequence[Snapshot] = ()  # The tensors that the host lists for the launch.
    # The buffers in DRAM, or in L1, that reach between two offsets.
    buffers_between: Callable[[bool, int, int], Sequence[Buffer]] = lambda in_dram, start, end: ()
    contents: Callable[[Buffer], Snapshot | None] = lambda buffer: None
    known: Sequence[KnownBytes] = ()


class Conditions(NamedTuple):
    # It is called often, with what the machine is busy with and its steps so far. It may raise to stop the launch.
    progress: Callable[..., None]
    schedule: int | None = None  # A seed that chooses another order for the threads to run in.
    op: int = 0  # With the seed, it gives each op an order of its own.
    checked: bool = True  # If not, the machine may leave out what only the checks read.
    timed: bool = False  # The WORK table will be read, so it is better filled now than by a second run.


@dataclass
class Fault:
    """Something wrong that a machine met as it ran. A deadlock is none: it shows as calls that never ended."""

    kind: str  # The kind of finding.
    what: str
    advice: str
    line: Line
    library_kernel: str = ""  # If the line is not the user's, whose it is, such as "reader".
    call: int | None = None  # None stands for the launch's last.
    core: CoreCoord | None = None
    cb: int | None = None
    is_error: bool = True
    cause: Exception | None = None  # What a Python kernel raised.


@dataclass
class Outcome:
    steps: int
    events: Events | Callable[[], Events]  # A function, where they are quicker to make later.
    has_finished: bool  # Every thread came to its end.
    faults: list[Fault] = field(default_factory=list)  # Those that did not stop the launch.
    halt: Fault | None = None  # The one that did.
    interruption: BaseException | None = None  # What stopped it from outside, such as Ctrl-C.
    files: Collection[str] = ()  # The kernels' own source files.
    texts: Mapping[str, str] = field(default_factory=dict)  # Of the user's files, as the compiler read them.
    is_whole: bool = True  # If not, the events were too large to keep their values, and cannot be replayed.
    held_bytes: int = 0  # What `events` keeps in memory, if it is a function.
    deferred: DeferredWrites | None = None
    used_matrix_unit: bool = False
    packed_formats: Collection[DataType] = ()  # Those to which the packer or a cast has rounded values.
    # These are of the buffers that the machine was told of.
    operands: Sequence[Snapshot] = ()  # The host's, and then any other that a kernel reached.
    written: Collection[Buffer] = ()
    marks_of: Callable[[Buffer], np.ndarray | None] = lambda buffer: None  # One row a page; None if all are data.


class Machine(Protocol):
    def run(self, programs: Sequence[Program], chips: Sequence[ChipState], conditions: Conditions) -> Outcome:
        """Runs programs that are launched at once, each on the chip of its number, until no thread can go on."""


def only_program(programs: Sequence[Program], chips: Sequence[ChipState]) -> tuple[Program, ChipState]:
    if len(programs) != 1:
        raise not_modelled("A launch of several programs at once")
    return programs[0], chips[programs[0].chip_number]
