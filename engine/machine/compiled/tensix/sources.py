"""SrcA and SrcB. Each has two banks of 64 rows, which pass between an unpacker and the matrix unit."""

from engine.events.links import SRC_BANK_BYTES, SRC_BASE
from engine.machine.compiled.records.core import Core, Pipe
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix.config import config, setting
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, fill
from engine.native.vectors import load_row8, load_row32, shuffler, store_row8, store_row32

A, B = range(2)
ROWS = 64
_first_halves, _second_halves = (shuffler([first + n // 2 + 16 * (n & 1) for n in range(16)]) for first in (0, 8))


@inlined
def row_number(source: int, bank: int, row: int) -> int:
    """Among the rows of all four banks."""
    return (2 * source + bank) * ROWS + (row & ROWS - 1)


@inlined
def math_row(core: Core, source: int, row: int) -> int:
    return row_number(source, core.math_bank[source], row)


@inlined
def values_at(core: Core, number: int) -> int:
    return address_of(core.sources) + 64 * number


@inlined
def marks_at(core: Core, number: int) -> int:
    return address_of(core.source_marks) + 16 * number


@inlined
def place(number: int) -> int:
    """The row's offset in a recording."""
    return SRC_BASE + number * (SRC_BANK_BYTES // ROWS)


@inlined
def is_ready(core: Core, source: int) -> bool:
    return core.source_valid[source, core.math_bank[source]] != 0


@inlined
def hand_over(core: Core, source: int, code: int) -> None:
    """The unpacker gives its bank to the matrix unit."""
    bank = core.unpack_bank[source]
    core.source_valid[source, bank], core.source_format[source, bank], core.unpack_bank[source] = 1, code, bank ^ 1


@compiled
def release(core: Core, which: int, kept: int) -> None:
    """The matrix unit moves on from these sources, and gives back those that are not `kept`. Each has one bit."""
    for source in range(2):
        if which >> source & 1:
            if not kept >> source & 1:
                core.source_valid[source, core.math_bank[source]] = 0
            core.math_bank[source] ^= 1


@inlined
def clear(core: Core, source: int, bank: int, byte: int) -> None:
    first = row_number(source, bank, 0)
    fill(values_at(core, first), byte, 64 * ROWS)
    fill(marks_at(core, first), 0, 16 * ROWS)


@compiled
def format_of(core: Core, pipe: Pipe, source: int, implied_by: int) -> int:
    """On Blackhole it is that of the bank of `implied_by`, unless the thread says otherwise."""
    if core.blackhole and not setting(core, pipe, settings.STATED_FORMATS, source):
        return core.source_format[implied_by, core.math_bank[implied_by]]
    if source == B:
        return config(core, settings.SRC_B_FORMAT)
    override = config(core, settings.SRC_A_OVERRIDE)
    return override & 15 if override & 16 else config(core, settings.SRC_A_FORMAT)


@inlined
def kept_bits(code: int) -> int:
    return -0x2000 if code == settings.TF32 else -0x10000


@compiled
def transpose_face(core: Core, first: int) -> None:
    """Four perfect shuffles of its rows do it."""
    values, marks = values_at(core, first), marks_at(core, first)
    for row in range(16):
        # No value has its lowest bits set, so its marks travel there.
        store_row32(values + 64 * row, load_row32(values + 64 * row) & ~255 | load_row8(marks + 16 * row))
    for distance in (8, 4, 2, 1):
        for pair in range(8):
            upper = values + 64 * (pair + (pair & -distance))
            a, b = load_row32(upper), load_row32(upper + 64 * distance)
            store_row32(upper, _first_halves(a, b))
            store_row32(upper + 64 * distance, _second_halves(a, b))
    for row in range(16):
        both = load_row32(values + 64 * row)
        store_row32(values + 64 * row, both & ~255)
        store_row8(marks + 16 * row, both)


@inlined
def kept_bits_of(core: Core, pipe: Pipe, source: int) -> int:
    return kept_bits(format_of(core, pipe, source, source))
