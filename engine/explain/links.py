"""Follows an element back through a C++ compute kernel's instructions, to L1 or to what DST held before the call."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from engine.events import links
from engine.events.log import Events
from engine.explain.derivations import Derivation, Origins
from engine.hardware.addresses import DST_BASE, DST_SLOT_BYTES, OFFSET_MASK
from engine.hardware.formats import FLOAT32, FORMATS, DataType
from engine.recording.writes import Write

_ROW, _FOUR_ROWS, _FACE = 64, 256, 1024  # In bytes.
_MOST_PLACES, _MOST_OPERANDS = 50_000, 4
_VERBS = {links.ADD: "add", links.SUBTRACT: "subtract", links.MULTIPLY: "multiply", links.MAXIMUM: "max"}


class _Link(NamedTuple):
    call: int
    before: int
    target: int
    first: int
    second: int
    length: int
    pattern: int
    format: int


class _Leaf(NamedTuple):
    offset: int
    number: int
    dtype: DataType
    before: int


@dataclass
class _Found:
    operands: list[_Leaf] = field(default_factory=list)
    terms: list[_Leaf] = field(default_factory=list)
    pairs: list[tuple[_Leaf, _Leaf]] = field(default_factory=list)
    patterns: set[int] = field(default_factory=set)


def target_spans(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the places that each link writes start and end, and whether it writes all between."""
    pattern, starts, count = (rows[name].astype(np.int64) for name in ("pattern", "target", "count"))
    sizes = count * np.where(np.isin(pattern, (links.PACK, links.PACK_ADDING)), _widths(rows), 32) // 8
    is_vector, is_transposed = pattern == links.VECTOR, pattern == links.UNPACK_TRANSPOSED
    # A transposed unpack spreads over every face that it touches.
    ends = np.select(
        [is_vector, is_transposed],
        [(starts & -_FOUR_ROWS) + _FOUR_ROWS, (starts + sizes + _FACE - 1) & -_FACE],
        starts + sizes,
    )
    starts = np.select([is_vector, is_transposed], [starts & -_FOUR_ROWS, starts & -_FACE], starts)
    return starts, ends, (ends - starts == sizes) & ~is_vector


