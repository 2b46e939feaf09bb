"""Finds the torch tensor that has a ttnn result's values, whatever its shape and the order of its dimensions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from engine.compare.measure import error_between
from engine.compare.reference import Reference
from engine.compare.sketches import Sketch, Spool, orders_of, sketch_of
from engine.hardware.addresses import round_up
from engine.hardware.tiles import TILE

_FIRST_SAMPLES = 64  # These choose the few candidates that are then compared in full.
_CANDIDATES = 3
CLOSE = 0.05
RELATED = 0.6  # Beyond this error, a torch tensor is no counterpart.
_HOPELESS = 0.5  # Unrelated values are about 0.7 apart, by `_distances`.


@dataclass(frozen=True)
class Match:
    reference: Reference
    error: float
    theirs: Sketch
    # The two agree when each is read in the order of this number, among `orders_of` its rank.
    our_order: int = 0
    their_order: int = 0
    part: int = 0  # If the two differ in shape or in the order of their columns, how many elements were compared.
    others: tuple[Reference, ...] = ()  # These hold the rest of a fused result's columns.
    is_slice: bool = False  # The reference has more, such as the other tokens of its sequence.
    is_reordered: bool = False  # Our columns are in another order than theirs.

    @property
    def references(self) -> tuple[Reference, ...]:
        return self.reference, *self.others


class _Shelf:
    """The samples of references that have one number of elements."""

    def __init__(self, entries: list[tuple[Reference, Sketch]]) -> None:
        self.entries = entries
        self.rows = np.concatenate([sketch.samples[:, :_FIRST_SAMPLES] for _, sketch in entries])
        self.starts = np.cumsum([0, *(len(sketch.samples) for _, sketch in entries)])[:-1]
        self.after = np.array([reference.after for reference, _ in entries])
        self.is_read_back = np.array([reference.is_read_back for reference, _ in entries])


class Search:
    def __init__(self, references: Iterable[Reference], spool: Spool) -> None:
        self.spool = spool
        by_size: dict[int, list[tuple[Reference, Sketch]]] = defaultdict(list)
        self._unpadded: dict[tuple[int, ...], set[tuple[int, ...]]] = defaultdict(set)
        for reference in references:
            for sketch in reference.sketches:
                by_size[sketch.size].append((reference, sketch))
                self._unpadded[_in_tiles(sketch.shape)].add(sketch.shape)
        self._shelves = {size: _Shelf(entries) for size, entries in by_size.items()}

    def best(self, ours: Sketch, before: int, with_read_back: bool = False) -> Match | None:
        """Only references that owe nothing to the result numbered `before`, or to a later one, are looked at."""
        values = self.spool.values(ours)
        matches = list(self._candidates(ours, values, before, with_read_back))
        if values is not None and not any(match.error < CLOSE for match in matches):
            # The model may have padded a dimension to whole tiles.
            for shape in sorted(self._unpadded.get(_in_tiles(ours.shape), set()) - {ours.shape}):
                if all(size in (theirs, *_in_tiles((theirs,))) for size, theirs in zip(ours.shape, shape, strict=True)):
                    part = values[tuple(map(slice, shape))]
                    matches += self._candidates(sketch_of(part), part, before, with_read_back)
        # Of equals, one that the script asked for wins, and then the earliest.
        return min(matches, key=lambda one: one.error * (1.01 if one.reference.is_aside else 1), default=None)

    def twins(self, reference: Reference, before: int) -> list[Reference]:
        """Others with its values, as when a port embeds its tokens again."""
        sketch = reference.sketches[0]
        matches = self._candidates(sketch, self.spool.values(sketch), before, False)
        return [one.reference for one in matches if not one.error and one.reference is not reference]

    def against(self, ours: Sketch, reference: Reference) -> Match:
        """The best that a reference of the same size can do."""
        shelf = _Shelf([(reference, sketch) for sketch in reference.sketches])
        _, entry, our_order, their_order = next(_ranked(ours, shelf, np.ones(len(shelf.entries), bool)))
        return self._measured(ours, self.spool.values(ours), *shelf.entries[entry], our_order, their_order)

    def difference(self, ours: Sketch, theirs: Sketch, like: Match) -> np.ndarray:
        """Between two tensors that are laid out as those of a match are."""
        got, wanted = self._paired(ours, self.spool.values(ours), theirs, like.our_order, like.their_order)
        with np.errstate(all="ignore"):
            return np.nan_to_num(got.ravel().astype(np.float64) - wanted.ravel(), posinf=0, neginf=0)

    def _candidates(self, ours: Sketch, values: np.ndarray | None, before: int, read_back: bool) -> Iterator[Match]:
        if (shelf := self._shelves.get(ours.size)) is None:
            return
        seen: set[Reference] = set()
        nearest = _HOPELESS
        allowed = (shelf.after < before) & (read_back | ~shelf.is_read_back)
        for distance, entry, our_order, their_order in _ranked(ours, shelf, allowed):
            nearest = min(nearest, distance)
            if len(seen) == _CANDIDATES or distance > min(_HOPELESS, 2 * nearest + 0.01):
                return
            if shelf.entries[entry][0] not in seen:
                seen.add(shelf.entries[entry][0])
                yield self._measured(ours, values, *shelf.entries[entry], our_order, their_order)

    def _measured(
        self,
        ours: Sketch,
        values: np.ndarray | None,
        reference: Reference,
        theirs: Sketch,
        our_order: int,
        their_order: int,
    ) -> Match:
        error = error_between(*self._paired(ours, values, theirs, our_order, their_order))
        return Match(reference, error, theirs, our_order, their_order)

    def _paired(
        self, ours: Sketch, values: np.ndarray | None, theirs: Sketch, our_order: int, their_order: int
    ) -> tuple[np.ndarray, np.ndarray]:
        if values is None or (wanted := self.spool.values(theirs)) is None:
            return ours.samples[our_order], theirs.samples[their_order]
        got = values.transpose(orders_of(values.ndim)[our_order])
        return got, wanted.transpose(orders_of(wanted.ndim)[their_order])


def _ranked(ours: Sketch, shelf: _Shelf, allowed: np.ndarray) -> Iterator[tuple[float, int, int, int]]:
    """Each entry's distance, number and two orders, nearest first. One side is read in its own order."""
    samples = ours.samples[:, :_FIRST_SAMPLES]
    theirs_turned = _distances(samples[0], shelf.rows)
    ours_turned = np.stack([_distances(row, shelf.rows[shelf.starts]) for row in samples])
    by_theirs, by_ours = np.minimum.reduceat(theirs_turned, shelf.starts), ours_turned.min(axis=0)
    distances = np.minimum(by_theirs, by_ours)
    for entry in np.flatnonzero(allowed)[np.argsort(distances[allowed], kind="stable")].tolist():
        if by_ours[entry] < by_theirs[entry]:
            yield distances[entry], entry, int(ours_turned[:, entry].argmin()), 0
        else:
            own_rows = theirs_turned[shelf.starts[entry] :][: len(shelf.entries[entry][1].samples)]
            yield distances[entry], entry, 0, int(own_rows.argmin())


def _distances(row: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each sample counts for at most 1, so that neither scale nor outliers decide."""
    floor = np.float32(np.median(np.abs(row)) / 8 + 1e-30)
    return (np.abs(rows - row) / (np.abs(rows) + (np.abs(row) + floor))).mean(axis=-1)


def _in_tiles(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(round_up(size, TILE) for size in shape)
