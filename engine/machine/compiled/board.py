"""What the compiled machine must know of its chips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.hardware.chips import Chip
from engine.machine.memory import SharedMemory


class Fabric(NamedTuple):
    """The routers that a host has started."""

    routers: np.ndarray  # Records of `Router`, by chip and channel.
    offsets: Mapping[int, int]  # Where each one's memory starts in the board's mapping.
    router_bytes: int
    own_l1: range  # The part of the firmware's L1 that is for connections and headers.


@dataclass(eq=False)
class Board:
    """One chip, or several alike, as ttnn's driver has booted them."""

    chip: Chip
    root: Path  # The folder that holds ttnn's `tt_metal`.
    mapped: np.ndarray
    starts: Sequence[int]  # Of each chip's memory there.
    # From a byte to its mark. The host sets those of tensors, and the machine those of CBs and of all that it writes.
    marks_shift: int
    # Each NoC coordinate (y << 6 | x) of a core or a DRAM channel → its node. A channel may go on into the next bank.
    endpoints: Mapping[int, int]
    bank_table: bytes  # As the host leaves it in each L1: DRAM and L1 coordinates for both NoCs, then their offsets.
    fabric: Fabric | None = None

    @cached_property
    def memories(self) -> list[SharedMemory]:
        return self._of_each_chip(0)

    @cached_property
    def marks(self) -> list[SharedMemory]:
        return self._of_each_chip(self.marks_shift)

    def _of_each_chip(self, shift: int) -> list[SharedMemory]:
        return [SharedMemory(self.chip, self.mapped[start + shift :], n) for n, start in enumerate(self.starts)]
