"""SFPLOAD and SFPSTORE, between a vector and DST."""

from engine.events import links
from engine.hardware.matrix_unit import MAGNITUDE, SIGN
from engine.machine.compiled.records.core import Core, Pipe, core_at, pipe_at, vector_at
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.rows import add_link
from engine.machine.compiled.state import RUNNING, bits
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix import counters, dst
from engine.machine.compiled.tensix.config import choose_bank, config
from engine.machine.compiled.tensix.marking import is_zero
from engine.machine.compiled.tensix.requests import FORMAT, refuse
from engine.machine.compiled.tensix.vector.lanes import (
    CROSSED,
    LOADS_REMEMBERED,
    Lanes,
    enabled,
    lane_numbers,
    marks_of,
    mask_of,
    set_marks,
    set_values,
    under_conditions,
    values_of,
)
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, read32
from engine.native.vectors import loader, storer, where

_BFLOAT16, _FLOAT32, _INT32, _UINT16, _HIGH_HALF, _INT16, _LOW_HALF = 2, 3, 4, 6, 7, 8, 9
_ZERO, _SIGN_MAGNITUDE, _LOW_HALF_ONLY, _HIGH_HALF_ONLY = 11, 12, 14, 15
_UNMODELLED = 1 << 1 | 1 << 5 | 1 << 10 | 1 << 13  # Float16 and 8-bit integers.
# Each lane holds an even column's element below its odd neighbour's.
_load_mark_pairs, _store_mark_pairs = loader(32, 16), storer(32, 16)


@inlined
def _format(core: Core, word: int) -> int:
    return bits(word, 19, 16) or (_FLOAT32 if config(core, settings.WIDE_VECTORS) else _BFLOAT16)


@inlined
def _step(core: Core, pipe: Pipe, word: int) -> None:
    counters.apply_address_mode(core, pipe, bits(word, 15, 13) if core.blackhole else bits(word, 15, 14), False)


@inlined
def _place(address: int) -> int:
    return dst.place(address & -4) + 2 * (address & 2)


@inlined
def _other_encoding(value: Lanes) -> Lanes:
    """Between two's complement and sign and magnitude."""
    return where(value < 0, -(value & MAGNITUDE), value)


@inlined
def _from_halfword(kind: int, half: Lanes, held: Lanes) -> Lanes:
    if kind in (_HIGH_HALF, _HIGH_HALF_ONLY):
        return half << 16 | held & (0xFFFF if kind == _HIGH_HALF_ONLY else 0)
    if kind == _INT16:
        return half << 16 & SIGN | half & 0x7FFF
    return half & -(kind != _ZERO) | held & (-0x10000 if kind == _LOW_HALF_ONLY else 0)


@compiled
def load(thread: Thread, word: int, result: int, held: int) -> int:
    """Two formats keep one half of the vector `held`."""
    core, pipe = core_at(thread.core), pipe_at(thread.pipe)
    choose_bank(core, pipe)
    kind, address = _format(core, word), counters.dst_row(core, pipe, word)
    if _UNMODELLED >> kind & 1:
        return refuse(thread, word, FORMAT)
    wide, odd = kind in (_FLOAT32, _INT32, _SIGN_MAGNITUDE), address >> 1 & 1
    row = dst.physical(address & -4, wide)
    is_valid = read32(address_of(core.dst_valid) + row) >> (lane_numbers() & 24) & 1 != 0
    half = where(is_valid, values_of(dst.halfwords_at(core, row)) >> 16 * odd & 0xFFFF, 0)
    if wide or kind == _BFLOAT16:
        value = half << 16
        if wide:
            value |= where(is_valid, dst.shuffled(values_of(dst.halfwords_at(core, row) + dst.LOW_HALF) >> 16 * odd), 0)
        if kind == _SIGN_MAGNITUDE and not core.blackhole:
            value = _other_encoding(value)
    else:
        value = _from_halfword(kind, dst.shuffled(half), values_of(held))
    set_values(result, value)
    set_marks(result, _load_mark_pairs(dst.marks_at(core, address & -4)) >> 8 * odd)
    core.load_count = (core.load_count + 1) % LOADS_REMEMBERED
    core.loaded_from[core.load_count], vector_at(result).origins = _place(address), 1 << core.load_count
    _step(core, pipe, word)
    return RUNNING


@inlined
def _merge(place: int, odd: int, mask: Lanes, half: Lanes) -> None:
    held = values_of(place)
    set_values(place, where(mask, held & 0xFFFF << 16 - 16 * odd | (half & 0xFFFF) << 16 * odd, held))


@inlined
def _link(thread: Thread, core: Core, target: int, origins: int, flags: int) -> None:
    """One link for each two loads that the vector comes from."""
    flags |= links.MIXES_LANES if origins & CROSSED else 0
    origins, load, first = origins & ~CROSSED, core.load_count, 0
    while origins:
        if origins >> load & 1:
            origins ^= 1 << load
            if first:
                add_link(thread, links.VECTOR, target, first, core.loaded_from[load], 32, flags)
                flags |= links.CONTINUES
            first = 0 if first else core.loaded_from[load]
        load = (load or LOADS_REMEMBERED) - 1
    if first or not flags & links.CONTINUES:
        add_link(thread, links.VECTOR, target, first, 0, 32, flags)


@compiled
def store(thread: Thread, word: int, vector: int) -> int:
    core, pipe = core_at(thread.core), pipe_at(thread.pipe)
    choose_bank(core, pipe)
    kind, address, value = _format(core, word), counters.dst_row(core, pipe, word), values_of(vector)
    if _UNMODELLED >> kind & 1:
        return refuse(thread, word, FORMAT)
    wide, odd = kind in (_FLOAT32, _INT32, _HIGH_HALF, _LOW_HALF, _SIGN_MAGNITUDE), address >> 1 & 1
    if kind <= _FLOAT32:
        value = where(is_zero(value), value & SIGN, value)
    elif kind == _SIGN_MAGNITUDE and not core.blackhole:
        value = where(value < 0, -value | SIGN, value)
    elif kind in (_UINT16, _LOW_HALF, _LOW_HALF_ONLY):
        value = value << 16 | value >> 16
    elif kind in (_INT16, _ZERO):
        value = (value & SIGN | value << 16 & MAGNITUDE) & -(kind != _ZERO)
    row, lanes = dst.physical(address & -4, wide), enabled(core)
    mask, is_shuffled = mask_of(lanes), kind <= _INT32 or kind == _SIGN_MAGNITUDE
    _merge(dst.halfwords_at(core, row), odd, mask, value >> 16 if is_shuffled else dst.unshuffled(value >> 16))
    if wide:
        _merge(dst.halfwords_at(core, row) + dst.LOW_HALF, odd, mask, dst.unshuffled(value))
    for offset in range(4):
        core.dst_valid[row + offset] |= lanes >> 8 * offset & 255 != 0
    pairs = _load_mark_pairs(dst.marks_at(core, address & -4))
    marks = under_conditions(core, marks_of(vector))
    _store_mark_pairs(
        dst.marks_at(core, address & -4), where(mask, pairs & 0xFF00 >> 8 * odd | marks << 8 * odd, pairs)
    )
    origins = vector_at(vector).origins | core.condition_origins
    _link(thread, core, _place(address), origins, links.ACCUMULATES if ~lanes & 0xFFFFFFFF else 0)
    dst.note_change(thread, address, wide, kind > _FLOAT32)
    _step(core, pipe, word)
    return RUNNING
