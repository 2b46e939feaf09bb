"""The NoC overlay's stream registers. Stream n holds the two counters of CB n, so a store there is a push or a pop."""

from engine.events.tables import Act
from engine.machine.compiled.records.core import Core, core_at
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.rows import add_cb_action
from engine.native.compiling import compiled, inlined

STREAM_BASE, STREAM_BYTES = 0xFFB40000, 0x40000
_PUSH, _POP = int(Act.PUSH), int(Act.POP)


@inlined
def _counter_registers(core: Core) -> tuple[int, int]:
    """Those of the pages received and of the pages acknowledged."""
    return (10, 8) if core.blackhole else (4, 3)


@inlined
def load_stream(core: Core, address: int) -> int:
    stream, register = address - STREAM_BASE >> 12, address >> 2 & 1023
    received, acked = _counter_registers(core)
    if register == received:
        return core.received[stream]
    return core.acked[stream] if register == acked else core.streams[stream, register]


@compiled
def store_stream(thread: Thread, address: int, value: int) -> None:
    core, stream, register = core_at(thread.core), address - STREAM_BASE >> 12, address >> 2 & 1023
    received, acked = _counter_registers(core)
    if register == received:
        add_cb_action(thread, _PUSH, stream, value - core.received[stream] & 0xFFFF)
        core.received[stream] = value & 0x1FFFF
    elif register == acked:
        add_cb_action(thread, _POP, stream, value - core.acked[stream] & 0xFFFF)
        core.acked[stream] = value & 0x1FFFF
    else:
        core.streams[stream, register], core.uses_streams = value, 1
