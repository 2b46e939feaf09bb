"""Where a why-chain meets operands: which one it follows, and what it says of the others.

It follows what spoiled the result; else what departs from the reference; else, for a wrong element, the likeliest
suspect; else what was selected; else the largest.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from engine.effects import marks as marking
from engine.effects.marks import CRUSHED, LEAK, PAD
from engine.explain.arguments import scalars_text
from engine.explain.departures import departure, may_depart
from engine.explain.derivations import Derivation
from engine.explain.hops import FAN_IN, MATH, MOVE, ORIGIN, Cursor, Hop, Operand
from engine.explain.indices import indices_of, loaded_word
from engine.explain.places import Element, locate, number_text, op_text
from engine.explain.suspects import Suspicion, WrongElement
from engine.explain.terms import OF_DATA, Terms, fan_in, read_terms
from engine.hardware.formats import DataType
from engine.recording.replay import Moment, Replay
from engine.recording.writes import Write

_TERMS_OFFERED = 8
_MOST_SUSPECTS = 64


class Fork:
    """Fills in one hop, and says where the chain goes on. Without `branch` it looks no further than the operands."""

    def __init__(
        self,
        replay: Replay,
        hop: Hop,
        write: Write,
        call: str,
        branch: Callable[[Cursor], list[Hop]] | None,
        wrong: WrongElement | None,
    ) -> None:
        self._replay, self._hop, self._write, self._call = replay, hop, write, call
        self._branch, self._wrong = branch, wrong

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
        loads = (loaded_word(address, width, before) for address, width, _, before in self._write.sources)
        operands = [read_terms(self._replay, launch, origins) for origins in loads]
        return self._function(operands, f"stored by {self._call}, from the loaded {_listed(operands)}")

    def with_indices(self, element: Element, data: Cursor | None) -> Cursor | None:
        """Offers the indices that chose the places. They are at fault if a wrong element was only ever copied."""
        hop, launch = self._hop, self._write.launch
        if not self._branch or not (indices := indices_of(self._write, element.address)):
            return data
        operands = hop.operands or ([Operand(hop.value, hop.mark, data, True)] if data else [])
        for side, origins in indices:
            operands.append(replace(_operand(read_terms(self._replay, launch, origins), 0, False), chooses=side))
        is_intact = self._wrong and not any(
            one.calculates for one in (*self._wrong.hops, *(self._branch(data) if data else ()))
        )
        if is_intact and not hop.mark & marking.UNSET:
            operands = [replace(one, followed=one is operands[-1]) for one in operands]
            if not data:
                hop.kind, hop.text = MOVE, f"{self._call}: a register → {hop.place.label}"
            hop.text += f", a {operands[-1].chooses} chosen by the index {number_text(operands[-1].value)}"
        hop.operands = [one if one.origin else self._placed(one) for one in operands]
        return next((one.cursor for one in operands if one.followed), None)

    def through_math(self, derivation: Derivation, element: Element) -> Cursor | None:
        hop, launch = self._hop, self._write.launch
        hop.packs = derivation.moves and not hop.place.dst
        if derivation.terms:
            cursor = self._fan_in(derivation)
        elif not (operands := [read_terms(self._replay, launch, origins) for origins in derivation.operands]):
            hop.kind, hop.text = ORIGIN, f"a constant that {self._call} put in {hop.place.label}{self._scalars()}"
            hop.is_blank = hop.value == 0 and ("reduce" in self._call or not hop.place.dst)
            if hop.value == 0 and "reduce" in self._call:
                hop.text = f"a zero that {self._call} leaves outside a reduction's results"
            return None
        elif derivation.moves and len(operands) == 1:
            cursor, before = self.move_from(operands[0].element(0)), _listed(operands)
            if hop.packs and hop.value == 0 and self._is_masked(operands[0], derivation.output):
                hop.kind, hop.is_blank = ORIGIN, True
                hop.text = (
                    f"a zero that {self._call} put in {hop.place.label}, which lies outside a reduction's results"
                )
                return None
            if operands[0].origins.dtype is not derivation.output and before != number_text(hop.value):
                hop.kind, hop.text = MATH, f"{hop.text}, {before} rounded"
                hop.text += " to zero by the exponent that it shares with padding" if hop.mark & CRUSHED else ""
        else:
            verb = "add" if derivation.moves else derivation.verb
            cursor = self._function(
                operands, f"{verb}({_listed(operands)}) by {self._call}{self._scalars()}", verb == "where"
            )
        if derivation.output is not element.dtype:
            hop.kind = MATH
            hop.text += f"; written as {derivation.output.label} but read as {element.dtype.label}"
        return cursor

    def _is_masked(self, packed: Terms, dtype: DataType) -> bool:
        """The packer gave zero for a value that does not round to it. That is a reduction's mask, unless it is ReLU."""
        value, events = packed.values.item(), self._write.launch.events
        if not abs(value) > np.finfo(np.float32).tiny or dtype not in (DataType.BFLOAT16, DataType.FLOAT32):
            return False
        return not any("relu" in site.name and "pack" in site.name for site in events.sites) and (
            value > 0 or self._write.launch.by_user
        )

    def _scalars(self) -> str:
        return scalars_text(self._write.launch.events, int(self._write.row["issued"])) if self._branch else ""

    def _function(self, operands: list[Terms], text: str, selects: bool = False) -> Cursor:
        hop = self._hop
        hop.kind, hop.text = MATH, text
        if len(operands) == 1:
            return operands[0].element(0)
        is_selection = self._is_selection(operands)
        blames = [int(terms.blame(hop.mark, is_selection)[0]) for terms in operands]
        if self._wrong and self._wrong.is_users:
            # A value that the kernel made itself is as likely to be at fault as its data.
            blames = [max(blame, OF_DATA) for blame in blames]
        suspects = [number for number, blame in enumerate(blames) if blame == max(blames)]

        def interest(number: int) -> tuple[float, int, bool, float]:
            terms = operands[number]
            is_result = terms.values[0] == hop.value and not (selects and number == 0)
            return self._departure(terms, 0), self._suspicion(terms, 0), is_result, terms.sizes[0]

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
        if suspect := self._suspect_among(counted, weights, int(blames.max())):
            chief, best = list(dict.fromkeys([suspect, *chief]))[:_TERMS_OFFERED], suspect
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

    def _suspect_among(self, counted: list[Terms], weights: list[np.ndarray], blame: int) -> tuple[int, int] | None:
        """Terms that were read together are right or wrong together, so the largest of each group stands for it."""
        worst, found = Suspicion.CALCULATED, None
        for owner, terms in enumerate(counted[:_MOST_SUSPECTS] if self._wrong else ()):
            position = int(weights[owner].argmax())
            could_be = terms.blame(self._hop.mark)[position] == blame or blame <= OF_DATA
            if could_be and (suspicion := self._suspicion(terms, position)) > worst:
                worst, found = suspicion, (owner, position)
        return found

    def _suspicion(self, terms: Terms, position: int) -> Suspicion:
        if not (self._branch and self._wrong and self._wrong.is_users):
            return Suspicion.NONE
        return self._wrong.suspicion(self._branch, terms.element(position))

    def _is_selection(self, operands: list[Terms]) -> bool:
        """A zero may equal an operand by chance, as in 0 / inf."""
        value = self._hop.value
        return bool(value) and np.isfinite(value) and any((terms.values == value).any() for terms in operands)

    def _factor_interest(self, terms: Terms, position: int) -> tuple[int, float, int, int, float]:
        blame = int(terms.blame(self._hop.mark)[position])
        suspicion, size = self._suspicion(terms, position), terms.sizes[position]
        return max(blame, OF_DATA), self._departure(terms, position), suspicion, blame, size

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
    end = next((position for position, hop in enumerate(hops) if hop.kind == FAN_IN), len(hops) - 1)
    origin, last_change = hops[end], next((hop for hop in hops[:end] if hop.calculates), None)
    text, value = origin.text, number_text(origin.value)
    if last_change is not None:
        return f"{last_change.text}, which goes back to {value}, {text}"
    return text if value == number_text(hops[0].value) else f"{value}, {text}"


def _factors(owner: int, counted: int) -> tuple[int, ...]:
    """The left and the right factor of the pair that one belongs to. What the pairs were added to stands alone."""
    return (owner & ~1, owner | 1) if owner < counted else (owner,)


def _operand(terms: Terms, position: int, followed: bool) -> Operand:
    return Operand(terms.values[position].item(), int(terms.marks[position]), terms.element(position), followed)


def _listed(operands: list[Terms]) -> str:
    return ", ".join(number_text(terms.values.item()) for terms in operands)
