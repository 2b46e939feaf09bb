"""Work on a large array a few rows at a time. Temporaries then stay in the cache, and take no fresh memory."""

from collections.abc import Callable, Iterator

import numpy as np

_ELEMENTS = 1 << 16


def chunks_of(rows: np.ndarray) -> Iterator[slice]:
    step = max(_ELEMENTS * len(rows) // max(rows.size, 1), 1)
    return (slice(start, start + step) for start in range(0, len(rows), step))


def by_chunks(function: Callable[[np.ndarray], np.ndarray], array: np.ndarray) -> np.ndarray:
    """For a function that takes each run of the last axis on its own, and gives a run for it."""
    if array.size <= _ELEMENTS:
        return function(array)
    rows = array.reshape(-1, array.shape[-1])
    first = function(rows[:1])
    result = np.empty((len(rows), first.shape[-1]), first.dtype)
    for chunk in chunks_of(rows):
        result[chunk] = function(rows[chunk])
    return result.reshape(*array.shape[:-1], -1)
