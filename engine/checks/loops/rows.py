"""The tables that the loops share. A row is a row of the ACTION table, and so also a moment of the launch.

Nodes are numbered by L1 bank, chip after chip, and then likewise by DRAM bank. `node_numbers` has the number of each
NoC node, and its length is a power of two. An agent is one kernel on one core: 3 × node + its role's position.
"""

from enum import IntEnum

import numpy as np

from engine.events.tables import Act

# Plain integers, which an interpreted loop compares far faster than members of an enum.
RESERVE, PUSH, WAIT, POP = map(int, (Act.RESERVE, Act.PUSH, Act.WAIT, Act.POP))
READ, WRITE, INCREMENT = map(int, (Act.READ, Act.WRITE, Act.INCREMENT))
READ_BARRIER, WRITE_BARRIER = int(Act.READ_BARRIER), int(Act.WRITE_BARRIER)
FLUSH, ATOMIC_BARRIER = int(Act.FLUSH), int(Act.ATOMIC_BARRIER)
LOAD, STORE, UNPACK, PACK = map(int, (Act.LOAD, Act.STORE, Act.UNPACK, Act.PACK))
AWAIT_EQUAL, AWAIT_AT_LEAST = int(Act.AWAIT_EQUAL), int(Act.AWAIT_AT_LEAST)

ROLE_COUNT, COMPUTE_ROLE = 3, 1
NEVER = np.iinfo(np.int32).max
SIGNAL_BYTES = 16  # A write no longer than this may be a flag that another kernel watches.
POLL_BYTES = 64  # A read no longer than this may be a look at such a flag.


class Stray(IntEnum):
    """What is wrong with where an access goes."""

    FORMAT = 1
    UNDECLARED = 2  # It lies below the L1 base, and is no semaphore of that core.
    OUTSIDE = 3
    OVERRUN = 4
    MISALIGNED = 5


class Breach(IntEnum):
    """What is wrong with the use of a CB."""

    TWO_POINTERS = 1
    OVERSHOOT = 2
    OVERFILL = 3
    UNDERFLOW = 4  # A wait passed only because earlier pops took more than there was.
    UNWAITED = 5
    SPILL = 6  # A transfer runs out of its window, and ends in the middle of a page.
    IN_FLIGHT = 7
    UNSEEN = 8


# What the loops work out for each action. Columns that name a row hold NONE where there is none.
NOTE = np.dtype(
    [
        ("agent", "i2"),
        ("reads", "?"),
        ("writes", "?"),
        ("source_done", "i4"),  # The row at which its agent can be sure that the source has been read; or NEVER.
        ("target_done", "i4"),
        ("giver", "i4"),  # For a wait on a CB, the push or pop without which it could not have ended.
        ("witness", "i4"),  # For a write, the first wait that saw it or a signal that travelled behind it.
        ("view", "i4"),  # What its agent knew of the others.
        ("source_first", "i4"),  # The cells that it reads and writes; see cells.py.
        ("source_end", "i4"),
        ("target_first", "i4"),
        ("target_end", "i4"),
        ("rival", "i4"),  # An earlier access to the same bytes that nothing orders before this one.
        ("partner", "i4"),  # The other action of a breach.
        ("stray", "u1"),
        ("strays_at_target", "?"),
        ("breach", "u1"),
        ("breach_cb", "i1"),
    ]
)

# One CB of a layout. Layouts are padded with rows of zeros.
# The chip has one format for int32 and uint32: they are twins.
RING = np.dtype([(name, "i8") for name in ("index", "address", "end", "page_size", "format", "twin_format", "aliased")])

# One node. The L1 and the DRAM of each chip are spaces apart, and a place in one is `space` plus an offset.
BANK = np.dtype([("space", "i8"), ("number", "i8")])

# One allocated buffer, between two such places. `banks` is zero unless it is interleaved.
EXTENT = np.dtype([(name, "i8") for name in ("start", "end", "pitch", "pages", "banks")])
