"""From the log of one lane to the values that led to one element of an SFPU function's result, each at its line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engine.events.code import InnerValue
from engine.machine.compiled.state import CODE_BASE, bits
from engine.machine.compiled.tensix import opcodes as op
from engine.machine.compiled.tensix import requests
from engine.machine.compiled.tensix.vector.lanes import WRITABLE
from engine.placement.allocator import Line

FOUR_ROWS = 256  # The bytes of DST that one vector spans, with a lane in every other element.
_VERBS = {
    requests.MAD: "multiply-add",
    requests.MULTIPLY: "multiply",
    requests.ROUNDED_PRODUCT: "multiply",
    requests.ADD: "add",
    requests.SUBTRACT: "subtract",
    requests.NEGATE: "negate",
}
_OPCODE_NAMES = {number: name for name, number in vars(op).items() if name.startswith("SFP")}
_ON_FLOATS = (op.SFPMOV, op.SFPABS, op.SFPSETSGN, op.SFPSTOCHRND, op.SFPSWAP, *range(op.SFPMAD, op.SFPMUL + 1))
_ON_FLOATS += (op.SFPMULI, op.SFPADDI, op.SFPLUT, op.SFPLUTFP32, op.SFPARECIP)
_GIVE_INTEGERS = (op.SFPEXEXP, op.SFPEXMAN, op.SFPIADD, op.SFPSHFT, op.SFPLZ, op.SFPMUL24, op.SFPSHFT2)


@dataclass(eq=False)
class _Value:
    word: int
    verb: str = "a constant"
    row: np.void | None = None
    operands: Sequence["_Value"] = ()
    takes_floats: bool = True
    is_integer: bool = False
    has_input: bool = False  # It depends on what was loaded from DST.

    def __post_init__(self) -> None:
        self.has_input |= any(operand.has_input for operand in self.operands)

    @property
    def as_float(self) -> float:
        return float(np.uint32(self.word).view(np.float32))

    @property
    def number(self) -> float:
        """Integer instructions also build the bits of floats, which are told by their exponent."""
        is_small = self.word >> 23 in (0, 511) and self.word & 0x7FFFFF
        return int(np.uint32(self.word).view(np.int32)) if self.is_integer and is_small else self.as_float


def lane_of(place: int) -> int:
    return place % FOUR_ROWS // 8


def inner_values(log: np.ndarray, place: int, line_of: Callable[[list[int]], Line]) -> list[InnerValue]:
    """The latest first. `line_of` finds the line for an instruction and its callers."""
    value, found, is_spoiled = _stored_value(log, place), list[InnerValue](), True
    while value is not None and value.row is not None:
        row, operand = value.row, _chief_operand(value)
        line = line_of([int(row["pc"]), (int(row["return_address"]) - CODE_BASE >> 2) - 1, int(row["call_pc"])])
        is_spoiled &= not np.isfinite(value.as_float)
        inherits = operand is not None and value.takes_floats and _passes_it_on(operand)
        spoils = is_spoiled and not inherits and value.verb != "load"
        is_spoiled &= inherits
        number = value.as_float if spoils else value.number
        found.append(InnerValue(value.verb, [one.number for one in value.operands], number, line, spoils))
        value = operand
    return found


def _passes_it_on(operand: _Value) -> bool:
    """A constant is blamed at the line that uses it."""
    return operand.row is not None and not np.isfinite(operand.as_float)


def _chief_operand(value: _Value) -> _Value | None:
    def interest(one: _Value) -> tuple[bool, bool, float]:
        is_cause = value.takes_floats and not np.isfinite(value.as_float) and not np.isfinite(one.as_float)
        return is_cause, one.has_input, np.nan_to_num(abs(one.number), nan=np.inf)

    return max(value.operands, key=interest, default=None)


def _stored_value(log: np.ndarray, place: int) -> _Value | None:
    """Vectors are kept by their handles, and registers by their numbers."""
    held: dict[int, _Value] = {}
    stored, registers = None, np.zeros(16, np.uint32)
    for row in log:
        request, a, b = (int(row[name]) for name in ("request", "a", "b"))
        if (target := int(row["stored_at"])) >= 0:
            if row["is_enabled"] and target == place & -FOUR_ROWS | place & 4:
                stored = held.get(b if request == requests.STORE else bits(a, 23, 20))
        elif request == requests.INSTRUCTION:
            held |= _of_instruction(row, registers, held)
        elif request == requests.WRITE:
            held[a & 15] = held.get(b) or _Value(int(row["registers"][a & 15]))
        elif request not in (requests.COMPARE, requests.NARROW) and row["answer"] != a:
            held[int(row["answer"])] = _of_request(row, held)
        registers = row["registers"]
    return stored


def _of_request(row: np.void, held: dict[int, _Value]) -> _Value:
    request, a, b, c, word = (int(row[name]) for name in ("request", "a", "b", "c", "value"))
    operands = [held[handle] for handle in (a, b, c) if handle >= WRITABLE * 2 and handle in held]
    if request == requests.CONSTANT:
        return _Value(word, is_integer=True)
    if request == requests.LOAD:
        return _Value(word, "load", row, has_input=True)
    if request == requests.READ:
        return held.get(a & 15) or _Value(word)
    if request == requests.LANEWISE:
        return _by_opcode(a >> 24, word, row, operands)
    if request == requests.ASSIGN:
        chosen = held.get(a if row["is_enabled"] else b) or _Value(word)
        return _Value(word, "assign", row, [chosen], is_integer=chosen.is_integer) if row["is_enabled"] else chosen
    if row["is_pending"]:
        with np.errstate(all="ignore"):
            product = np.prod([one.as_float for one in operands], dtype=np.float32)
        word = int((-product if request == requests.NEGATE else product).view(np.uint32))
    return _Value(word, _VERBS[request], row, operands)


def _of_instruction(row: np.void, before: np.ndarray, held: dict[int, _Value]) -> dict[int, _Value]:
    """The registers that it changed."""
    word, after = int(row["a"]), row["registers"]
    opcode, changed = word >> 24, np.flatnonzero(after[:WRITABLE] != before[:WRITABLE]).tolist()
    if opcode == op.SFPLOAD:
        return {(n := bits(word, 23, 20)): _Value(int(after[n]), "load", row, has_input=True)}
    if opcode == op.SFPLOADI:
        return {(n := bits(word, 23, 20)): _Value(int(after[n]), is_integer=True)}
    numbers = [bits(word, 11, 8), bits(word, 7, 4)]
    if op.SFPMAD <= opcode <= op.SFPMUL:
        numbers = [bits(word, 19, 16), bits(word, 15, 12), numbers[0]]
    elif opcode in (op.SFPMULI, op.SFPADDI, op.SFPLUT, op.SFPLUTFP32):
        numbers = numbers[1:] if opcode in (op.SFPMULI, op.SFPADDI) else [3]
    elif opcode not in (op.SFPIADD, op.SFPSHFT, op.SFPAND, op.SFPOR, op.SFPXOR, op.SFPSWAP, op.SFPSETEXP):
        numbers = numbers[:1]
    operands = [held.get(number) or _Value(int(before[number])) for number in numbers]
    return {number: _by_opcode(opcode, int(after[number]), row, operands) for number in changed}


def _by_opcode(opcode: int, word: int, row: np.void, operands: list[_Value]) -> _Value:
    name = _OPCODE_NAMES.get(opcode, f"instruction {opcode:#x}")
    return _Value(word, name, row, operands, opcode in _ON_FLOATS, opcode in _GIVE_INTEGERS)
