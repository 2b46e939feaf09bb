"""Which functions of a binary call which, and how much stack they take."""

from functools import cached_property
from pathlib import Path

import numpy as np

from engine.machine.compiled import elf
from engine.machine.compiled.riscv import decoding as op
from engine.machine.compiled.state import CODE_BASE, SP


class CallGraph:
    """A function is known by the number of its first instruction. Calls through pointers are not followed."""

    def __init__(self, binary: Path) -> None:
        self.binary, self.contents = binary, elf.read(binary)
        self.code = op.decode(np.frombuffer(self.contents.code, np.uint32))
        places = ((symbol.address - CODE_BASE >> 2, symbol.size >> 2) for symbol in self.contents.symbols.values())
        self.extents = {
            start: range(start, start + size) for start, size in places if size and 0 <= start < len(self.code)
        }

    def place_of(self, symbol: str) -> int:
        return self.contents.symbols[symbol].address - CODE_BASE >> 2

    @cached_property
    def callees(self) -> dict[int, set[int]]:
        calls, targets = np.flatnonzero(self.code["operation"] == op.CALL), self.code["immediate"]
        within = {
            start: calls[slice(*calls.searchsorted([start, extent.stop]))] for start, extent in self.extents.items()
        }
        return {start: set(targets[own].tolist()) & self.extents.keys() for start, own in within.items()}

    def reached_from(self, start: int) -> set[int]:
        found, waiting = set[int](), {start} & self.extents.keys()
        while waiting:
            found |= waiting
            waiting = set().union(*(self.callees[function] for function in waiting)) - found
        return found

    def frame_bytes(self, start: int) -> int:
        """A large frame is made by subtracting a register that was just given a constant."""
        code, total = self.code[start : self.extents[start].stop], 0
        for place in np.flatnonzero(code["rd"] == SP).tolist():
            operation, _, first, second, _, _, immediate = code[place].item()
            if operation == op.ADDI and first == SP:
                total += max(-immediate, 0)
            elif operation == op.SUB and first == SP:
                before = code[max(place - 2, 0) : place]
                is_part = (before["rd"] == second) & np.isin(before["operation"], (op.CONSTANT, op.ADDI))
                total += int(before["immediate"][is_part].sum())
        return total

    def deepest_stack(self, below: int) -> list[tuple[int, int]]:
        """The chain of calls that takes most, with each frame's bytes. Only functions `below` a place count."""
        chains: dict[int, list[tuple[int, int]]] = {}

        def chain_from(start: int) -> list[tuple[int, int]]:
            if start not in chains:
                chains[start] = []  # A recursion counts once.
                rest = max(map(chain_from, self.callees[start]), key=bytes_of, default=[])
                chains[start] = [(start, self.frame_bytes(start) if start < below else 0), *rest]
            return chains[start]

        return chain_from(self.place_of("_start"))


def bytes_of(chain: list[tuple[int, int]]) -> int:
    return sum(size for _, size in chain)
