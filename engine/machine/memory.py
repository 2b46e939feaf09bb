"""Memory that the machine shares with a host."""

import numpy as np

from engine.effects.memory import CORE_BYTES, Banks, Memory
from engine.hardware.chips import Chip

__all__ = ["CORE_BYTES", "Memory", "SharedMemory"]


class SharedMemory(Memory):
    """Memory in a mapping that a host also holds: each core in `chip.l1_nodes` order, then each whole DRAM bank."""

    def __init__(self, chip: Chip, mapped: np.ndarray) -> None:
        self._chip, self.mapped = chip, mapped
        dram_start = len(chip.l1_nodes) * CORE_BYTES
        self._cores = Banks(chip.l1_nodes, CORE_BYTES, mapped[:dram_start])
        self._dram = Banks(chip.dram_nodes, chip.dram_size, mapped[dram_start : self.size(chip)])
        self.dram_reach = 0
        self.offsets = {node: number * CORE_BYTES for number, node in enumerate(chip.l1_nodes)}
        self.offsets |= {node: dram_start + number * chip.dram_size for number, node in enumerate(chip.dram_nodes)}

    def rows(self, in_dram: bool) -> np.ndarray:
        """One for each DRAM bank, or for each core."""
        return (self._dram if in_dram else self._cores).rows

    @staticmethod
    def size(chip: Chip) -> int:
        return len(chip.l1_nodes) * CORE_BYTES + chip.dram_banks * chip.dram_size
