"""Translated code against a plain model of RV32IM, on random programs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.machine.compiled import entries, state
from engine.machine.compiled.records.thread import LOCAL_BYTES, THREAD
from engine.machine.compiled.records.world import WORLD
from engine.machine.compiled.riscv import decoding
from engine.machine.compiled.riscv.translation import Translation
from engine.machine.compiled.state import LOCAL_BASE, WORD
from engine.native.compiling import address_of_entry

BASE, ECALL = 31, 0x73  # No program changes x31, which points into the processor's own memory.
EXIT = [1 << 20 | 10 << 7 | 0x13, ECALL]


def signed(word, bits=32):
    return (word & (1 << bits) - 1 ^ 1 << bits - 1) - (1 << bits - 1)


def quotient(a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1) if b else -1


# By funct7 and funct3.
FUNCTIONS = {
    (0, 0): lambda a, b: a + b,
    (32, 0): lambda a, b: a - b,
    (0, 1): lambda a, b: a << b % 32,
    (0, 2): lambda a, b: int(signed(a) < signed(b)),
    (0, 3): lambda a, b: int(a < b),
    (0, 4): lambda a, b: a ^ b,
    (0, 5): lambda a, b: a >> b % 32,
    (32, 5): lambda a, b: signed(a) >> b % 32,
    (0, 6): lambda a, b: a | b,
    (0, 7): lambda a, b: a & b,
    (1, 0): lambda a, b: a * b,
    (1, 1): lambda a, b: signed(a) * signed(b) >> 32,
    (1, 2): lambda a, b: signed(a) * b >> 32,
    (1, 3): lambda a, b: a * b >> 32,
    (1, 4): lambda a, b: quotient(signed(a), signed(b)),
    (1, 5): quotient,
    (1, 6): lambda a, b: signed(a) - quotient(signed(a), signed(b)) * signed(b),
    (1, 7): lambda a, b: a - quotient(a, b) * b,
}
CONDITIONS = {0: lambda a, b: a == b, 4: FUNCTIONS[0, 2], 6: FUNCTIONS[0, 3]}


def modelled(words, x):
    x, memory, skips = [*x], bytearray(4096), False
    for word in words:
        opcode, rd, funct3, a, b = word & 127, word >> 7 & 31, word >> 12 & 7, x[word >> 15 & 31], x[word >> 20 & 31]
        immediate, size = signed(word >> 20, 12), 1 << (funct3 & 3)
        if skips:
            skips = False
        elif opcode == 0x63:
            skips = CONDITIONS[funct3 & 6](a, b) != funct3 & 1
        elif opcode == 0x23:
            at = (immediate & ~31 | rd) & -size
            memory[at : at + size] = b.to_bytes(4, "little")[:size]
        elif opcode == 0x03:
            x[rd] = int.from_bytes(memory[immediate & -size :][:size], "little", signed=funct3 < 4) & WORD
        elif opcode == 0x37:
            x[rd] = word & ~0xFFF
        elif opcode == 0x33:
            x[rd] = FUNCTIONS[word >> 25, funct3](a, b) & WORD
        else:
            x[rd] = FUNCTIONS[word >> 25 if funct3 == 5 else 0, funct3](a, immediate & WORD) & WORD
        x[0] = 0
    return x


def translated(words, x):
    code = decoding.decode(np.array([*words, 0x13, *EXIT], np.uint32))
    translation = Translation(code, 0, {}, np.zeros(0, int))
    world, thread, local = np.zeros(1, WORLD), np.zeros(1, THREAD), np.zeros(2 * LOCAL_BYTES, np.uint8)
    processor = entries.load("processor")
    thread["world"], thread["local"], thread["starts"] = (one.ctypes.data for one in (world, local, translation.starts))
    thread["processor"], thread["open_call"], thread["x"][0, :32] = address_of_entry(processor), -1, x
    assert processor.ctypes(thread.ctypes.data, decoding.RUN, 1000) == state.FINISHED
    return thread["x"][0, :32].tolist()


@st.composite
def instructions(draw):
    rd, rs1, rs2 = (draw(st.integers(0, 6)) for _ in range(3))
    kind = draw(st.sampled_from(["registers", "immediate", "upper", "load", "store", "branch"]))
    funct7, funct3 = draw(st.sampled_from(list(FUNCTIONS)))
    if kind == "registers":
        return funct7 << 25 | rs2 << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | 0x33
    if kind == "immediate":
        immediate = draw(st.integers(-2048, 2047)) & 0xFFF
        immediate = immediate & (0x41F if funct3 == 5 else 31 if funct3 == 1 else 0xFFF)
        return immediate << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | 0x13
    if kind == "upper":
        return draw(st.integers(0, 0xFFFFF)) << 12 | rd << 7 | 0x37
    if kind == "load":
        return draw(st.integers(0, 7)) << 20 | BASE << 15 | draw(st.sampled_from([0, 1, 2, 4, 5])) << 12 | rd << 7 | 3
    if kind == "store":
        return rs2 << 20 | BASE << 15 | funct3 % 3 << 12 | draw(st.integers(0, 7)) << 7 | 0x23
    # It jumps over one instruction.
    return rs2 << 20 | rs1 << 15 | draw(st.sampled_from([0, 1, 4, 5, 6, 7])) << 12 | 8 << 7 | 0x63


def registers(values):
    return [0, *values, *[0] * (30 - len(values)), LOCAL_BASE]


EDGES = [0, 1, 31, 32, 0x7FFFFFFF, 0x80000000, 0x80000001, WORD]


@given(
    st.lists(instructions(), min_size=20, max_size=60), st.tuples(*[st.sampled_from(EDGES) | st.integers(0, WORD)] * 6)
)
def test_a_program_leaves_the_registers_that_the_model_does(words, values):
    assert translated(words, registers(values))[:7] == modelled(words, registers(values))[:7]


@pytest.mark.parametrize("funct7, funct3", FUNCTIONS)
def test_each_function_at_the_edges(funct7, funct3):
    words = [funct7 << 25 | 2 << 20 | 1 << 15 | funct3 << 12 | 3 << 7 | 0x33]
    for values in ((a, b) for a in EDGES for b in EDGES):
        assert translated(words, registers(values))[3] == modelled(words, registers(values))[3], values


def test_a_result_has_the_marks_of_both_operands_and_the_later_origin():
    first, second = 5 | 1 << 32 | 9 << state.ORIGIN_SHIFT, WORD | 2 << 32 | 7 << state.ORIGIN_SHIFT
    add, store, load = 2 << 20 | 1 << 15 | 3 << 7 | 0x33, 3 << 20 | BASE << 15 | 0x23, BASE << 15 | 4 << 7 | 3
    assert translated([add, store, load], registers([first, second]))[4] == 4 | 3 << 32 | 9 << state.ORIGIN_SHIFT
