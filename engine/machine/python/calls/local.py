"""What a dataflow kernel does with plain C++: loads and stores in its own L1."""

from functools import lru_cache, reduce
from operator import or_
from typing import Any

import numpy as np

from engine.effects.effect import Effect
from engine.effects.moves import SCALAR_STORE, STORE
from engine.errors import require
from engine.events.tables import Act
from engine.machine.python import accesses
from engine.machine.python.calls.noc import copies
from engine.machine.python.execution import Payload
from engine.machine.python.integers import Origin, made_from, plain
from engine.machine.python.lanes import Lanes
from engine.machine.python.processor import Processor, Stall
from engine.machine.python.table import CALLS, DATAFLOW, Word, call, query, stub
from engine.machine.python.tracer import Tracer

_LAST_STORE = "last store"


def little_endian(value: Word, width: int) -> np.ndarray:
    if width not in (1, 2, 4, 8):
        raise ValueError(f"an integer has 1, 2, 4 or 8 bytes, not {width}")
    if isinstance(value, int):
        return np.ndarray((1, 1, width), np.uint8, (value % (1 << 64)).to_bytes(8, "little"))
    return np.atleast_2d(value).astype(f"<u{width}")[..., None].view(np.uint8)


@lru_cache(maxsize=64)
def _pattern(value: int, width: int, size: int) -> np.ndarray:
    return np.resize(little_endian(value, width), (1, 1, size))


def _await_value(tracer: Tracer, *_: Any) -> Any:
    return tracer.pause()


@call(DATAFLOW, on_trace=_await_value)
def l1_load(processor: Processor, address: Word, width: int = 4) -> Stall | None:
    """The unsigned integer of `width` bytes at an address of this core's L1."""
    execution, region = processor.execution, processor.cores.region(address, width)
    if processor.checked:
        accesses.reach(processor, region, writes=False)
    raw = execution.memory.read(region)
    place, value = region.addresses.tobytes(), raw.tobytes()
    if stall := processor.polls.stall(
        execution, processor.tracer, processor.position, place, value, processor.released
    ):
        return stall
    processor.note(Act.LOAD, region, region)
    if processor.tracer.lockstep:
        values = raw.view(f"<u{width}")[..., 0].astype(np.int64)
        processor.loaded = values.view(Lanes) if values.size > 1 else values.item()
    else:
        assert execution.shadow is not None
        marks = execution.shadow.read(region)
        origin = Origin(region, len(execution.trace.effects), raw, marks, reduce(or_, marks.tobytes(), 0))
        processor.loaded = made_from(int.from_bytes(value, "little"), (origin,))
    return None


def _store(processor: Processor, effect: Effect) -> None:
    """A value that was worked out from loads keeps their marks, and has them as its sources."""
    origins: tuple[Origin, ...] = getattr(processor.tracer.calls[processor.position], "origins", ())
    payload = None
    if origins:
        effect.rule = SCALAR_STORE
        effect.sources, effect.read_after, raws, marks, _ = zip(*origins, strict=True)
        payload = Payload(raws, marks)
    processor.execution.perform(effect, payload)


def _join_stores(processor: Processor) -> None:
    """Stores from one line to one word after another are one action, as in C++, which tells data from a flag."""
    entries, calls = processor.execution.trace.actions.entries, processor.tracer.calls
    number, position = processor.notes.get(_LAST_STORE, (0, None))
    processor.notes[_LAST_STORE] = len(entries) - 1, processor.position
    if position is None or calls[position].place != calls[processor.position].place:
        return
    earlier, latest = entries[number], entries[-1]
    only_loads_between = all(call.name == "l1_load" for call in calls[position + 1 : processor.position])
    if only_loads_between and (earlier.targets + earlier.size).tolist() == latest.targets.tolist():
        latest.sources = latest.targets = earlier.targets
        latest.size, latest.value, earlier.size = earlier.size + latest.size, earlier.value, 0


@call(DATAFLOW)
def l1_store(processor: Processor, address: Word, value: Word, width: int = 4) -> None:
    """Store an integer of `width` bytes in this core's L1."""
    region = processor.cores.region(address if isinstance(value, int) else address + 0 * value, width)
    if processor.checked:
        accesses.note_scalar(processor, region, writes=True, value=value)
        _join_stores(processor)
    _store(processor, processor.effect(STORE, region, immediate=little_endian(value, width)))


@call(DATAFLOW)
def l1_fill(processor: Processor, address: Word, size: Word, value: int, width: int = 4) -> None:
    """A loop of stores: fill `size` bytes with an integer of `width` bytes."""
    place = processor.cores.bases + address
    for effect in copies(processor, place, place, size):
        accesses.note_scalar(processor, effect.target, True, effect.lanes)
        effect.rule, effect.sources, effect.immediate = STORE, (), _pattern(value, width, effect.target.size)
        _store(processor, effect)


@call(DATAFLOW)
def l1_memmove(processor: Processor, target: Word, source: Word, size: Word) -> None:
    """Copy bytes within this core's L1, with no rule of alignment."""
    for effect in copies(processor, processor.cores.bases + source, processor.cores.bases + target, size):
        accesses.note_scalar(processor, effect.sources[0], False, effect.lanes)
        accesses.note_scalar(processor, effect.target, True, effect.lanes)
        processor.execution.perform(effect)


_load_call, _store_call = (stub(CALLS[name], depth=2) for name in ("l1_load", "l1_store"))


@query
class l1_ptr:
    """`reinterpret_cast<volatile uintN_t*>(address)`: index it to load and store. It is also its address."""

    def __init__(self, address: Word, width: int = 4) -> None:
        require(width in (1, 2, 4), f"An L1 pointer's width is 1, 2 or 4 bytes, not {width}")
        self._address, self._width = plain(address), width

    def __index__(self) -> int:
        return self._address

    def __getitem__(self, index: Word) -> Word:
        return _load_call(self._address + index * self._width, self._width)

    def __setitem__(self, index: Word, value: Word) -> None:
        _store_call(self._address + index * self._width, value, self._width)
