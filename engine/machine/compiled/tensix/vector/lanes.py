"""Vectors, which are reached by address, and the flags that switch their lanes on and off."""

from typing import Any

from engine.machine.compiled.records.core import VECTOR, VECTOR_BYTES, Core, vector_at
from engine.native.compiling import inlined
from engine.native.pointers import address_of
from engine.native.vectors import filler, loader, numbering, storer, where

Lanes = Any
ALL = 0xFFFFFFFF
REGISTER_COUNT, WRITABLE = 18, 8
ZERO_REGISTER, ONE_REGISTER, RESULT_REGISTER, SPARE_REGISTER = 9, 10, 16, 17  # The last two are the machine's own.
# A vector's origins have one bit for each recent load, and one that says that values have crossed between lanes.
LOADS_REMEMBERED = 62
CROSSED = 1 << LOADS_REMEMBERED
_MARKS = VECTOR.fields["marks"][1]  # type: ignore[index]

values_of, set_values, lanes_of, lane_numbers = loader(32, 32), storer(32, 32), filler(32), numbering(32)
_load_bytes, _store_bytes = loader(32, 8), storer(32, 8)
_load_words, _store_words = loader(8, 32), storer(8, 32)


@inlined
def register(core: Core, number: int) -> int:
    return core.local_registers + number * VECTOR_BYTES


@inlined
def marks_of(vector: int) -> Lanes:
    return _load_bytes(vector + _MARKS)


@inlined
def set_marks(vector: int, marks: Lanes) -> None:
    _store_bytes(vector + _MARKS, marks)


@inlined
def packed_marks(vector: int) -> Lanes:
    """Four to a lane, which is quicker where all that they need is a union."""
    return _load_words(vector + _MARKS)


@inlined
def derive(result: int, first: int, second: int) -> None:
    """Give a vector the marks and the origins of two others."""
    marks = packed_marks(first) | packed_marks(second)
    _store_words(result + _MARKS, marks & ~(marks >> 1 & 0x01010101))
    vector_at(result).origins = vector_at(first).origins | vector_at(second).origins


@inlined
def copy_vector(result: int, vector: int) -> None:
    """It goes part by part as they were written, since a wider load would have to wait for those stores."""
    set_values(result, values_of(vector))
    _store_words(result + _MARKS, packed_marks(vector))
    vector_at(result).origins = vector_at(vector).origins


@inlined
def set_constant(vector: int, values: Lanes) -> None:
    set_values(vector, values)
    _store_words(vector + _MARKS, 0)
    vector_at(vector).origins = 0


@inlined
def mask_of(lanes: int) -> Lanes:
    return lanes >> lane_numbers() & 1 != 0


@inlined
def enabled(core: Core) -> int:
    return core.lane_flags if core.uses_flags else ALL


@inlined
def set_flags(core: Core, lanes: int, decided_by: int) -> None:
    """Of the lanes that are on. A constant that is chosen under them depends on the vector that decided."""
    core.lane_flags = core.lane_flags & ~enabled(core) | lanes & enabled(core)
    note_condition(core, decided_by)


@inlined
def note_condition(core: Core, vector: int) -> None:
    _store_words(address_of(core.condition_marks), _load_words(address_of(core.condition_marks)) | packed_marks(vector))
    core.condition_origins |= vector_at(vector).origins


@inlined
def forget_conditions(core: Core) -> None:
    _store_words(address_of(core.condition_marks), 0)
    core.condition_origins = 0


@inlined
def under_conditions(core: Core, marks: Lanes) -> Lanes:
    return where(marks == 0, _load_bytes(address_of(core.condition_marks)), marks)


@inlined
def choose(core: Core, result: int, new: int, old: int) -> None:
    """`new` in the lanes that are on, and `old` in the others."""
    if enabled(core) == ALL and not core.condition_origins:
        copy_vector(result, new)
        return
    mask, kept_origins = mask_of(enabled(core)), vector_at(old).origins if enabled(core) != ALL else 0
    set_values(result, where(mask, values_of(new), values_of(old)))
    set_marks(result, under_conditions(core, where(mask, marks_of(new), marks_of(old))))
    vector_at(result).origins = vector_at(new).origins | kept_origins | core.condition_origins
