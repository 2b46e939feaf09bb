"""Which of a result's wrong elements tells the most."""

import numpy as np


def worst_index(got: np.ndarray, wanted: np.ndarray, wrong: np.ndarray) -> tuple[int, ...]:
    """The one that is furthest off; of equals, the first. An inf or a NaN on either side is furthest."""
    places = np.flatnonzero(wrong)
    with np.errstate(invalid="ignore"):
        errors = np.abs(got.flat[places].astype(np.float64) - wanted.flat[places].astype(np.float64))
    worst = places[np.where(np.isnan(errors), np.inf, errors).argmax()]
    return tuple(map(int, np.unravel_index(worst, wrong.shape)))
