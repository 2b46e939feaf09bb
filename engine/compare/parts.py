"""Matches tensors that a port has changed on purpose: padded, fused, reordered, or computed a token at a time.

Such a result has no torch tensor of its own shape and order. So it is held against the few that follow from its inputs'
matches, row for row, and its columns may be theirs in any order.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from engine.compare.measure import MASKED, error_between
from engine.compare.reference import Reference
from engine.compare.search import CLOSE, RELATED, Match
from engine.compare.sketches import Sketch, Spool
from engine.hardware.tiles import TILE

_ROWS, _FIRST_COLUMNS = 24, 8  # These choose the columns, and the whole tensor is then measured.
_MOST_FOLLOWING = 24  # Torch tensors after each match of an input.
_MOST_CUTS = 2
_LEAST_DISTINCT = 0.9  # The share of torch's columns that must each have one of ours to itself.
_BY_CHANCE = 0.1  # If unrelated columns come nearer than this, the nearest says nothing.


class _Fit(NamedTuple):
    rough_error: float
    reference: Reference
    sketch: Sketch
    ours: np.ndarray  # The two have the same rows.
    theirs: np.ndarray
    columns: np.ndarray  # Ours, for each of theirs.

    def measured(self) -> float:
        return error_between(self.ours[..., self.columns], self.theirs)


def near(anchors: Iterable[Reference], before: int) -> list[Reference]:
    """These, what they are made from, and the first that are made from either."""
    found: dict[Reference, None] = {}
    for start in dict.fromkeys(one for anchor in anchors for one in (anchor, *anchor.parents[:2])):
        reached = [start]
        for one in islice(reached, _MOST_FOLLOWING):
            reached += [child for child in one.children if child.after < before and child not in reached]
        found |= dict.fromkeys(reached[:_MOST_FOLLOWING])
    return [one for one in found if one.after < before and not one.is_read_back]


class Parts:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._paddings: set[tuple[int, ...]] = set()  # Our length and torch's, where ours has proved to be padded.
        self._step = 0  # Where in torch's sequence our last single token was.

    def best(self, sketch: Sketch, references: list[Reference], least: int) -> Match | None:
        """`least` is the number of elements that the match must account for."""
        if (values := self._spool.values(sketch)) is None:
            return None
        fits = [
            fit
            for reference in references
            for theirs in reference.sketches
            if (wanted := self._spool.values(theirs)) is not None
            for fit in self._fits(values, wanted, reference, theirs)
        ]
        groups = [group for fit in fits if (group := self._covering(fit, fits))]
        groups = [group for group in groups if _size(group) >= least]
        if not groups:
            return None
        largest = max(map(_size, groups))
        # A cache is near the longer one that torch has a step later, and a wrong tensor may still start right.
        close = [group for group in groups if _rough_error(group) < CLOSE and 2 * _size(group) >= largest]
        # A tensor says more of where torch has got to than the slices that are then cut from it.
        wholes = {(group[0].reference, _size(group)) for group in close if len(group) == 1}
        close = [one for one in close if len(one) == 1 or (_common_parent(one), _size(one)) not in wholes]
        group = min(close or groups, key=lambda one: (-_size(one), _rough_error(one)))
        first, error = group[0], max(fit.measured() for fit in group)
        if error < CLOSE and values.ndim == first.theirs.ndim:
            self._paddings.update(zip(values.shape[:-1], first.theirs.shape, strict=False))
        others, is_slice = tuple(fit.reference for fit in group[1:]), first.theirs.size < first.sketch.size
        is_reordered = bool((np.diff(first.columns) != 1).any())
        return Match(
            first.reference,
            error,
            first.sketch,
            part=_size(group),
            others=others,
            is_slice=is_slice,
            is_reordered=is_reordered,
        )

    def _fits(self, values: np.ndarray, wanted: np.ndarray, reference: Reference, sketch: Sketch) -> Iterator[_Fit]:
        sides = [(values, wanted)]
        # Keys are often transposed, so that their channels are rows. But a wider matrix is fused, and no longer keys.
        is_fused = values.ndim == 2 and values.shape[-1] > wanted.shape[-1] and not wanted.shape[-1] % TILE
        if min(values.ndim, wanted.ndim) > 1 and values.shape[-2] == wanted.shape[-2] and not is_fused:
            sides.append((values.swapaxes(-1, -2), wanted.swapaxes(-1, -2)))
        for ours, theirs in (pair for side in sides for pair in self._with_the_same_rows(*side)):
            if found := _columns(_some_rows(ours), _some_rows(theirs)):
                yield _Fit(found[0], reference, sketch, ours, theirs, found[1])

    def _with_the_same_rows(self, ours: np.ndarray, theirs: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rank = max(ours.ndim, theirs.ndim)
        if not 1 < theirs.shape[-1] <= ours.shape[-1] or abs(ours.ndim - theirs.ndim) > _MOST_CUTS:
            return
        for ones in combinations(range(rank - 1), abs(ours.ndim - theirs.ndim)):
            mine, other = (side if side.ndim == rank else np.expand_dims(side, ones) for side in (ours, theirs))
            cuts = [(dim, *sorted(pair)) for dim, pair in enumerate(zip(mine.shape[:-1], other.shape, strict=False))]
            cuts = [(dim, short, long) for dim, short, long in cuts if short != long]
            if len(cuts) > _MOST_CUTS:
                continue
            common = tuple(map(slice, map(min, mine.shape[:-1], other.shape)))
            yield mine[common], other[common]
            for dim, short, long in cuts:
                if short == 1 or (mine.shape[dim] == short and long % short == 0):
                    yield from self._further_along(mine, other, common, dim)

    def _further_along(
        self, ours: np.ndarray, theirs: np.ndarray, common: tuple[slice, ...], dim: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """One side is a token or a chunk from the middle of the other's sequence."""
        step, is_ours_longer = common[dim].stop, ours.shape[dim] > theirs.shape[dim]
        along = tuple(slice(None, None, step) if one == dim else 0 for one in range(len(common)))
        mine, other = (_bounded(side[along][:, : theirs.shape[-1]]) for side in (ours, theirs))
        nearest = (int(np.abs(order(mine) - order(other)).sum(-1).argmin()) * step for order in (np.asarray, np.sort))
        starts = [*nearest, self._step]
        if starts[0] == starts[1] and starts[0] and not is_ours_longer:
            self._step = starts[0]
        for start in set(starts) - {0}:
            if start + step <= max(ours.shape[dim], theirs.shape[dim]):
                moved = (*common[:dim], slice(start, start + step), *common[dim + 1 :])
                yield (ours[moved], theirs[common]) if is_ours_longer else (ours[common], theirs[moved])

    def _covering(self, first: _Fit, fits: list[_Fit]) -> list[_Fit]:
        """It and the others that hold the rest of our columns; or none if some are neither held nor padding."""
        width, used = first.ours.shape[-1], len(first.columns)
        is_start = np.array_equal(first.columns, np.arange(used))
        if used == width or (is_start and (used % TILE or (width, used) in self._paddings)):
            return [first]
        rows, group = _some_rows(first.ours), [first]
        is_open = (rows != rows[-1, -1]).any(0) | (np.arange(width) < used)
        is_open[first.columns] = False
        beside = (fit for fit in fits if fit.ours.shape == first.ours.shape)
        for fit in sorted(beside, key=lambda fit: fit.rough_error):
            if is_open[fit.columns].mean() >= _LEAST_DISTINCT:
                group.append(fit)
                is_open[fit.columns] = False
        return group if is_open.mean() <= 1 - _LEAST_DISTINCT else []


