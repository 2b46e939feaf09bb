"""RV32IM, decoded once for a whole binary into rows that the interpreter can run without picking bits apart."""

import numpy as np

from engine.machine.compiled.state import CODE_BASE

# An instruction that begins a line of the user's kernel has BEGINS_LINE added to its operation.
INSTRUCTION = np.dtype([(name, "u1") for name in ("operation", "rd", "rs1", "rs2")] + [("immediate", "i4")])
BEGINS_LINE = 128
UNUSED_REGISTER = 32  # Takes the results that are written to x0.

ILLEGAL, NOP, CONSTANT, JUMP, CALL, RETURN, JUMP_REGISTER, CALL_REGISTER, ECALL, VECTOR = range(10)
BEQ, BNE, BLT, BGE, BLTU, BGEU = range(11, 17)
LW, SW, LOAD_PART, STORE_PART = range(17, 21)  # For a part, `rs2` of a load and `rd` of a store hold funct3.
ADDI, SLLI, SLTI, SLTIU, XORI, SRLI, ORI, ANDI, SRAI = range(21, 30)
ADD, SLL, SLT, SLTU, XOR, SRL, OR, AND, SUB, SRA = range(30, 40)
MUL, MULH, MULHSU, MULHU, DIV, DIVU, REM, REMU = range(40, 48)

_RETURN_WORD, _ECALL_WORD, _RA = 0x8067, 0x73, 1


def decode(words: np.ndarray) -> np.ndarray:
    """The target of a branch, jump or direct call becomes the number of an instruction."""
    word = words.view(np.int32).astype(np.int64)
    number, opcode, funct3 = np.arange(len(word)), word & 127, word >> 12 & 7
    rd, rs1, rs2, alternative = word >> 7 & 31, word >> 15 & 31, word >> 20 & 31, word >> 30 & 1 == 1
    short, upper = word >> 20, word & ~0xFFF
    branch = word >> 19 & ~0xFFF | word << 4 & 0x800 | word >> 20 & 0x7E0 | word >> 7 & 0x1E
    jump = word >> 11 & ~0xFFFFF | word & 0xFF000 | word >> 9 & 0x800 | word >> 20 & 0x7FE
    # A far call is an auipc and a jalr.
    far = (opcode == 0x67) & np.roll((opcode == 0x17), 1) & (np.roll(rd, 1) == rs1)
    far_target = number - 1 + (np.roll(upper, 1) + short) // 4
    cases = [
        (opcode == 0x37, CONSTANT, upper),
        (opcode == 0x17, CONSTANT, upper + CODE_BASE + 4 * number),
        (opcode == 0x6F, np.where(rd == _RA, CALL, JUMP), number + jump // 4),
        (far, np.where(rd == _RA, CALL, JUMP), far_target),
        (word == _RETURN_WORD, RETURN, 0),
        (opcode == 0x67, np.where(rd == _RA, CALL_REGISTER, JUMP_REGISTER), short),
        (opcode == 0x63, np.array([BEQ, BNE, ILLEGAL, ILLEGAL, BLT, BGE, BLTU, BGEU])[funct3], number + branch // 4),
        (opcode == 0x03, np.where(funct3 == 2, LW, LOAD_PART), short),
        (opcode == 0x23, np.where(funct3 == 2, SW, STORE_PART), short & ~31 | rd),
        ((opcode == 0x13) & (funct3 == 5) & alternative, SRAI, rs2),
        (opcode == 0x13, ADDI + funct3, short),
        ((opcode == 0x33) & (word >> 25 == 1), MUL + funct3, 0),
        ((opcode == 0x33) & alternative, np.where(funct3 == 0, SUB, SRA), 0),
        (opcode == 0x33, ADD + funct3, 0),
        (opcode == 0x0B, VECTOR, (word >> 27 & 31) << 8 | (word >> 25 & 3) << 3 | funct3),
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
    code["rd"] = np.where(opcode == 0x23, funct3, np.where(rd == 0, UNUSED_REGISTER, rd))
    code["rs1"], code["rs2"] = rs1, np.where(opcode == 0x03, funct3, np.where(code["operation"] == CALL, 0, rs2))
    # A constant is a sum with the register that holds zero.
    is_constant = code["operation"] == CONSTANT
    code["operation"][is_constant], code["rs1"][is_constant] = ADDI, 0
    # Whatever leads out of the code arrives at the illegal instruction after it.
    leaves = np.isin(code["operation"], (JUMP, CALL, BEQ, BNE, BLT, BGE, BLTU, BGEU))
    code["immediate"][leaves & ((code["immediate"] < 0) | (code["immediate"] > len(word)))] = len(word)
    return decoded
