"""Tensors kept in bounded memory: a few samples stay in it, and the whole values go to a temporary file."""

import itertools
import math
import tempfile
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from engine import limits
from engine.compare.measure import MASKED

SAMPLES = 256
LARGEST_CONSTANT = 1 << 16  # Elements. Samples say enough of a larger weight, which is only ever rounded.
_MOST_PERMUTED = 5  # Dimensions.

Order = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Sketch:
    shape: tuple[int, ...]  # Without the dimensions of one.
    samples: np.ndarray  # For each of `orders_of` its rank, the values at the same places of the flattened tensor.
    offset: int | None  # Of the whole values in the spool, if they are there.

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@lru_cache(maxsize=16)
def orders_of(rank: int) -> list[Order]:
    """The orders in which the dimensions may be read. The first is their own."""
    fixed = max(rank - _MOST_PERMUTED, 0)
    return [(*range(fixed), *order) for order in itertools.permutations(range(fixed, rank))]


@lru_cache(maxsize=128)
def _sampled_places(shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    flat = np.random.default_rng(0).integers(math.prod(shape), size=SAMPLES)
    places = np.empty((len(shape), len(orders_of(len(shape))), SAMPLES), np.intp)
    for row, order in enumerate(orders_of(len(shape))):
        places[list(order), row] = np.unravel_index(flat, [shape[dim] for dim in order])
    return tuple(places)


def squeezed(values: np.ndarray) -> np.ndarray:
    return np.atleast_1d(values.squeeze())


@np.errstate(all="ignore")
def sketch_of(values: np.ndarray, offset: int | None = None) -> Sketch:
    values = squeezed(values)
    samples = values[_sampled_places(values.shape)].astype(np.float32)
    return Sketch(values.shape, np.clip(np.nan_to_num(samples), 2 * MASKED, 1e30), offset)


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="tilescope-", buffering=0)  # noqa: SIM115
        self._end = 0
        self.is_full = False

    def close(self) -> None:
        self._file.close()

    @np.errstate(all="ignore")
    def keep(self, values: np.ndarray, is_constant: bool) -> Sketch:
        if values.size > (LARGEST_CONSTANT if is_constant else limits.COMPARED_ELEMENTS) or self.is_full:
            return sketch_of(values)
        offset, content = self._end, np.ascontiguousarray(values, np.float32)
        self._end += content.nbytes
        try:
            self._file.seek(offset)
            self.is_full = self._end > limits.COMPARED_BYTES or self._file.write(content.data) != content.nbytes
        except OSError:
            # A full disk must not end the script.
            self.is_full = True
        return sketch_of(values, None if self.is_full else offset)

    def values(self, sketch: Sketch) -> np.ndarray | None:
        if sketch.offset is None:
            return None
        # A search often looks at only a few rows.
        return np.memmap(self._file, np.float32, "r", sketch.offset, sketch.shape).view(np.ndarray)
