"""Memory that the machine shares with a host."""

import numpy as np

from engine.effects.memory import CORE_BYTES, Banks, Memory
from engine.hardware.addresses import node_on_chip
from engine.hardware.chips import Chip

__all__ = ["CORE_BYTES", "Memory", "SharedMemory"]


class SharedMemory(Memory):
    """One chip's, in a mapping that a host holds: each core in `chip.l1_nodes` order, then each whole DRAM bank."""

    def __init__(self, chip: Chip, mapped: np.ndarray, number: int = 0) -> None:
        self._chip, self.mapped = chip, mapped
        cores, banks = (
            tuple(node_on_chip(node, number) for node in nodes) for nodes in (chip.l1_nodes, chip.dram_nodes)
        )
        dram_start = len(cores) * CORE_BYTES
        self._cores = Banks(cores, CORE_BYTES, mapped[:dram_start])
        self._dram = Banks(banks, chip.dram_size, mapped[dram_start : self.size(chip)])
        self.dram_reach = 0
        self.offsets = {node: position * CORE_BYTES for position, node in enumerate(cores)}
        self.offsets |= {node: dram_start + position * chip.dram_size for position, node in enumerate(banks)}

    def rows(self, in_dram: bool) -> np.ndarray:
        """One for each DRAM bank, or for each core."""
        return (self._dram if in_dram else self._cores).rows

    @staticmethod
    def size(chip: Chip) -> int:
        return len(chip.l1_nodes) * CORE_BYTES + chip.dram_banks * chip.dram_size
