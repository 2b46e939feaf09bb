"""Pairs each ttnn result with its torch tensor, and says whether rounding explains the error between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from engine.compare.assembling import assemble
from engine.compare.measure import typical_size
from engine.compare.model import Result
from engine.compare.parts import Parts, near
from engine.compare.reference import NOT_FROM_TTNN, Reference
from engine.compare.search import CLOSE, RELATED, Match, Search
from engine.compare.sketches import Sketch

# An error is explained if it is this small, or within so many times what the op makes of its inputs' errors.
_SMALL, _GROWTH = 0.03, 5
# The way back to agreement is narrower.
_SMALL_AGAIN, _GROWTH_AGAIN = 0.01, 3
_MOST_MAGNIFIED = 0.08
_UNKNOWN_OWN = 0.015
_LONGEST_DETOUR = 8  # Torch calls.
_MOST_UNMATCHED = 4  # Ops in a row, after which an input's match no longer says where to look.


@dataclass
class Standing:
    match: Match | None
    agrees: bool
    noise: float  # Its error if it agrees, and otherwise that of the last results before it that did.
    own: float | None


class Standings(dict[Result, Standing]):
    def __init__(self, results: list[Result], search: Search) -> None:
        self.search, self._results = search, results
        self._paired: set[Reference] = set()
        self._made_from_paired: set[Reference] = set()
        self._twins: dict[Reference, list[Reference]] = {}
        self._parts = Parts(search.spool)
        for result in results:
            if result.spread:
                assemble(result, search, partial(self._in_parts, result) if result.parents else None)
            standing = self[result] = self._computed(result) if result.parents else self._uploaded(result)
            if standing.match:
                self._pair(standing.match.references)

    def _pair(self, references: Sequence[Reference]) -> None:
        self._paired.update(references)
        waiting = list(references)
        while waiting:
            fresh = set(waiting.pop().children) - self._made_from_paired
            self._made_from_paired |= fresh
            waiting += fresh

    def _uploaded(self, result: Result) -> Standing:
        """Any value may be put on the device. It is the op that uses a wrong one that departs."""
        rounding = 0.0 if result.dtype.is_integer else 2.0**-result.dtype.precision
        match = self.search.best(result.sketch, result.number, with_read_back=True)
        if match and match.error <= (RELATED if result.dtype.is_block else 2 * rounding + 2.0**-8):
            if match.reference.after == NOT_FROM_TTNN:
                return Standing(match, True, match.error, match.error)
            source: Result | None = self._results[match.reference.after]
        else:
            source = self._read_for(match.reference) if match and match.error <= RELATED else None
        if source is None:
            return Standing(None, True, rounding, None)
        # The model has taken a detour through the host.
        result.parents.append(source)
        source.children.append(result)
        return self._computed(result, source.number)

    def _read_for(self, reference: Reference) -> Result | None:
        """Host code that is out of sight, such as numpy, has made this from a result that it read back just before."""
        sources, front = {reference}, {reference}
        for _ in range(_LONGEST_DETOUR):
            front = {parent for one in front for parent in one.parents}
            sources |= front
        latest = islice((one for one in reversed(self) if one.is_read), _LONGEST_DETOUR)
        return next((one for one in latest if (match := self[one].match) and match.reference in sources), None)

    def _computed(self, result: Result, before: int | None = None) -> Standing:
        parents = [self[parent] for parent in result.parents]
        if result.copied:
            return Standing(parents[0].match, parents[0].agrees, parents[0].noise, 0.0)
        inherited = max(self[parent].noise * _share(parent, result) for parent in result.parents)
        own = _UNKNOWN_OWN if result.own is None else result.own
        match = self._match(result, result.number if before is None else before, own)
        if match is None or match.error > max(RELATED, 1.5 * own):
            return Standing(None, False, max(inherited, own), result.own)
        magnified = min(inherited * self._gain(match.reference), inherited + _MOST_MAGNIFIED)
        departed = [parent for parent in parents if not parent.agrees]
        small, growth = (_SMALL_AGAIN, _GROWTH_AGAIN) if departed else (_SMALL, _GROWTH)
        agrees = match.error <= max(small, growth * magnified + 1.5 * own)
        # A result that torch has no tensor for is often near one that it has. The error then drops at a later op.
        drop = min(match.reference.gain, 1) / 2
        agrees &= all(parent.match is None or match.error < parent.match.error * drop for parent in departed)
        noise = max(match.error, inherited * bool(match.part))
        return Standing(match, agrees, noise if agrees else max(inherited, own), result.own)

    def _match(self, result: Result, before: int, own: float) -> Match | None:
        whole = self.search.best(result.sketch, before)
        if whole and whole.error < CLOSE + own:
            return whole
        # A cache that an op has added to must hold no less than it did.
        alike = (self[one].match for one in result.parents if one.shape == result.shape and one.home is result.home)
        least = max((match.part for match in alike if match), default=0)
        least = result.sketch.size if whole and whole.error < RELATED else least
        part = self._parts.best(result.sketch, near(self._anchors(result), before), least)
        return min(filter(None, (whole, part)), key=lambda match: match.error, default=None)

    def _in_parts(self, result: Result, sketch: Sketch) -> Match | None:
        return self._parts.best(sketch, near(self._anchors(result), result.number), 0)

    def _anchors(self, result: Result, depth: int = _MOST_UNMATCHED) -> Iterator[Reference]:
        for parent in result.parents:
            if match := self[parent].match:
                yield from match.references
                yield from () if parent.parents else self._origins(match.reference, parent.number)
            if depth and not (match and self[parent].agrees):
                yield from self._anchors(parent, depth - 1)

    def _origins(self, uploaded: Reference, before: int) -> list[Reference]:
        """The reference's own tensors with the values that the port has padded or joined for the device."""
        if uploaded not in self._twins:
            sources = [
                uploaded,
                *uploaded.parents[:2],
                *(one for parent in uploaded.parents[:1] for one in parent.parents[:1]),
            ]
            self._twins[uploaded] = [twin for one in sources for twin in self.search.twins(one, before)]
        return self._twins[uploaded]

    def _gain(self, reference: Reference, depth: int = 6) -> float:
        """One ttnn op may do the work of several torch calls. Those that make a table of constants magnify nothing."""
        unpaired = (one for one in reference.parents if depth and one not in self._paired and not one.is_aside)
        fused = (one for one in unpaired if one in self._made_from_paired)
        return max(reference.gain, 1) * max((self._gain(one, depth - 1) for one in fused), default=1.0)


def _share(parent: Result, result: Result) -> float:
    """A small term passes little of its error on to a sum."""
    if result.op.name not in ("add", "add_"):
        return 1
    return min(typical_size(parent.sketch.samples[0]) / typical_size(result.sketch.samples[0]), 1)
