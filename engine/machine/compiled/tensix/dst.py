"""The DST register file: 1,024 rows of 16 halfwords. A wide row takes two of them, eight apart.

On the chip a halfword holds a float's fraction above its exponent, so here each is kept `unshuffled`, as a bfloat16.
Marks are kept by the row's number as an instruction names it.
"""

from typing import Any

from engine.hardware.addresses import DST_BASE
from engine.machine.compiled.records.core import Core, core_at
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.records.world import world_at
from engine.native.compiling import inlined
from engine.native.pointers import address_of, fill
from engine.native.vectors import load_row16, row_of, store_row16

Row = Any
ROWS, ROWS_A_SLOT, LOW_HALF = 1024, 64, 8 * 32
# The bits of a slot's kind. A slot without one has been cleared.
NARROW, WIDE, INTEGER = 1, 2, 4


@inlined
def shuffled(half: Row) -> Row:
    return half & 0x8000 | half << 8 & 0x7F00 | half >> 7 & 0xFF


@inlined
def unshuffled(half: Row) -> Row:
    return half & 0x8000 | half << 7 & 0x7F80 | half >> 8 & 0x7F


@inlined
def physical(row: int, wide: int) -> int:
    return (row & 0x1F8) << 1 | row & 0x207 if wide else row & ROWS - 1


@inlined
def halfwords_at(core: Core, physical_row: int) -> int:
    return address_of(core.dst) + 32 * physical_row


@inlined
def marks_at(core: Core, row: int) -> int:
    return address_of(core.dst_marks) + 16 * (row & ROWS - 1)


@inlined
def place(row: int) -> int:
    """The row's offset in a recording."""
    return DST_BASE + 64 * (row & ROWS - 1)


@inlined
def read(core: Core, row: int, wide: int) -> Row:
    """As the bits of float32."""
    row = physical(row, wide)
    if not core.dst_valid[row]:
        return row_of(0)
    high = load_row16(halfwords_at(core, row)) << 16
    return high | shuffled(load_row16(halfwords_at(core, row) + LOW_HALF)) if wide else high


@inlined
def write(core: Core, row: int, wide: int, bits: Row) -> None:
    row = physical(row, wide)
    core.dst_valid[row] = 1
    store_row16(halfwords_at(core, row), bits >> 16)
    if wide:
        store_row16(halfwords_at(core, row) + LOW_HALF, unshuffled(bits))


@inlined
def read_as(core: Core, row: int, kind: int) -> Row:
    bits = read(core, row, kind & WIDE)
    return shuffled(bits >> 16) if kind == NARROW | INTEGER else bits


@inlined
def note_change(thread: Thread, row: int, wide: int, is_integer: int) -> None:
    core, world, slot = core_at(thread.core), world_at(thread.world), (row & ROWS - 1) // ROWS_A_SLOT
    core.slot_kinds[slot] = (WIDE if wide else NARROW) | (INTEGER if is_integer else 0)
    core.written_slots |= 1 << slot | 1 << physical(row, wide) // ROWS_A_SLOT
    world.changed_slots |= 1 << slot
    world.status_changed = world.pending = 1


@inlined
def wipe(core: Core) -> None:
    """What a launch finds there must not depend on the one before it."""
    for slot in range(ROWS // ROWS_A_SLOT):
        if core.written_slots >> slot & 1:
            fill(halfwords_at(core, slot * ROWS_A_SLOT), 0, 32 * ROWS_A_SLOT)
            fill(marks_at(core, slot * ROWS_A_SLOT), 0, 16 * ROWS_A_SLOT)
    fill(address_of(core.dst_valid), 0, ROWS)
    core.written_slots = 0
