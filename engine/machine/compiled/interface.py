"""What a host gives the compiled machine, and what it gets back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.events.log import Events
from engine.hardware.chips import Chip
from engine.machine.memory import SharedMemory
from engine.placement.allocator import Line


@dataclass(eq=False)
class Board:
    """A chip as ttnn's driver has booted it."""

    chip: Chip
    root: Path  # The folder that holds ttnn's `tt_metal`.
    memory: SharedMemory
    marks: SharedMemory  # The host sets those of tensors, and the machine those of CBs and of all that it writes.
    # Each NoC coordinate (y << 6 | x) of a core or a DRAM channel → its node. A channel may go on into the next bank.
    endpoints: Mapping[int, int]
    bank_table: bytes  # As the host leaves it in each L1: DRAM and L1 coordinates for both NoCs, then their offsets.


class KnownBytes(NamedTuple):
    """Pages that are in memory as a launch starts, and that the host keeps. So the launch need not keep them too."""

    addresses: np.ndarray
    pages: np.ndarray
    marks: Callable[[], np.ndarray]  # One row for each page, or one for all.


@dataclass(frozen=True)
class Fault:
    """What ended a launch early. A deadlock is none: it shows in the events, as calls that never ended."""

    kind: str  # The kind of finding.
    what: str
    advice: str
    line: Line
    by_user: bool  # The line is in the user's own kernel.
    thread: int | None = None  # None if nothing ran, as after a compile error.


@dataclass(frozen=True)
class Outcome:
    events: Events
    fault: Fault | None = None
    # If not, the events were too large to keep their values, and can be checked but not replayed.
    is_whole: bool = True
    has_calculated: bool = True  # If not, the matrix and vector units only moved values.
