"""The stream registers in which a mux counts its slots. Each is kept as a word above L1, so that it orders kernels."""

from engine.hardware.addresses import COUNTERS_BASE
from engine.machine.compiled.records.core import CB_BYTES, Core, cb_at
from engine.machine.compiled.state import signed
from engine.machine.compiled.streams import STREAM_BASE, STREAM_BYTES
from engine.native.compiling import inlined

NO_COUNTER, COUNT, SET, ADD, SCRATCH = range(5)  # What an access to a stream's register is.
COUNT_BITS = 17


@inlined
def _registers(core: Core) -> tuple[int, int, int, int]:
    return (297, 10, 270, 4) if core.blackhole else (64, 4, 34, 0)


@inlined
def use_of(core: Core, address: int) -> int:
    if not STREAM_BASE <= address < STREAM_BASE + STREAM_BYTES:
        return NO_COUNTER
    register = address >> 2 & 1023
    count, setter, adder, scratch = _registers(core)
    if register == setter:
        # The same register holds the pages that a CB has received.
        for number in range(core.cb_count):
            if cb_at(core.cbs + number * CB_BYTES).index == address - STREAM_BASE >> 12:
                return NO_COUNTER
        return SET
    return COUNT if register == count else ADD if register == adder else SCRATCH if register == scratch else NO_COUNTER


@inlined
def word_of(core: Core, address: int, use: int) -> int:
    """Its offset, which is aligned as the register is, since the NoC may read it."""
    count, _, _, scratch = _registers(core)
    return (
        COUNTERS_BASE
        + 32 * (address - STREAM_BASE >> 12)
        + (16 + 4 * (scratch & 3) if use == SCRATCH else 4 * (count & 3))
    )


@inlined
def step_in(value: int) -> int:
    """What a store to the adding register adds."""
    return signed(value >> 6, COUNT_BITS)
