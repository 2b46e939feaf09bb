"""Where a why-chain meets operands: which one it follows, and what it says of the others.

It follows what spoiled the result; else what departs from the reference; else what was selected; else the largest.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from engine.effects import marks as marking
from engine.effects.marks import CRUSHED, LEAK, PAD
from engine.explain.departures import departure, may_depart
from engine.explain.derivations import Derivation, Origins
from engine.explain.hops import FAN_IN, MATH, ORIGIN, Cursor, Hop, Operand
from engine.explain.places import Element, locate, number_text, op_text
from engine.explain.terms import Terms, fan_in, read_terms
from engine.hardware.formats import DataType
from engine.recording.replay import Moment, Replay
from engine.recording.writes import Write

_TERMS_OFFERED = 8
_WORDS = {1: DataType.UINT8, 2: DataType.UINT16}


class Fork:
    """Fills in one hop, and says where the chain goes on. Without `branch` it looks no further than the operands."""

    def __init__(
        self, replay: Replay, hop: Hop, write: Write, call: str, branch: Callable[[Cursor], list[Hop]] | None
    ) -> None:
        self._replay, self._hop, self._write, self._call = replay, hop, write, call
        self._branch = cache(branch) if branch else None

    def move_from(self, cursor: Cursor) -> Cursor:
        hop, call = self._hop, int(self._write.row["issued"])
        hop.source = locate(self._replay.recording.chip, self._write.launch, cursor[1].address, call).label
        hop.text = f"{self._call}: {hop.source} → {hop.place.label}"
        return cursor

    def through_loads(self, element: Element) -> Cursor:
        """A processor stored what it had worked out from loads. If it only copied the element, that is a move."""
        launch, size = self._write.launch, element.dtype.itemsize
        offset = element.address - self._write.address
        stored = self._replay.result(self._write).raw[offset : offset + size]
        for source in self._write.sources:
            moment = Moment(launch, before=source.before)
            loaded = self._replay.read(moment, source.address, source.size).raw
            for at in (offset, *range(0, source.size, size)):
                if np.array_equal(loaded[at : at + size], stored):
                    return self.move_from((moment, element._replace(address=source.address + at)))
        loads = (
            Origins(np.array([address]), np.array([0]), _WORDS.get(width, DataType.UINT32), before)
            for address, width, _, before in self._write.sources
        )
        operands = [read_terms(self._replay, launch, origins) for origins in loads]
        return self._function(operands, f"stored by {self._call}, from the loaded {_listed(operands)}")

    def through_math(self, derivation: Derivation, element: Element) -> Cursor | None:
        hop, launch = self._hop, self._write.launch
        hop.packs = derivation.moves and not hop.place.dst
        if derivation.terms:
            cursor = self._fan_in(derivation)
        elif not (operands := [read_terms(self._replay, launch, origins) for origins in derivation.operands]):
            hop.kind, hop.text = ORIGIN, f"a constant that {self._call} put in {hop.place.label}"
            if hop.value == 0 and "reduce" in self._call:
                hop.text = f"a zero that {self._call} leaves outside a reduction's results"
            return None
        elif derivation.moves and len(operands) == 1:
            cursor, before = self.move_from(operands[0].element(0)), _listed(operands)
            if operands[0].origins.dtype is not derivation.output and before != number_text(hop.value):
                hop.kind, hop.text = MATH, f"{hop.text}, {before} rounded"
                hop.text += " to zero by the exponent that it shares with padding" if hop.mark & CRUSHED else ""
        else:
            verb = "add" if derivation.moves else derivation.verb
            cursor = self._function(operands, f"{verb}({_listed(operands)}) by {self._call}", verb == "where")
        if derivation.output is not element.dtype:
            hop.kind = MATH
            hop.text += f"; written as {derivation.output.label} but read as {element.dtype.label}"
        return cursor

    def _function(self, operands: list[Terms], text: str, selects: bool = False) -> Cursor:
        hop = self._hop
        hop.kind, hop.text = MATH, text
        if len(operands) == 1:
            return operands[0].element(0)
        is_selection = self._is_selection(operands)
        blames = [int(terms.blame(hop.mark, is_selection)[0]) for terms in operands]
        suspects = [number for number, blame in enumerate(blames) if blame == max(blames)]

        def interest(number: int) -> tuple[float, bool, float]:
            terms = operands[number]
            is_result = terms.values[0] == hop.value and not (selects and number == 0)
            return self._departure(terms, 0), is_result, terms.sizes[0]

        # If several are spoiled by a leak, the last is the reduction that did the harm.
        best = suspects[-1] if hop.mark & LEAK or len(suspects) == 1 else max(suspects, key=interest)
        hop.operands = [self._placed(_operand(terms, 0, number == best)) for number, terms in enumerate(operands)]
        return operands[best].element(0)

    def _fan_in(self, derivation: Derivation) -> Cursor:
        hop, paired = self._hop, derivation.paired
        counted, others = fan_in(self._replay, self._write.launch, derivation)
        hop.kind, hop.text = FAN_IN, self._fan_in_text(derivation.verb, counted, paired)
        everything = counted + others
        weights = [terms.sizes for terms in everything]
        if paired:
            with np.errstate(all="ignore"):
                weights[: len(counted)] = [np.nan_to_num(weights[n] * weights[n ^ 1]) for n in range(len(counted))]
        owners = np.arange(len(everything)).repeat([len(terms.values) for terms in everything])
        positions = np.concatenate([np.arange(len(terms.values)) for terms in everything])
        is_selection = not paired and self._is_selection(everything)
        blames = np.concatenate([terms.blame(hop.mark, is_selection) for terms in everything])
        is_result = np.concatenate([terms.values == hop.value for terms in everything]) & (not paired)
        order = np.lexsort((-np.concatenate(weights), ~is_result, -blames))[:_TERMS_OFFERED]
        chief = list(zip(owners[order].tolist(), positions[order].tolist(), strict=True))
        best = chief[0]
        if paired:
            factors = ((side, at) for owner, at in chief for side in _factors(owner, len(counted)))
            chief = list(dict.fromkeys(factors))[:_TERMS_OFFERED]
            best = max(
                ((side, best[1]) for side in _factors(best[0], len(counted))),
                key=lambda term: self._factor_interest(everything[term[0]], term[1]),
            )
        hop.operands = [_operand(everything[owner], at, (owner, at) == best) for owner, at in chief]
        if paired and best[0] < len(counted):
            hop.operands[:2] = map(self._placed, hop.operands[:2])
        return everything[best[0]].element(best[1])

    def _is_selection(self, operands: list[Terms]) -> bool:
        """A zero may equal an operand by chance, as in 0 / inf."""
        value = self._hop.value
        return bool(value) and np.isfinite(value) and any((terms.values == value).any() for terms in operands)

    def _factor_interest(self, terms: Terms, position: int) -> tuple[int, float, float]:
        return terms.blame(self._hop.mark)[position], self._departure(terms, position), terms.sizes[position]

    def _departure(self, terms: Terms, position: int) -> float:
        recording = self._replay.recording
        if not self._branch or not may_depart(recording):
            return 0
        return departure(recording, self._branch(terms.element(position))[-1])

    def _fan_in_text(self, verb: str, counted: list[Terms], paired: bool) -> str:
        marks = np.concatenate([terms.marks for terms in (counted[::2] if paired else counted)])
        if paired:
            marks = marks | np.concatenate([terms.marks for terms in counted[1::2]])
        kinds: Counter[str] = Counter()
        for mark, count in Counter(marks.tolist()).items():
            kinds[marking.describe(mark)] += count
        parts = [f"{count} {name}" for name, count in sorted(kinds.items(), key=lambda kind: kind[0] != "data")]
        text = f"{verb} of {len(marks)} {'pairs' if paired else 'values'}: {', '.join(parts)}"
        padded = next((terms for terms in counted if (terms.marks & PAD).any()), None)
        if padded and self._branch:
            hops = self._branch(padded.element(int(np.argmax(padded.marks & PAD))))
            if (writer := next((hop.padding_op for hop in hops if hop.padding_op is not None), None)) is not None:
                text += f", written by {op_text(self._replay.recording, writer)}"
        return text

    def _placed(self, operand: Operand) -> Operand:
        if operand.followed or not self._branch:
            return operand
        return replace(operand, origin=origin_text(self._branch(operand.cursor)))


def origin_text(hops: list[Hop]) -> str:
    """Where a value is from, given the start of its chain."""
    return next((hop for hop in hops if hop.kind == FAN_IN), hops[-1]).text


def _factors(owner: int, counted: int) -> tuple[int, ...]:
    """The left and the right factor of the pair that one belongs to. What the pairs were added to stands alone."""
    return (owner & ~1, owner | 1) if owner < counted else (owner,)


def _operand(terms: Terms, position: int, followed: bool) -> Operand:
    return Operand(terms.values[position].item(), int(terms.marks[position]), terms.element(position), followed)


def _listed(operands: list[Terms]) -> str:
    return ", ".join(number_text(terms.values.item()) for terms in operands)