def _size(group: list[_Fit]) -> int:
    return sum(fit.theirs.size for fit in group)


def _common_parent(group: list[_Fit]) -> Reference | None:
    parents = {parent for fit in group for parent in fit.reference.parents}
    return parents.pop() if len(parents) == 1 else None


def _rough_error(group: list[_Fit]) -> float:
    return max(fit.rough_error for fit in group)


def _bounded(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # The cast warns of a signalling NaN, which torch.empty may leave.
        return np.clip(np.nan_to_num(np.asarray(values, np.float64)), MASKED, 1e30)


def _some_rows(values: np.ndarray) -> np.ndarray:
    values = np.atleast_2d(values)
    count = math.prod(values.shape[:-1])
    chosen = np.linspace(0, count - 1, min(count, _ROWS)).astype(np.intp)
    return _bounded(values[np.unravel_index(chosen, values.shape[:-1])])


def _apart(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Each element is held to its own size or the usual one, so that a few large channels do not decide."""
    sizes = np.abs(theirs)
    usual = float(np.sort(sizes.ravel()[:: sizes.size // 256 | 1])[-(min(sizes.size, 128) // 4 + 1)])
    return math.sqrt(np.square((ours - theirs) / np.maximum(sizes, usual)).mean()) if usual else math.inf


def _columns(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, np.ndarray] | None:
    """Which of our columns holds each of theirs, and how far apart they then are."""
    count, width = theirs.shape
    starts = np.arange(0, ours.shape[1] - width + 1, TILE)
    lead = min(width, TILE)
    start = starts[np.abs(ours[:, starts[:, None] + np.arange(lead)] - theirs[:, None, :lead]).sum((0, 2)).argmin()]
    in_order = np.arange(start, start + width)
    error = _apart(ours[:, in_order], theirs)
    if error >= CLOSE:
        has_enough_rows = ours.shape[1] ** (-1 / count) > _BY_CHANCE
        columns = _nearest_columns(ours, theirs) if has_enough_rows else _by_rank(ours, theirs, starts)
        if columns is not None and (reordered := _apart(ours[:, columns], theirs)) < min(error / 2, 2 * _BY_CHANCE):
            return reordered, columns
    return (error, in_order) if error < RELATED else None


def _nearest_columns(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray | None:
    def nearest(columns: np.ndarray) -> np.ndarray:
        return (np.square(ours).sum(0)[:, None] - 2 * ours.T @ columns).argmin(0)

    first = theirs[:, :: max(theirs.shape[1] // _FIRST_COLUMNS, 1)]
    if _apart(ours[:, nearest(first)], first) > 2 * _BY_CHANCE:
        return None
    columns = np.concatenate([nearest(theirs[:, at : at + 1024]) for at in range(0, theirs.shape[1], 1024)])
    return columns if len(np.unique(columns)) >= _LEAST_DISTINCT * len(columns) else None


def _by_rank(ours: np.ndarray, theirs: np.ndarray, starts: np.ndarray) -> np.ndarray | None:
    """Of a row or two, a run of columns must have the same values far more nearly than sorted noise would."""
    width, wanted = theirs.shape[1], np.sort(theirs[0])
    starts = starts[starts % math.gcd(width, ours.shape[1]) == 0]
    runs = np.sort(ours[0, starts[:, None] + np.arange(width)])
    best = int(np.abs(runs - wanted).sum(1).argmin())
    if _apart(runs[best], wanted) > 0.4 / math.sqrt(width):
        return None
    columns = np.empty(width, np.intp)
    columns[theirs[0].argsort()] = starts[best] + ours[0, starts[best] :][:width].argsort()
    return columns
