"""Estimates how many of the vector unit's registers the vendor's compiler would need for the user's SFPI code.

A vector needs one from when it is made until its last use. Constants and products that wait for a sum are not counted,
since that compiler can often do without a register for them.
"""

from engine.events.tables import NONE
from engine.machine.compiled.records.core import vector_at
from engine.machine.compiled.records.thread import VECTOR_COUNT, Thread
from engine.machine.compiled.tensix.vector.lanes import WRITABLE
from engine.native.compiling import compiled, inlined

# That compiler may save a register by changing the order, so one too many is not yet a fault.
CLEARLY_TOO_MANY = WRITABLE + 2


@inlined
def note_made(thread: Thread, vector: int, needs_register: bool) -> None:
    vector_at(vector).last_used = NONE
    if needs_register:
        thread.vectors_made += 1
        thread.live_vectors[thread.vectors_made % VECTOR_COUNT] = 0
        vector_at(vector).last_used = thread.vectors_made


@compiled
def fits_after_use(thread: Thread, vector: int) -> bool:
    """The vector turns out to have been live since its last use, beside all that were made in that time."""
    used, now = vector_at(vector), thread.vectors_made
    if used.last_used <= 0:
        return True
    most = 0
    for time in range(max(used.last_used, now - VECTOR_COUNT) + 1, now + 1):
        thread.live_vectors[time % VECTOR_COUNT] += 1
        most = max(most, thread.live_vectors[time % VECTOR_COUNT])
    used.last_used = now
    return most + 1 < CLEARLY_TOO_MANY
