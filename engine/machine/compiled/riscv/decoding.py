"""RV32IM, decoded once for a whole binary into rows that need no bits picked apart."""

import numpy as np

from engine.machine.compiled.state import CODE_BASE, RA
from engine.native.compiling import inlined

# The detail is a request to the vector unit, or a hook.
INSTRUCTION = np.dtype(
    [(name, "u1") for name in ("operation", "rd", "rs1", "rs2", "rs3", "detail")] + [("immediate", "i4")]
)
UNUSED_REGISTER = 32  # Takes the results that are written to x0.

ILLEGAL, NOP, CONSTANT, JUMP, CALL, RETURN, JUMP_REGISTER, CALL_REGISTER, ECALL, VECTOR = range(10)
BEQ, BNE, BLT, BGE, BLTU, BGEU = range(10, 16)
LB, LH, LW, LBU, LHU, SB, SH, SW = 16, 17, 18, 20, 21, 24, 25, 26
ADDI, SLLI, SLTI, SLTIU, XORI, SRLI, ORI, ANDI, SRAI = range(27, 36)
ADD, SLL, SLT, SLTU, XOR, SRL, OR, AND, SUB, SRA = range(36, 46)
MUL, MULH, MULHSU, MULHU, DIV, DIVU, REM, REMU, MOVE = range(46, 55)
BRANCHES, ACCESSES = range(BEQ, BGEU + 1), (LB, LH, LW, LBU, LHU, SB, SH, SW)
# These are no instructions: they are the other stencils, and the other tasks of the processor's entry point.
ENTER, LIBRARY_ENTER, LIBRARY_RETURN, COUNT, COUNT_OR_PAUSE, PAUSE, OVERFLOW, WILD_JUMP = range(55, 63)
HOOK, BEGIN_LINE, END_LINE, KEEP_ARGUMENTS, END_CALL, RUN, STOP = range(63, 70)
OUTSIDE = STOP + 1 - LB  # With this added, an access is beyond the processor's own memory.
# Above a task lie the instruction's detail, its number, and the task's first operand.
DETAIL_SHIFT, PC_SHIFT, FIRST_SHIFT = 7, 12, 32

_RETURN_WORD, _ECALL_WORD = 0x8067, 0x73


@inlined
def size_of(access: int) -> int:
    return 1 << (access & 3)


def decode(words: np.ndarray) -> np.ndarray:
    """The target of a branch, jump or direct call becomes the number of an instruction."""
    word = words.view(np.int32)
    number, opcode, funct3 = np.arange(len(word), dtype=np.int32), word & 127, word >> 12 & 7
    rd, rs1, rs2, alternative = word >> 7 & 31, word >> 15 & 31, word >> 20 & 31, word >> 30 & 1 == 1
    short, upper = word >> 20, word & ~0xFFF
    branch = word >> 19 & ~0xFFF | word << 4 & 0x800 | word >> 20 & 0x7E0 | word >> 7 & 0x1E
    jump = word >> 11 & ~0xFFFFF | word & 0xFF000 | word >> 9 & 0x800 | word >> 20 & 0x7FE
    # A far call is an auipc and a jalr.
    far = (opcode == 0x67) & np.roll((opcode == 0x17), 1) & (np.roll(rd, 1) == rs1)
    far_target = number - 1 + (np.roll(upper, 1) + short) // 4
    cases = [
        (opcode == 0x37, CONSTANT, upper),
        (np.roll(far & (rd == RA), -1) & (rd == RA), NOP, 0),
        (opcode == 0x17, CONSTANT, upper + np.uint32(CODE_BASE).view(np.int32) + 4 * number),
        (opcode == 0x6F, np.where(rd == RA, CALL, JUMP), number + jump // 4),
        (far, np.where(rd == RA, CALL, JUMP), far_target),
        (word == _RETURN_WORD, RETURN, 0),
        (opcode == 0x67, np.where(rd == RA, CALL_REGISTER, JUMP_REGISTER), short),
        (opcode == 0x63, np.array([BEQ, BNE, ILLEGAL, ILLEGAL, BLT, BGE, BLTU, BGEU])[funct3], number + branch // 4),
        ((opcode == 0x03) & (funct3 != 3) & (funct3 < 6), LB + funct3, short),
        ((opcode == 0x23) & (funct3 < 3), SB + funct3, short & ~31 | rd),
        ((opcode == 0x13) & (funct3 == 5) & alternative, SRAI, rs2),
        ((opcode == 0x13) & (funct3 == 0) & (rs1 == 0), CONSTANT, short),
        ((opcode == 0x13) & (funct3 == 0) & (short == 0), MOVE, 0),
        (opcode == 0x13, ADDI + funct3, short),
        ((opcode == 0x33) & (word >> 25 == 1), MUL + funct3, 0),
        ((opcode == 0x33) & alternative, np.where(funct3 == 0, SUB, SRA), 0),
        (opcode == 0x33, ADD + funct3, 0),
        (opcode == 0x0B, VECTOR, 0),
        (opcode == 0x0F, NOP, 0),
        (word == _ECALL_WORD, ECALL, 0),
        # The control and status registers only tune the processor, and read as zero.
        ((opcode == 0x73) & (funct3 != 0) & (short != -1024), CONSTANT, 0),
    ]
    conditions, operations, immediates = zip(*cases, strict=True)
    decoded = np.zeros(len(word) + 1, INSTRUCTION)
    code = decoded[:-1]
    code["operation"] = np.select(conditions, operations, ILLEGAL)
    code["immediate"] = np.select(conditions, immediates, 0).astype(np.int32)
    code["rd"], code["rs1"], code["rs2"] = np.where(rd == 0, UNUSED_REGISTER, rd), rs1, rs2
    code["rs3"], code["detail"] = word >> 27 & 31, (word >> 25 & 3) << 3 | funct3
    # Whatever leads out of the code arrives at the illegal instruction after it.
    leaves = np.isin(code["operation"], (JUMP, CALL, *BRANCHES))
    code["immediate"][leaves & ((code["immediate"] < 0) | (code["immediate"] > len(word)))] = len(word)
    return decoded
