"""Lays out a binary's stencils, and fills their holes."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import llvmlite
import numpy as np

from engine.cache import cache_folder, computed_once
from engine.events import work
from engine.machine.compiled import hooks, state
from engine.machine.compiled.riscv import calls, instructions
from engine.machine.compiled.riscv import decoding as op
from engine.machine.compiled.riscv.drafts import Draft
from engine.native import stencils
from engine.native.stamps import stamp_of

# Each instruction has a row of four stencils, of which most are empty.
_ENTERING, _COUNTING, _NOTING, _DOING = range(4)


@cache
def _stencils() -> list[stencils.Stencil]:
    def build() -> list[stencils.Stencil]:
        writers = instructions.writers() | calls.writers()
        return stencils.compile_all(Draft, (writers.get(number, Draft.go_to) for number in range(max(writers) + 1)))

    return computed_once(
        cache_folder("native", f"llvm{llvmlite.__version__}-{stamp_of(Path(__file__))}") / "stencils", build
    )


class Translation:
    """`starts` has the address of each instruction's code, and `entrances` that at which it is called."""

    def __init__(
        self, code: np.ndarray, library_start: int, functions: Mapping[int, int], line_starts: np.ndarray
    ) -> None:
        """`functions` has the first instruction of each, with its hook."""
        code = code.copy()
        rows = _rows(code, library_start, functions, line_starts)
        accesses = np.flatnonzero(np.isin(rows[:, _DOING], op.ACCESSES))
        pauses = np.flatnonzero(rows[:, _COUNTING] == op.COUNT_OR_PAUSE)
        # What is rare lies after all else, so that the usual way is straight.
        rare = rows[accesses, _DOING] + op.OUTSIDE, np.full(len(pauses), op.PAUSE), [op.OVERFLOW]
        self._joined = stencils.Joined(_stencils(), np.concatenate([rows.ravel(), *rare]))
        addresses, pcs = self._joined.addresses, np.arange(len(code))
        self.entrances, self.starts = addresses[: rows.size].reshape(rows.shape).T[[_ENTERING, _COUNTING]]
        holes = {name: np.zeros(len(code), np.int64) for name in ("outside", "pause", "length", "needed")}
        holes["outside"][accesses], holes["pause"][pauses] = np.split(addresses[rows.size : -1], [len(accesses)])
        counted = np.flatnonzero(rows[:, _COUNTING] != op.NOP)
        holes["length"][counted] = np.diff(counted, append=len(code))
        holes["needed"][counted] = np.add.reduceat(_is_needed(code).astype(np.int64), counted)
        holes["tally"] = 8 * np.where(pcs < library_start, work.KERNEL_INSTRUCTIONS, work.API_INSTRUCTIONS)
        immediates = code["immediate"].astype(np.int64)
        holes |= {name: 8 * code[name].astype(np.int64) for name in ("rd", "rs1", "rs2", "rs3")}
        holes |= {
            "pc": pcs,
            "task": pcs << op.PC_SHIFT | code["detail"].astype(np.int64) << op.DETAIL_SHIFT,
            "immediate": immediates,
            "offset": immediates - state.LOCAL_BASE,
            "return_address": state.CODE_BASE + 4 * (pcs + 1),
            "target": self.starts.take(immediates, mode="clip"),
            "entrance": self.entrances.take(immediates, mode="clip"),
            "following": np.roll(self.starts, -1),
            "overflow": np.full(len(code), addresses[-1]),
        }
        self._joined.fill(holes, np.concatenate([pcs.repeat(rows.shape[1]), accesses, pauses, [0]]))


def _is_needed(code: np.ndarray) -> np.ndarray:
    """Whether an optimised build would have each instruction too. Calls, the stack, copies and constants go."""
    operations = code["operation"]
    ends_constant = (
        (operations == op.ADDI) & np.roll(operations == op.CONSTANT, 1) & (code["rs1"] == np.roll(code["rd"], 1))
    )
    uses_stack = np.isin(code["rs1"], (state.SP, state.FP)) & np.isin(operations, (op.ADDI, *op.ACCESSES))
    is_store = np.isin(operations, (op.SB, op.SH, op.SW))  # Those that leave the processor are counted as they happen.
    return (operations >= op.BEQ) & (operations < op.MOVE) & ~(ends_constant | uses_stack | is_store)


def _rows(code: np.ndarray, library_start: int, functions: Mapping[int, int], line_starts: np.ndarray) -> np.ndarray:
    rows, operations = np.full((len(code), 4), op.NOP, np.uint8), code["operation"]
    rows[line_starts, _NOTING] = op.BEGIN_LINE
    for first, hook in functions.items():
        if hook:
            rows[first, _NOTING], code["detail"][first] = op.HOOK, hook
        if hook in hooks.KEPT_AS_CALLS.values():
            operations[first], code["rs1"][first], code["immediate"][first] = op.RETURN, state.RA, 0
    operations[library_start:][operations[library_start:] == op.RETURN] = op.LIBRARY_RETURN
    rows[:, _DOING], firsts = operations, np.fromiter(functions, int)
    rows[firsts, _ENTERING] = np.where(firsts < library_start, op.ENTER, op.LIBRARY_ENTER)
    # Fuel is spent where a straight run begins. Only loops and recursion can go on for long.
    jumps = np.flatnonzero(np.isin(operations, (op.JUMP, *op.BRANCHES)))
    targets, counting = code["immediate"][jumps], rows[:, _COUNTING]
    counting[np.concatenate([firsts, targets, jumps + 1])] = op.COUNT
    may_repeat = (
        firsts[firsts < library_start],
        targets[targets <= jumps],
        np.flatnonzero(operations == op.JUMP_REGISTER),
    )
    counting[np.concatenate(may_repeat)] = op.COUNT_OR_PAUSE
    return rows
