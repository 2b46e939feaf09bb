"""The rows that a machine writes while it runs. A column that names a call holds a row number of the CALL table."""

from enum import IntEnum

import numpy as np

from engine.hardware.addresses import Word

HOST = -1  # In place of a call: the host did it, before the first call.
NONE = -1
DEFERRED = -2  # In place of a result that the launch works out when it is wanted. A saved file has none.

# One kernel call, in the order in which calls ended. The calls that never ended come last, and are not steps.
CALL = np.dtype(
    [
        ("thread", "i4"),
        ("site", "i4"),
        ("frame", "i4"),  # The innermost row of the FRAME table, or NONE for a Python kernel.
        ("words", "i8"),  # Where its arguments start among the launch's words.
    ]
)


class Act(IntEnum):
    """What an action does, and which of its columns count."""

    # These four have `cb`, and `value` pages.
    RESERVE = 0
    PUSH = 1
    WAIT = 2
    POP = 3
    # A transfer of `size` bytes from `source` to `target` starts on `noc`. A multicast has one row for each target.
    READ = 4
    WRITE = 5  # An inline write has no source. A WRITE or STORE of one word has it as `value`, or else zero.
    INCREMENT = 6  # It adds `value` to the word at `target`.
    # These end the thread's transfers on `noc`: all of them, or those of one `transaction`.
    READ_BARRIER = 7
    WRITE_BARRIER = 8
    FLUSH = 9  # The writes have left their sources, and may not have landed.
    ATOMIC_BARRIER = 10
    # The processor itself reads `size` bytes at `source`, or writes them at `target`.
    LOAD = 11
    STORE = 12
    # The same for the unpacker and the packer. `cb` is the buffer that the call named, where that is known, and
    # `value` is the position in DataType of the format used, or NONE.
    UNPACK = 13
    PACK = 14
    # A wait for the word at `source` to equal `value`, or to reach it.
    AWAIT_EQUAL = 15
    AWAIT_AT_LEAST = 16
    # These two are found only in a call that never ended: it spins on `source`, or waits for another compute thread.
    AWAIT_CHANGE = 17
    AWAIT_COMPUTE = 18
    # A user's C++ kernel commits a section of DST that it has not acquired, or releases one that it has not waited for.
    OUT_OF_TURN = 19
    PAST_CAPACITY = 20  # It uses the slot `value` of a section that has fewer.


# In an action's column `noc`, this bit marks a WRITE or an INCREMENT that a packet has made on another chip. It has no
# source and no barrier ends it. The bits below it are the channel of the router that took it, shifted by one.
BY_FABRIC = 0x80

# What calls did that orders them or touches memory, in the order in which it happened. A wait stands where it ended.
ACTION = np.dtype(
    [
        ("act", "u1"),
        ("noc", "u1"),  # Its upper bits tell a write's virtual channel, and are zero for the usual one.
        ("transaction", "i1"),
        ("cb", "i1"),
        ("call", "i4"),
        ("size", "i4"),
        ("source", "i8"),
        ("target", "i8"),
        ("value", "i8"),
    ]
)

# One change to a run of bytes of L1, DST or DRAM, oldest first.
WRITE = np.dtype(
    [
        ("target", "i8"),
        ("size", "i4"),
        ("issued", "i4"),  # The call that asked for it.
        ("landed", "i4"),  # The first call after which it can be seen.
        ("rule", "i4"),
        ("item", "i4"),  # Its position, where one use of a rule wrote several runs from the same sources.
        ("source_count", "i4"),
        ("sources", "i8"),  # Its first row of the SOURCE table.
        ("result", "i8"),  # Where its bytes start among the launch's results; NONE for a copy of its one source.
        ("marks", "i8"),  # Where their marks start there; or, if all have the mark m, -1 - m.
    ]
)

# Bytes that a write was made from.
SOURCE = np.dtype(
    [
        ("address", "i8"),
        ("size", "i4"),
        ("operand", "i4"),
        ("before", "i4"),  # They were read just before the write with this number.
    ]
)

# A change to a core's DST or to a sticky setting of its compute engine.
CHANGE = np.dtype([("call", "i4"), ("key", "i4"), ("value", "i4")])

# One level of a C++ call stack.
FRAME = np.dtype([("parent", "i4"), ("scope", "i4"), ("base", "u4")])

# A word of a C++ thread's own memory that has changed since its last call.
LOCAL = np.dtype([("call", "i4"), ("address", "u4"), ("value", "u4")])

# One instruction of a C++ compute kernel that moved or combined elements, oldest first. Places are offsets on its core.
LINK = np.dtype(
    [
        ("call", "i4"),
        ("before", "i4"),  # The number of the next write.
        ("target", "u4"),
        ("first", "u4"),
        ("second", "u4"),
        ("count", "u2"),
        ("pattern", "u1"),
        ("format", "u1"),
    ]
)

# An access to `size` bytes at `place`, whose address was worked out from the `width` bytes at `address`.
INDEX = np.dtype(
    [
        ("call", "i4"),
        ("size", "i4"),
        ("place", "i8"),
        ("at", "i4"),  # The number of the next write, at the access.
        ("before", "i4"),  # The same, when the index was loaded.
        ("address", "i8"),
        ("width", "i8"),
    ]
)

# What a C++ thread did, in the order in which it happened; see work.py. `before` is the number of the next action.
WORK = np.dtype([("call", "i4"), ("before", "i4"), ("amount", "u4"), ("kind", "u1")])


def empty(row: np.dtype) -> np.ndarray:
    return np.zeros(0, row)


def same_marks(mark: Word) -> Word:
    """A write's `marks` column if all its bytes have this mark; and the other way round."""
    return -1 - mark
