"""The things that take time in a launch, and what each has to wait for.

A thread has two lanes, each of which does its tasks in order: its processor, and its queue in the coprocessor. A task
may also need one earlier task, of any lane. Since those are read from a run that ended, a replay cannot hang.
"""

import numpy as np

(
    # These are work. The first six are the parts of costs.py.
    PROCESSOR,
    SETTINGS,
    UNPACKER,
    FPU,
    SFPU,
    PACKER,
    START,
    # These are waits.
    FOR_PAGES,  # The detail of these two is the CB.
    FOR_ROOM,
    FOR_READ,
    FOR_WRITE,
    FOR_SEMAPHORE,
    FOR_OPERANDS,  # The matrix unit waits for the unpacker, and the other way round.
    FOR_SOURCES,
    FOR_RESULTS,  # The packer waits for a section of DST, and the math thread for a free one.
    FOR_DST,
    FOR_MAIL,
    JOIN,  # One lane waits for the other lane of its thread.
    ZONE,  # The detail is the row of the WORK table at which a zone begins or ends.
    SEND,  # The detail is the packet. Its three milestones follow it, and are in no lane.
    LEFT,
    LANDED,
    ANSWERED,
) = range(23)
LANES_A_THREAD = 2

TASK = np.dtype(
    [
        ("cycles", "f4"),
        ("lane", "i4"),
        ("next", "i4"),  # In its lane.
        ("needs", "i4"),
        ("call", "i4"),
        ("detail", "i4"),
        ("kind", "u1"),
    ],
    align=True,
)

PACKET = np.dtype(
    [
        ("send", "i4"),
        ("size", "i4"),
        ("source", "i4"),  # These two are nodes. A multicast has its farthest target.
        ("target", "i4"),
        ("noc", "u1"),
        ("is_read", "?"),
        ("is_multicast", "?"),
    ],
    align=True,
)
