"""What the compiled machine must know of its chip."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from engine.hardware.chips import Chip
from engine.machine.memory import SharedMemory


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
