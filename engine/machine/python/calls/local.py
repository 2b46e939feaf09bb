"""What a dataflow kernel does with plain C++: loads and stores in its own L1, printing, and failing."""

import sys
from functools import lru_cache
from typing import Any

import numpy as np

from engine.effects.effect import Region
from engine.effects.moves import STORE
from engine.errors import facts_of, require
from engine.machine.python import bounds
from engine.machine.python.calls.noc import check_settled, copies
from engine.machine.python.lanes import Lanes
from engine.machine.python.processor import Processor, Stall
from engine.machine.python.table import CALLS, DATAFLOW, Word, call, define, query, stub
from engine.machine.python.tracer import Tracer

_POLLS, _MOST_POLLS = "polls", 10_000


def little_endian(value: Word, width: int) -> np.ndarray:
    return np.atleast_2d(value).astype(f"<u{width}")[..., None].view(np.uint8)


@lru_cache(maxsize=64)
def _pattern(value: int, width: int, size: int) -> np.ndarray:
    return np.resize(little_endian(value, width), (1, 1, size))


def _check(processor: Processor, region: Region, writes: bool, lanes: np.ndarray | None = None) -> None:
    if processor.checked:
        bounds.check_access(processor, region, writes, lanes)
        check_settled(processor, region, writes)


def _await_value(tracer: Tracer, *_: Any) -> Any:
    return tracer.pause()


@call(DATAFLOW, on_trace=_await_value)
def l1_load(processor: Processor, address: Word, width: int = 4) -> Stall | None:
    """The unsigned integer of `width` bytes at an address of this core's L1."""
    region = processor.cores.region(address, width)
    _check(processor, region, writes=False)
    values = processor.execution.memory.read(region).view(f"<u{width}")[..., 0].astype(np.int64)
    # A kernel that keeps reading an unchanged word is polling, so the others must get to run.
    seen = (region.addresses.tobytes(), values.tobytes())
    last, position, count = processor.notes.get(_POLLS, (None, 0, 0))
    count = count + 1 if (last, position + 1) == (seen, processor.position) else 0
    if count >= _MOST_POLLS or (count and not processor.released):
        return Stall.POLLING if count < _MOST_POLLS else Stall.BLOCKED
    processor.notes[_POLLS] = (seen, processor.position, count)
    processor.loaded = values.view(Lanes) if values.size > 1 else values.item()
    return None


@call(DATAFLOW)
def l1_store(processor: Processor, address: Word, value: Word, width: int = 4) -> None:
    """Store an integer of `width` bytes in this core's L1."""
    region = processor.cores.region(address + 0 * value, width)
    _check(processor, region, writes=True)
    processor.perform(STORE, region, immediate=little_endian(value, width))


@call(DATAFLOW)
def l1_fill(processor: Processor, address: Word, size: Word, value: int, width: int = 4) -> None:
    """A loop of stores: fill `size` bytes with an integer of `width` bytes."""
    place = processor.cores.bases + address
    for effect in copies(processor, place, place, size):
        _check(processor, effect.target, True, effect.lanes)
        effect.rule, effect.sources, effect.immediate = STORE, (), _pattern(value, width, effect.target.size)
        processor.execution.perform(effect)


@call(DATAFLOW)
def l1_memmove(processor: Processor, target: Word, source: Word, size: Word) -> None:
    """Copy bytes within this core's L1, with no rule of alignment."""
    for effect in copies(processor, processor.cores.bases + source, processor.cores.bases + target, size):
        _check(processor, effect.sources[0], False, effect.lanes)
        _check(processor, effect.target, True, effect.lanes)
        processor.execution.perform(effect)


_load, _store = (stub(CALLS[name], depth=2) for name in ("l1_load", "l1_store"))


@query
class l1_ptr:
    """`reinterpret_cast<volatile uintN_t*>(address)`: index it to load and store. It is also its address."""

    def __init__(self, address: Word, width: int = 4) -> None:
        require(width in (1, 2, 4), f"An L1 pointer's width is 1, 2 or 4 bytes, not {width}")
        self._address, self._width = address, width

    def __index__(self) -> int:
        return self._address

    def __getitem__(self, index: Word) -> Word:
        return _load(self._address + index * self._width, self._width)

    def __setitem__(self, index: Word, value: Word) -> None:
        _store(self._address + index * self._width, value, self._width)


def _print(processor: Processor, text: str) -> None:
    sys.stdout.write(text * len(processor.cores.bases))


def _raise(processor: Processor, message: str) -> None:
    error = processor.tracer.error
    kind = (error and facts_of(error).kind) or "invalid-program"
    advice = "Check the condition that should end this loop." if kind == "deadlock" else ""
    processor.halt(kind, f"The {processor.noun} stopped with {message.rstrip('.')}.", advice, cause=error)


define("print", _print, roles=())
define("raise", _raise, roles=())
