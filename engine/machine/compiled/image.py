"""A binary, made ready to run on one board."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from engine.machine.compiled import elf, toolchain
from engine.machine.compiled.board import Board
from engine.machine.compiled.card.call_graph import CallGraph
from engine.machine.compiled.debug_info import DebugInfo, debug_info_of, inlined_calls
from engine.machine.compiled.hooks import COMMON_ARGUMENT, NO_HOOK, OWN_ARGUMENT, hook_of
from engine.machine.compiled.records.thread import IMAGE, VARIABLES
from engine.machine.compiled.riscv import decoding
from engine.machine.compiled.riscv.translation import Translation
from engine.machine.compiled.state import CODE_BASE, LOCAL_BASE
from engine.placement.allocator import Line

_ABSENT = -16


class Image:
    def __init__(self, file: Path, board: Board, by_user: bool, texts: Mapping[str, str] | None = None) -> None:
        self._file, self.texts = file, texts or {}
        text, data, symbols, _ = elf.read(file)
        self.library_start = _number(symbols["__library_start"].address)
        self._code = self._translated(text, symbols, by_user)
        filled = bytearray(data)
        for name, content in _tables(board).items():
            if name in symbols:
                start, size = symbols[name].address - LOCAL_BASE, min(symbols[name].size, len(content))
                filled[start : start + size] = content[:size]
        # A processor's own memory has eight bytes for each word and its tag.
        self._data = np.frombuffer(filled, np.uint32).astype(np.int64)
        self.data_size, self.code_count = len(data), len(text) // 4
        self._record = np.zeros(1, IMAGE)
        variables = [symbols[name].address - LOCAL_BASE if name in symbols else _ABSENT for name in VARIABLES]
        code = self._code.starts.ctypes.data, self._code.entrances.ctypes.data, self.code_count, self.library_start
        self._record[0] = (variables, self._data.ctypes.data, len(data), *code, _number(symbols["_start"].address))
        self.address = self._record.ctypes.data

    @cached_property
    def debug_info(self) -> DebugInfo:
        return debug_info_of(self._file, self.library_start)

    @cached_property
    def _inlined_calls(self) -> list[tuple[range, Line]]:
        return inlined_calls(self._file)

    def vector_line(self, places: list[int]) -> Line:
        """Of an instruction and its callers, the innermost line that is not in our own SFPI."""
        lines = (
            line
            for place in places
            for line in (self.debug_info.line_at(place), *(at for within, at in self._inlined_calls if place in within))
        )
        own = os.path.realpath(toolchain.folder()), os.path.realpath(toolchain.OWN_SOURCES)
        return next((line for line in lines if not line.file.startswith(own)), self.debug_info.line_at(places[-1]))

    @cached_property
    def call_graph(self) -> CallGraph:
        return CallGraph(self._file)

    def _translated(self, text: bytes, symbols: dict[str, elf.Symbol], by_user: bool) -> Translation:
        functions = {
            _number(symbol.address): _hook(name, by_user)
            for name, symbol in symbols.items()
            if symbol.size and 0 <= symbol.address - CODE_BASE < len(text)
        }
        lines = self.debug_info.line_starts if by_user else np.zeros(0, int)
        code = decoding.decode(np.frombuffer(text, np.uint32))
        return Translation(code, self.library_start, functions, lines[lines < self.library_start])


def _hook(function: str, by_user: bool) -> int:
    # The library's own kernels may read arguments that they were not given, and never use them.
    hook = hook_of(function)
    return hook if by_user or hook not in (OWN_ARGUMENT, COMMON_ARGUMENT) else NO_HOOK


def _number(address: int) -> int:
    return address - CODE_BASE >> 2


def _tables(board: Board) -> dict[str, bytes]:
    """The firmware's variables that are the same on every core."""
    chip, table = board.chip, board.bank_table
    names = ("dram_bank_to_noc_xy", "l1_bank_to_noc_xy", "bank_to_dram_offset", "bank_to_l1_offset")
    ends = np.cumsum([0, *(4 * chip.dram_banks, 4 * len(chip.cores)) * 2])
    return {name: table[start:end] for name, start, end in zip(names, ends, ends[1:], strict=False)} | {
        "worker_logical_col_to_virtual_col": bytes(chip.noc_columns),
        "worker_logical_row_to_virtual_row": bytes(range(chip.noc_first_row, chip.noc_first_row + chip.grid.y)),
    }
