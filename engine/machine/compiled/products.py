"""Marks the products of SFPI code that are used more than once. The vendor's compiler fuses none of those into a sum.

The machine cannot tell at a sum whether the product will be used again, so the binary is read ahead from each.
"""

from pathlib import Path

import numpy as np

from engine.machine.compiled import elf
from engine.machine.compiled.riscv import decoding as op
from engine.machine.compiled.state import A0, A1, CODE_BASE, FP, RA, SP
from engine.machine.compiled.tensix import requests

_PRODUCT, _ASSIGNMENT = "_ZN4sfpiml", "_ZN4sfpi6vFloataS"  # How the names of vFloat's operators start.
_ARGUMENTS = set(range(A0, A0 + 8))
_CHANGED_BY_CALLS = _ARGUMENTS | {RA, 5, 6, 7, 28, 29, 30, 31}
_MOST_STEPS = 2000

Slot = tuple[int, int]  # A word of the stack, as a register and an offset.


def round_shared(binary: Path) -> None:
    contents = elf.read(binary)
    words = np.frombuffer(contents.code, np.uint32).copy()
    code = op.decode(words)
    starts = {name: symbol.address - CODE_BASE >> 2 for name, symbol in contents.symbols.items()}
    multipliers, assigners = (
        [start for name, start in starts.items() if name.startswith(prefix)] for prefix in (_PRODUCT, _ASSIGNMENT)
    )
    in_library = (code["operation"] == op.VECTOR) & (code["detail"] == requests.MULTIPLY)
    # Kernel code is not optimised, so it calls a function for each operator.
    in_kernel = (code["operation"] == op.CALL) & np.isin(code["immediate"], multipliers)
    in_kernel[starts["__library_start"] :] = False
    if not (in_library | in_kernel).any():
        return
    rows = code[["operation", "rd", "rs1", "rs2", "rs3", "immediate", "detail"]].tolist()
    for pc in np.flatnonzero(in_library | in_kernel).tolist():
        if not _is_shared(rows, pc, assigners):
            continue
        if in_library[pc]:
            words[pc] = int(words[pc]) & ~_request(31) | _request(requests.ROUNDED_PRODUCT)
        else:
            # A far call takes two words, and a near one leaves room to round what it returns.
            words[pc - 1] = _near_call(4 * (int(code["immediate"][pc]) - (pc - 1)))
            words[pc] = _request(requests.ROUND) | A0 << 15 | A0 << 7 | 0x0B
    binary.write_bytes(binary.read_bytes().replace(contents.code, words.tobytes(), 1))


def _request(number: int) -> int:
    return (number & 7) << 12 | number >> 3 << 25


def _near_call(distance: int) -> int:
    fields = (distance >> 20 & 1) << 31 | (distance >> 1 & 0x3FF) << 21 | (distance >> 11 & 1) << 20
    return fields | distance & 0xFF000 | RA << 7 | 0x6F


def _is_shared(rows: list[tuple[int, ...]], pc: int, assigners: list[int]) -> bool:
    """It follows the product along one path, so it may miss a use but invents none."""
    is_kernel = rows[pc][0] == op.CALL
    holders: set[int | Slot] = {A0 if is_kernel else rows[pc][1]}
    pointers: dict[int, Slot] = {}
    uses = 0
    for _ in range(_MOST_STEPS):
        pc += 1
        operation, rd, rs1, rs2, rs3, immediate, request = rows[pc]
        place: int | Slot = rd
        holds = False
        if operation in (op.JUMP, *op.BRANCHES):
            if immediate <= pc:
                break
            pc = immediate - 1 if operation == op.JUMP else pc
            continue
        if operation in (op.RETURN, op.JUMP_REGISTER, op.ILLEGAL) or not holders or uses > 1:
            break
        if operation in (op.CALL, op.CALL_REGISTER):
            if immediate in assigners and A0 in pointers:
                place, holds = pointers[A0], pointers.get(A1) in holders
            elif is_kernel:
                uses += len(holders & _ARGUMENTS)
                holders -= set(pointers.values())
            holders -= _CHANGED_BY_CALLS
            pointers.clear()
        elif operation == op.VECTOR and request != requests.ASSIGN:
            uses += sum(source in holders for source in (rs1, rs2, rs3))
        elif operation in (op.VECTOR, op.MOVE):
            holds = rs1 in holders
        elif operation == op.LW:
            holds = (rs1, immediate) in holders
        elif op.SB <= operation <= op.SW:
            place, holds = (rs1, immediate), rs1 in (SP, FP) and rs2 in holders
            # Code that is not optimised loads a value again for each use.
            holders -= {rs2} if is_kernel else set()
        if isinstance(place, int):
            pointers.pop(place, None)
            if operation == op.ADDI and rs1 in (SP, FP):
                pointers[rd] = rs1, immediate
        holders = holders | {place} if holds else holders - {place}
    return uses > 1
