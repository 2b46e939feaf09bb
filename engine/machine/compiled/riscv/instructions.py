"""The stencils of all instructions but calls and returns. Above its 32 bits, a register holds a tag."""

import operator
from collections.abc import Callable
from functools import partial

from engine.machine.compiled.records.thread import LOCAL_BYTES, LOCAL_PART_BYTES
from engine.machine.compiled.riscv import decoding as op
from engine.machine.compiled.riscv.drafts import Draft
from engine.machine.compiled.state import MARKS, MOST_LINE_STEPS, ORIGIN, TAG, WORD
from engine.native.stencils import Value

Function = Callable[[Value, Value], Value]
_CONDITIONS: dict[int, Function] = {
    op.BEQ: lambda a, b: a & WORD == b & WORD,
    op.BNE: lambda a, b: a & WORD != b & WORD,
    op.BLT: lambda a, b: a.signed(32) < b.signed(32),
    op.BGE: lambda a, b: a.signed(32) >= b.signed(32),
    op.BLTU: lambda a, b: a & WORD < b & WORD,
    op.BGEU: lambda a, b: a & WORD >= b & WORD,
}
# Each function, with its operation on two registers, and that on an immediate if it has one.
_ARITHMETIC: tuple[tuple[Function, int, int | None], ...] = (
    (operator.add, op.ADD, op.ADDI),
    (operator.sub, op.SUB, None),
    (operator.mul, op.MUL, None),
    (operator.and_, op.AND, op.ANDI),
    (operator.or_, op.OR, op.ORI),
    (operator.xor, op.XOR, op.XORI),
    (lambda a, b: a << (b & 31), op.SLL, op.SLLI),
    (lambda a, b: (a & WORD) >> (b & 31), op.SRL, op.SRLI),
    (lambda a, b: a.signed(32) >> (b & 31), op.SRA, op.SRAI),
    (lambda a, b: _CONDITIONS[op.BLT](a, b).choose(1, 0), op.SLT, op.SLTI),
    (lambda a, b: _CONDITIONS[op.BLTU](a, b).choose(1, 0), op.SLTU, op.SLTIU),
    (lambda a, b: a.signed(32) * b.signed(32) >> 32, op.MULH, None),
    (lambda a, b: a.signed(32) * (b & WORD) >> 32, op.MULHSU, None),
    (lambda a, b: (a & WORD) * (b & WORD) >> 32, op.MULHU, None),
)


def _with_immediate(function: Function, draft: Draft) -> None:
    a = draft.register("rs1")
    draft.put(function(a, draft.hole("immediate")) & WORD | a & TAG)


def _of_registers(function: Function, draft: Draft) -> None:
    """The result has the marks of both operands, and the later of their origins."""
    a, b = draft.register("rs1"), draft.register("rs2")
    draft.put(function(a, b) & WORD | (a > b).choose(a, b) & ORIGIN | (a | b) & MARKS)


def _divide(operation: int, draft: Draft) -> None:
    _of_registers(partial(draft.ask, operation), draft)


def _branch(operation: int, draft: Draft) -> None:
    # Each condition's opposite differs from it in the last bit.
    with draft.when(_CONDITIONS[operation ^ 1](draft.register("rs1"), draft.register("rs2"))):
        draft.go_to()
    draft.go_to("target")


def _extended(operation: int, loaded: Value) -> Value:
    return loaded.signed(8 * op.size_of(operation)) & WORD | loaded & TAG if operation < op.LW else loaded


def _access(operation: int, draft: Draft) -> None:
    """Of the processor's own memory, which has eight bytes for a word and its tag."""
    offset, size = draft.register("rs1") + draft.hole("offset") & WORD, op.size_of(operation)
    with draft.when(offset < LOCAL_BYTES):
        place, shift, ones = draft.local + ((offset & ~3) << 1), (offset & 4 - size) << 3, (1 << 8 * size) - 1
        if operation < op.SB:
            held = draft.read(place)
            draft.put(held if size == 4 else _extended(operation, held >> shift & ones | held & TAG))
        else:
            value = draft.register("rs2")
            if size < 4:
                held = draft.read(place)
                value = (held ^ ((held >> shift ^ value) & ones) << shift) & WORD | value & TAG
            draft.write(place, value)
            draft.write(draft.place_of("written_parts") + (offset >> LOCAL_PART_BYTES.bit_length() - 1), 1, bits=8)
            draft.go_to()
    draft.go_to("outside")


def _outside(operation: int, draft: Draft) -> None:
    address = draft.register("rs1") + draft.hole("immediate")
    draft["address_tag"] = draft.register("rs1")
    answer = draft.ask(operation, address, 0 if operation < op.SB else draft.register("rs2"))
    with draft.when(answer >= 0):
        if operation < op.SB:
            draft.put(_extended(operation, answer), "following")
        else:
            draft.go_to("following")
    draft.stop()


def _vector(draft: Draft) -> None:
    answer = draft.ask(op.VECTOR, draft.register("rs1"), draft.register("rs2") << 32 | draft.register("rs3") & WORD)
    with draft.when(answer >= 0):
        draft.put(answer)
    draft.stop()


def hand_over(task: int, draft: Draft) -> None:
    with draft.when(draft.ask(task) >= 0):
        draft.go_to()
    draft.stop()


def _begin_line(draft: Draft) -> None:
    with draft.when(draft["line_steps"] < MOST_LINE_STEPS + 1):
        draft.ask(op.BEGIN_LINE)
    draft.go_to()


def _count(draft: Draft) -> None:
    tally = draft.place_of("tallies") + draft.hole("tally")
    draft.write(tally, draft.read(tally) + draft.hole("needed"))
    draft.go_to("next", draft.thread, draft.local, draft.fuel - draft.hole("length"))


def _count_or_pause(draft: Draft) -> None:
    with draft.when(draft.fuel > 0):
        _count(draft)
    draft.go_to("pause")


def _pause(draft: Draft) -> None:
    draft["pc"] = draft.hole("pc")
    draft.stop()


def writers() -> dict[int, Callable[[Draft], None]]:
    found: dict[int, Callable[[Draft], None]] = {
        op.CONSTANT: lambda draft: draft.put(draft.hole("immediate") & WORD),
        op.MOVE: lambda draft: draft.put(draft.register("rs1")),
        op.JUMP: lambda draft: draft.go_to("target"),
        op.NOP: Draft.go_to,
        op.VECTOR: _vector,
        op.BEGIN_LINE: _begin_line,
        op.COUNT: _count,
        op.COUNT_OR_PAUSE: _count_or_pause,
        op.PAUSE: _pause,
    }
    for function, of_registers, with_immediate in _ARITHMETIC:
        found[of_registers] = partial(_of_registers, function)
        if with_immediate is not None:
            found[with_immediate] = partial(_with_immediate, function)
    for writer, operations in (
        (_divide, (op.DIV, op.DIVU, op.REM, op.REMU)),
        (_branch, _CONDITIONS),
        (_access, op.ACCESSES),
        (hand_over, (op.ILLEGAL, op.ECALL, op.HOOK)),
    ):
        found |= {operation: partial(writer, operation) for operation in operations}
    return found | {operation + op.OUTSIDE: partial(_outside, operation) for operation in op.ACCESSES}
