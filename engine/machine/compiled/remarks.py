"""What the machine notes of a user's kernel as it runs, where a card would behave otherwise. card/ reads the notes."""

import numpy as np

from engine.events.tables import NONE
from engine.machine.compiled import rows
from engine.machine.compiled.records.core import VECTOR_BYTES, core_at
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.records.world import world_at
from engine.machine.compiled.state import REMARKS
from engine.native.compiling import compiled, inlined
from engine.native.pointers import read32, viewer

REMARK = np.dtype([(name, "i4") for name in ("kind", "thread", "call", "pc")] + [("value", "i8"), ("address", "i8")])
(
    # Each of these has a size as its value.
    UNALIGNED,
    IN_FIRMWARE,
    PACKET_SIZE,
    INLINE_TO_L1,
    WORD_REUSED,
    OVERTAKES_PACKER,
    OTHER_WIDTH,  # A load of bytes that were just stored as a wider or narrower type.
    READS_CLOCK,
    PAST_ARRAY,  # The index, and the address of the compiler's description of the place.
    # These two have the pc of the request that left the link open.
    LINK_BROKEN,
    LINK_LEFT_OPEN,
    # The rest are no hazards by themselves.
    READS_VECTOR,  # A register's first lane, and its number.
    WRITES_VECTOR,
    COMMITS,  # These two have the number of the section of DST.
    PACKS_MASKED,
    TILIZES,
) = range(16)

# The registers in which an init leaves something for its op: a table's entries, and the programmable constants.
TABLE_REGISTERS, CONSTANT_REGISTERS = 0b111, 0b111 << 12
_REMARK_BYTES, _remark_at = REMARK.itemsize, viewer(REMARK)


@inlined
def place_of(thread: Thread, pc: int) -> int:
    """The kernel's own instruction that led to this one."""
    return thread.call_pc if thread.in_call else pc


@compiled
def add(thread: Thread, kind: int, pc: int, value: int, address: int) -> None:
    row = _remark_at(rows.take(world_at(thread.world), REMARKS, _REMARK_BYTES))
    row.kind, row.thread, row.call, row.pc = kind, thread.number, thread.open_call, place_of(thread, pc)
    row.value, row.address = value, address


@compiled
def add_once(thread: Thread, kind: int, pc: int, value: int, address: int) -> None:
    """A loop would repeat it without end."""
    key = place_of(thread, pc) << 4 | kind
    if thread.by_user and thread.recent_remarks[key % 31] != key + 1:
        thread.recent_remarks[key % 31] = key + 1
        add(thread, kind, pc, value, address)


@inlined
def note_vector_read(thread: Thread, number: int) -> None:
    thread.vectors_read |= 1 << number & (TABLE_REGISTERS | CONSTANT_REGISTERS) & ~thread.vectors_written


@inlined
def note_vector_written(thread: Thread, number: int) -> None:
    thread.vectors_written |= 1 << number & (TABLE_REGISTERS | CONSTANT_REGISTERS)


@compiled
def add_vectors(thread: Thread) -> None:
    """As a step ends."""
    for number in range(15):
        value = read32(core_at(thread.core).local_registers + number * VECTOR_BYTES)
        if thread.vectors_read >> number & 1:
            add(thread, READS_VECTOR, NONE, value, number)
        if thread.vectors_written >> number & 1:
            add(thread, WRITES_VECTOR, NONE, value, number)
    thread.vectors_read = thread.vectors_written = 0
