"""Decides how the shards of a result make up its torch tensor."""

from collections.abc import Callable

from engine.compare.model import Result
from engine.compare.readings import WHOLE, Reading
from engine.compare.search import CLOSE, RELATED, Match, Search
from engine.compare.sketches import Sketch


def assemble(result: Result, search: Search, in_parts: Callable[[Sketch], Match | None] | None) -> None:
    """Gives the result its reading, and the sketch of that. `in_parts` is the slower search, for a computed result."""
    spread, spool, close = result.spread, search.spool, CLOSE + (result.own or 0)
    assert spread is not None

    def best(sketch: Sketch) -> Match | None:
        return search.best(sketch, result.number, with_read_back=not result.parents)

    found = {reading: match for reading, one in spread.samples.items() if (match := best(one))}
    ranked = sorted(found, key=lambda reading: _unlikeness(spread.samples[reading], found[reading]))
    reading = next((one for one in ranked if found[one].error < close), None) or _of_replicas(result, best, close)
    if reading is None and in_parts is not None and not result.copied:
        for one in spread.samples:
            match = in_parts(spread.sketch(one, spool)) if one.dims else None
            if match and (one not in found or match.error < found[one].error):
                found[one] = match
                if match.error < close and not match.is_slice:
                    break
        # Any one shard is a slice of the whole, which says nothing of how they are joined.
        ranked = sorted(found, key=lambda one: (found[one].is_slice, _unlikeness(spread.samples[one], found[one])))
    reading = reading or next((one for one in ranked if found[one].error < RELATED), None) or _inherited(result)
    result.reading, result.sketch = reading, spread.sketch(reading, spool, is_constant=not result.parents)


def _unlikeness(ours: Sketch, match: Match) -> tuple[float, bool, bool]:
    """The search reads dimensions in any order, so several readings may fit. Torch's own shape decides."""
    theirs = match.theirs.shape
    return match.error // CLOSE, sorted(ours.shape) != sorted(theirs), ours.shape != theirs


def _of_replicas(result: Result, best: Callable[[Sketch], Match | None], close: float) -> Reading | None:
    """If a chip holds a whole torch tensor, the others should too. The one that is furthest off then stands for all."""
    assert result.spread is not None
    replicas = result.spread.replicas
    matches = [match if (match := best(one)) and match.error < close else None for one in replicas]
    if not any(matches):
        return None
    # The script may have worked out each chip's share by itself.
    if all(matches) and len({match.reference for match in matches if match}) > 1:
        return WHOLE
    errors = [match.error if match else RELATED for match in matches]
    result.best_replica = errors.index(min(errors))
    return WHOLE._replace(replica=max(range(len(errors)), key=lambda n: (errors[n], n != result.best_replica)))


def _inherited(result: Result) -> Reading:
    assert result.spread is not None
    alike = (
        one.reading for one in result.parents if one.shape == result.shape and one.reading in result.spread.samples
    )
    return next(alike, None) or next(iter(result.spread.samples))
