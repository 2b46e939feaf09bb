"""Chooses the op after which a model stops agreeing.

Many results match no torch tensor and are right, since the two sides fuse differently. So a departure counts only if
it lasts to something that the script reads back, and if a result of torch's is left without a match as well.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from heapq import heappop, heappush
from itertools import islice
from typing import TypeVar

from engine.compare.agreement import Standings
from engine.compare.dilution import diluted_terms
from engine.compare.model import Result
from engine.compare.reference import Reference

_COARSE, _FELT = 0.08, 0.05  # One op's own error, and the output's after it.
_NEARBY = 24  # Torch tensors.

Node = TypeVar("Node", Result, Reference)


class Cause(Enum):
    OTHER_VALUES = auto()  # Rounding does not explain the op's result.
    STOPS_SHORT = auto()  # It gives a stage of a fused call, and the model goes on as if that were the result.
    ROUNDING = auto()  # Its own error stands out.
    DRIFT = auto()


@dataclass
class Departure:
    result: Result
    cause: Cause
    wanted: Reference
    affected: list[Result]  # It, and the results that carry its error, in order.


def onwards(starts: Iterable[Node], passes: Callable[[Node], bool]) -> Iterator[Node]:
    """The descendants that can be reached through those that pass, in the order in which they were made."""
    waiting: list[int] = []
    seen: dict[int, Node] = {}
    nodes = list(starts)
    while True:
        for child in (child for node in nodes for child in node.children):
            if child.number not in seen and passes(child):
                seen[child.number] = child
                heappush(waiting, child.number)
        if not waiting:
            return
        nodes = [seen[heappop(waiting)]]
        yield nodes[0]


class Blame:
    def __init__(self, standings: Standings, references: list[Reference], has_ended: bool) -> None:
        """`has_ended` is False if the script did not get to the end of its model."""
        self._standings, results = standings, list(standings)
        self._ends = [result for result in results if result.is_read] or (results[-1:] if has_ended else [])
        self._lasting: set[Result] = set()
        self._diluted = diluted_terms(standings)
        ends = {*self._ends, *self._diluted}
        for result in reversed(results):
            goes_on = result in ends or not self._lasting.isdisjoint(result.children)
            if goes_on and not standings[result].agrees:
                self._lasting.add(result)
        self._unmatched = self._left_over(references)

    def departure(self, limit: float, accepted: float) -> Departure | None:
        """An output whose error reaches `limit` disagrees though rounding explains it, unless that is `accepted`."""
        return self._of_logic() or self._of_rounding(limit, accepted)

    def ends_that_do_not_agree(self) -> list[Result]:
        return [result for result in self._ends if not self._standings[result].agrees]

    def last_agreed(self, result: Result) -> list[Result]:
        found, waiting, seen = [], list(result.parents), set(result.parents)
        while waiting:
            if not self._standings[parent := waiting.pop(0)].agrees:
                waiting += [one for one in parent.parents if one not in seen]
                seen.update(parent.parents)
            elif self._standings[parent].match:
                found.append(parent)
        return found

    def _left_over(self, references: list[Reference]) -> set[Reference]:
        """The torch tensors that lead to an end of the reference, with no match on the way."""
        matches = (one.match for one in self._standings.values() if one.agrees and one.match)
        matched = {reference for match in matches if not match.is_slice for reference in match.references}
        diluted = set(self._diluted.values())
        left: set[Reference] = set()
        for reference in reversed(references):
            # What mixes in a later result of ttnn's is the script's own check.
            children = [child for child in reference.children if child.after == reference.after]
            is_end = not reference.is_aside and (not children or len(children) < len(reference.children))
            goes_on = is_end or reference in diluted or not left.isdisjoint(children)
            if goes_on and reference.parents and reference not in matched:
                left.add(reference)
        return left

    def _reference_of(self, result: Result) -> Reference | None:
        return match.reference if (match := self._standings[result].match) else None

    def _references_of(self, results: list[Result]) -> list[Reference | None]:
        return [one for result in results if (match := self._standings[result].match) for one in match.references]

    def _following(self, references: Iterable[Reference | None], result: Result) -> Iterator[Reference]:
        return onwards(filter(None, references), lambda one: one in self._unmatched and one.after < result.number)

    def _of_logic(self) -> Departure | None:
        starts = []
        for result in self._lasting:
            if self._is_suspect(result) and not any(map(self._is_suspect, result.parents)):
                inputs = self.last_agreed(result)
                # An input may have gone back to an earlier tensor of torch's, as a slice does when it is widened again.
                for sources in (inputs, [one for source in inputs for one in self.last_agreed(source)]):
                    agreed = self._references_of(sources)
                    if first := next(self._following(agreed, result), None):
                        starts.append((first.number, result.number, result, agreed))
                        break
        # Torch's order decides, since a model may prepare the weights of all its layers before it runs the first.
        for _, _, result, agreed in sorted(starts, key=lambda start: start[:2]):
            affected = [result, *onwards([result], self._lasting.__contains__)]
            sizes = {one.sketch.size for one in affected}
            near = {self._reference_of(one) for one in affected}
            # The size of a padded result says nothing.
            is_padded = any(match.part for one in self.last_agreed(result) if (match := self._standings[one].match))
            following = self._following(agreed, result)
            if is_padded or any(one in near or (one.size in sizes and not one.is_aside) for one in following):
                return self._narrowed(affected, agreed)
        return None

    def _is_suspect(self, result: Result) -> bool:
        """A value that some op has turned into a right one is right."""
        if result not in self._lasting:
            return False
        copies = [result, *onwards([result], lambda one: one.copied is not None)]
        users = (child for copy in copies if copy not in self._diluted for child in copy.children)
        right = (self._reference_of(one) for one in users if self._standings[one].agrees and not one.only_moves)
        # A reference that was fed the value itself says nothing of it.
        has_served = any(one is not None and one.after < result.number for one in right)
        return not has_served or self._reference_of(result) in self._unmatched

    def _narrowed(self, affected: list[Result], agreed: list[Reference | None]) -> Departure:
        nearby = list(islice(self._following(agreed, affected[0]), _NEARBY))
        sizes = {one.size for one in nearby if not set(one.parents).isdisjoint(agreed)}
        # Cutting or joining tensors in a way that torch does not is no mistake yet.
        result = next((one for one in affected if not one.only_moves or one.sketch.size in sizes), affected[0])
        affected = [result, *onwards([result], self._lasting.__contains__)]
        wanted = self._reference_of(result)
        if wanted is None or wanted not in nearby:
            wanted = self._likeliest(result, agreed) or nearby[0]
        for parent in self.last_agreed(result):
            stage = self._reference_of(parent)
            if stage and stage.whole in self._unmatched and stage.whole not in (wanted, wanted.whole):
                assert stage.whole is not None
                if stage.size == stage.whole.size and stage.whole.number < wanted.number:
                    return Departure(parent.original, Cause.STOPS_SHORT, stage.whole, [parent.original, *affected])
        return Departure(result, Cause.OTHER_VALUES, wanted, affected)

    def _likeliest(self, result: Result, inputs: list[Reference | None]) -> Reference | None:
        """The torch tensor that stands where a result does, going by its size and by what it is made from."""
        fitting, beyond = [], set[Reference]()
        for one in islice(self._following(inputs, result), _NEARBY):
            is_beyond = not beyond.isdisjoint(one.parents)
            if one.size == result.sketch.size and not is_beyond:
                fitting.append(one)
            if is_beyond or (one.size == result.sketch.size and not one.is_aside):
                beyond.add(one)
        if (joined := self._joined(result)) and joined not in fitting:
            fitting.append(joined)
        kind = result.op.name.rpartition(".")[2].removesuffix("2d")

        def likeness(one: Reference) -> tuple[bool, bool, bool, int, bool, int]:
            is_same_call = not one.is_aside and one.call.name.startswith(kind)
            is_stage = one.is_aside and not set(inputs).isdisjoint(one.parents)
            shared = len(set(inputs) & set(one.parents))
            return is_same_call and shared > 0, is_stage, one is joined, shared, is_same_call, -one.number

        return max(fitting, key=likeness, default=None)

    def _joined(self, result: Result) -> Reference | None:
        """Where torch's uses of a tensor meet again, if this op alone uses it. The op then stands for all of them."""
        for parent in result.parents:
            if parent.children != [result] or (source := self._reference_of(parent)) is None:
                continue
            uses = {one for one in source.children if one.after < result.number and not one.is_aside}
            # An op that keeps its input's shape keeps its padding too.
            size = source.size if parent.shape == result.shape else result.sketch.size
            made_from = {one: {one} for one in uses}
            for one in islice(self._following([source], result), _NEARBY if len(uses) > 1 else 0):
                made_from[one] = made_from.get(one, set()).union(*(made_from.get(its, ()) for its in one.parents))
                if made_from[one] == uses and one.size == size and not one.is_aside:
                    return one
        return None

    def pair_by_place(self, departure: Departure) -> None:
        """Past the departure values may match nothing, so results are held against what torch has in their place."""
        for result in departure.affected:
            standing, wanted = self._standings[result], None
            if result is departure.result:
                wanted = departure.wanted
            elif result.copied:
                standing.match = self._standings[result.parents[0]].match
            elif standing.match is None:
                wanted = self._likeliest(result, [self._reference_of(parent) for parent in result.parents])
            if wanted and wanted.size == result.sketch.size and not self._is_reordered(result):
                standing.match = self._standings.search.against(result.sketch, wanted)

    def _is_reordered(self, result: Result) -> bool:
        """The port has its channels in an order of its own, so an error taken in torch's order would say nothing."""
        matches = (self._standings[one].match for one in result.parents if one.shape == result.shape)
        return any(match and match.is_reordered for match in matches)

    def _error(self, result: Result) -> float:
        standing = self._standings[result]
        return standing.match.error if standing.match and standing.agrees else standing.noise

    def _of_rounding(self, limit: float, accepted: float) -> Departure | None:
        end = max((one for one in self._ends if self._standings[one].match), key=self._error, default=None)
        if end is None or self._error(end) < max(min(limit, _FELT), accepted):
            return None
        # The ancestors whose error is large enough to be the source of the end's.
        bar, trail, waiting = self._error(end) / 4, {end}, [end]
        while waiting:
            parents = {one for one in waiting.pop().parents if self._error(one) >= bar} - trail
            trail |= parents
            waiting += parents
        paired = sorted((one for one in trail if self._standings[one].match), key=lambda one: one.number)
        largest = max(self._standings[one].own or 0 for one in paired)
        result = next(one for one in paired if (self._standings[one].own or 0) >= largest / 2)
        if self._error(end) < limit and largest < _COARSE:
            return None
        cause = Cause.ROUNDING
        if largest < self._error(end) / 3:
            result, cause = next(one for one in paired if self._error(one) >= self._error(end) / 2), Cause.DRIFT
        wanted = self._reference_of(result)
        assert wanted is not None
        return Departure(result, cause, wanted, [result, *onwards([result], lambda one: self._error(one) >= bar)])