def source_spans(rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Starts and ends that hold all of each link's first operand, and likewise of its second."""
    pattern, first, second, count = (rows[name].astype(np.int64) for name in ("pattern", "first", "second", "count"))
    bits, sizes = _widths(rows), np.zeros((links.VECTOR + 1, 2, len(rows)), np.int32)
    sizes[[links.UNPACK, links.UNPACK_TRANSPOSED], 0] = (count * bits + 7) // 8
    sizes[links.UNPACK_ROWS_OF_16, 0] = (count - 1) // 16 * second + 2 * bits
    sizes[links.UNPACK_ROWS_OF_32, 0] = (count - 1) // 32 * second + 4 * bits
    sizes[[links.PACK, links.PACK_ADDING], 0] = (count - 1) // 16 * second + _ROW
    sizes[[links.MOVE, links.TRANSPOSE], 0] = sizes[[links.ADD, links.SUBTRACT, links.MULTIPLY]] = 4 * count
    sizes[[links.DOT, links.MAXIMUM], 0], sizes[[links.DOT, links.MAXIMUM], 1] = _FACE, 4 * count
    sizes[links.VECTOR] = _FOUR_ROWS
    first_size, second_size = sizes[pattern, :, np.arange(len(rows))].T
    return first, first + first_size, second, second + second_size


def _widths(rows: np.ndarray) -> np.ndarray:
    """The bits of an element in L1, for the links that unpack or pack."""
    return np.array([dtype.bits for dtype in FORMATS]).take(rows["format"], mode="clip")


class _CoreLinks:
    """The links of one core, oldest first. A position is one of these."""

    def __init__(self, events: Events, base: int, threads: list[int]) -> None:
        self.rows = events.links[np.isin(events.calls["thread"].take(events.links["call"]), threads)]
        self._starts, self._ends, _ = target_spans(self.rows)
        continues = (self.rows["pattern"] == links.VECTOR) & (self.rows["format"] & links.CONTINUES != 0)
        self._first_parts = np.maximum.accumulate(np.where(continues, 0, np.arange(len(continues))))
        self.at, self._near = cache(self._read), cache(self._reaching)
        self.befores = self.rows["before"].tolist()
        offsets, self._rules, self._rule_numbers = events.writes["target"] - base, events.rules, events.writes["rule"]
        self._slot_writes = {
            int(offset): np.flatnonzero(offsets == offset).tolist()
            for offset in np.unique(offsets[(offsets >= DST_BASE) & (offsets < links.SRC_BASE)])
        }

    def _read(self, position: int) -> _Link:
        return _Link(*self.rows[position].item())

    def first_part(self, position: int) -> int:
        """An instruction with many operands has several links."""
        return self._first_parts.item(position)

    def writer_of(self, place: int, end: int) -> int | None:
        """The position of the last link before `end` that wrote a place."""
        near = self._near(place & -_ROW)
        for number in range(bisect_left(near, end) - 1, -1, -1):
            position = near[number]
            if self._starts.item(position) <= place < self._ends.item(position) and _writes(self.at(position), place):
                return position
        return None

    def _reaching(self, row: int) -> list[int]:
        """The positions of the links that reach into the row of bytes that starts here."""
        return np.flatnonzero((self._starts < row + _ROW) & (row < self._ends)).tolist()

    def dst_leaf(self, place: int, before: int) -> _Leaf:
        numbers = self._slot_writes.get(place & -DST_SLOT_BYTES, [])
        count = bisect_right(numbers, before - 1)
        dtype = self._rules[self._rule_numbers[numbers[count - 1]]].output if count else None
        return _Leaf(place, place % DST_SLOT_BYTES // 4, dtype or FLOAT32, before)


_known: WeakKeyDictionary[Events, dict[int, _CoreLinks]] = WeakKeyDictionary()


def linked_derivation(write: Write, address: int, output: DataType) -> Derivation:
    events, call, place = write.launch.events, int(write.row["issued"]), address & OFFSET_MASK
    base, cores = address - place, _known.setdefault(events, {})
    if base not in cores:
        cores[base] = _CoreLinks(events, base, events.threads_on[events.thread_of(call).core])
    core = cores[base]
    position = core.writer_of(place, bisect_right(core.befores, write.number))
    if position is None or core.at(position).pattern == links.ZERO:
        return Derivation("clear", output)
    if core.at(position).call != call:
        return Derivation("", output, untouched=place >= DST_BASE)
    found = _gather(core, position, place)
    name = events.site_of(call).name.removesuffix("s").removesuffix("_tile")

    def origins(leaves: list[_Leaf]) -> Origins:
        offsets, numbers, dtypes, befores = zip(*leaves, strict=True)
        return Origins(base + np.array(offsets), np.array(numbers), dtypes[0], befores[0])

    others = list(dict.fromkeys(found.operands))
    if len(others) > _MOST_OPERANDS and not found.pairs:
        found.terms, others = found.terms + others, []
    operands = [origins([leaf]) for leaf in others]
    verbs = [verb for pattern, verb in _VERBS.items() if pattern in found.patterns]
    if found.pairs:
        groups = [list(group) for _, group in groupby(found.pairs, lambda pair: (pair[0][2:], pair[1][2:]))]
        terms = [origins([pair[side] for pair in group]) for group in groups for side in range(2)]
        verb = "sum" if "reduce" in name else "dot product"
    else:
        terms = [origins(list(group)) for _, group in groupby(found.terms, lambda leaf: leaf[2:])]
        verb = verbs[-1] if verbs and links.VECTOR not in found.patterns else name
    if terms:
        return Derivation(verb, output, operands[1:], terms, bool(found.pairs), operands[0] if operands else None)
    # A copy to a 32-bit DST is a sum with zero.
    calculates = links.VECTOR in found.patterns or verbs not in ([], ["add"]) or (verbs and len(operands) > 1)
    return Derivation(verb, output, operands, moves=not calculates)


def _gather(core: _CoreLinks, position: int, place: int) -> _Found:
    found, call, seen = _Found(), core.at(position).call, set[tuple[int, int]]()
    waiting: list[_Leaf | tuple[int, int]] = [(position, place)]
    while waiting and len(seen) < _MOST_PLACES:
        if isinstance(next_one := waiting.pop(), _Leaf):
            found.operands.append(next_one)
            continue
        position, place = next_one
        link = core.at(position)
        # Every element of an instruction that mixes lanes has the same operands.
        key = (position, link.target) if _mixes_lanes(link) else next_one
        if key not in seen:
            seen.add(key)
            found.patterns.add(link.pattern)
            if link.pattern == links.DOT:
                factors = (
                    (_only(core, position, left), _only(core, position, right)) for left, right in _pairs(link, place)
                )
                found.pairs[:0] = [(left, right) for left, right in factors if left and right]
            elif link.pattern == links.MAXIMUM:
                column = (link.first + row * _ROW + place % _ROW for row in range(16))
                found.terms[:0] = filter(None, (_only(core, position, term) for term in column))
            steps = [_step(core, position, source, call) for source in _read_places(core, position, place)]
            waiting += reversed([step for step in (*steps, _in_l1(link, place)) if step])
    return found


def _mixes_lanes(link: _Link) -> bool:
    return link.pattern == links.VECTOR and link.format & (links.MIXES_LANES | links.ACCUMULATES) == links.MIXES_LANES


def _step(core: _CoreLinks, reader: int, place: int, call: int | None) -> _Leaf | tuple[int, int] | None:
    """What DST held before the call, or the link to go on from; None for a place that was cleared."""
    position = core.writer_of(place, core.first_part(reader))
    if position is None or core.at(position).pattern == links.ZERO:
        return None
    if place < links.SRC_BASE and core.at(position).call != call:
        return core.dst_leaf(place, core.befores[reader])
    return position, place


def _only(core: _CoreLinks, position: int, place: int) -> _Leaf | None:
    """The element that a place in SrcA or SrcB is a copy of."""
    call = core.at(position).call
    while (step := _step(core, position, place, call)) and not isinstance(step, _Leaf):
        position, place = step
        if (leaf := _in_l1(core.at(position), place)) or not (read := list(_read_places(core, position, place))):
            return leaf
        place = read[0]
    return step or None


def _writes(link: _Link, place: int) -> bool:
    if link.pattern == links.VECTOR:
        return not (place ^ link.target) & 4
    if link.pattern == links.UNPACK_TRANSPOSED:
        return 0 <= _transposed_row(link, place) < link.length // 16
    return True


def _transposed_row(link: _Link, place: int) -> int:
    """Which of the rows that a transposed unpack read became the column that holds a place."""
    return ((place & -_FACE) - link.target) // _ROW + place % _ROW // 4


def _pairs(link: _Link, place: int) -> Iterator[tuple[int, int]]:
    row = (place - link.target) // _ROW
    return ((link.second + row * _ROW + 4 * term, link.first + term * _ROW + place % _ROW) for term in range(16))


def _in_l1(link: _Link, place: int) -> _Leaf | None:
    """The element of L1 that a link reads, if it reads one."""
    if link.pattern > links.PACK_ADDING or link.pattern == links.PACK:
        return None
    dtype, index = FORMATS[link.format % len(FORMATS)], (place - link.target) // 4
    if link.pattern == links.PACK_ADDING:
        return _Leaf(place, 0, dtype, link.before)
    if link.pattern == links.UNPACK_TRANSPOSED:
        index = _transposed_row(link, place) * 16 + place % _FACE // _ROW
    elif link.pattern != links.UNPACK:
        row, column = divmod(index, 16 if link.pattern == links.UNPACK_ROWS_OF_16 else 32)
        return _Leaf(link.first + row * link.second + column * dtype.itemsize, 0, dtype, link.before)
    return _Leaf(link.first + index * dtype.bits // 8, link.second + index, dtype, link.before)


def _read_places(core: _CoreLinks, position: int, place: int) -> Iterator[int]:
    """The places in DST, SrcA and SrcB that a link reads for one place that it writes, but for a sum's terms."""
    link = core.at(position)
    row, column = divmod(place - link.target, _ROW)
    if link.pattern in (links.PACK, links.PACK_ADDING):
        row, column = divmod((place - link.target) * 8 // FORMATS[link.format % len(FORMATS)].bits, 16)
        yield link.first + row * link.second + 4 * column
    elif link.pattern == links.TRANSPOSE:
        yield link.first + column // 4 * _ROW + 4 * row
    elif link.pattern == links.VECTOR:
        yield from _vector_places(core, position, place)
    elif links.MOVE <= link.pattern <= links.MULTIPLY:
        spread = (0 if link.format & links.SAME_ROW else row * _ROW) + (
            0 if link.format & links.SAME_COLUMN else column
        )
        if link.pattern != links.MOVE:
            yield link.first + row * _ROW + column
        yield (link.first if link.pattern == links.MOVE else link.second) + spread
    if link.pattern >= links.MOVE and link.format & links.ACCUMULATES:
        yield place


def _vector_places(core: _CoreLinks, position: int, place: int) -> list[int]:
    link, parts = core.at(position), core.rows[core.first_part(position) : position + 1]
    lanes = range(0, _FOUR_ROWS, 8) if link.format & links.MIXES_LANES else [place - link.target]
    return [
        start + lane for start in sorted({*parts["first"].tolist(), *parts["second"].tolist()} - {0}) for lane in lanes
    ]
