"""How far one tensor's values are from another's."""

import ml_dtypes
import numpy as np

from engine.recording.agreement import WORST_ERROR

MASKED = -9000.0  # An attention mask puts scores below this, and it does not matter how far.
_SURELY_MASKED = -50.0
_OUTLIER = 64  # Values this many times smaller than the root mean square are not held to their own size.
_CHUNK = 1 << 18

Fingerprint = tuple[int, int, int]


def fingerprint(values: np.ndarray) -> Fingerprint:
    """It is the same for the same values in any order, and after rounding to bfloat16."""
    total = squares = 0
    flat = values.ravel("K")
    for start in range(0, flat.size, _CHUNK):
        bits = flat[start : start + _CHUNK].astype(ml_dtypes.bfloat16).view(np.uint16).astype(np.int64)
        total, squares = total + int(bits.sum()), squares + int(bits @ bits)
    return flat.size, total, squares


def typical_size(wanted: np.ndarray) -> float:
    """The size of an ordinary value, which a few outliers do not change."""
    sizes = np.abs(wanted[np.isfinite(wanted) & (wanted > MASKED) & (wanted != 0)], dtype=np.float64)
    if not sizes.size:
        return float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0)) or 1.0
    upper_quartile = np.quantile(sizes[:: sizes.size // 4096 | 1], 0.75)
    return max(float(upper_quartile), float(np.sqrt(np.mean(sizes**2))) / _OUTLIER)


def counted(got: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The elements that can be wrong. The chip has inf where torch has NaN, but inf against -inf is an error."""
    return np.isfinite(got) | np.isfinite(wanted) | (got == -wanted)


@np.errstate(all="ignore")
def error_between(got: np.ndarray, wanted: np.ndarray) -> float:
    """The root mean square of the difference, as a share of `wanted`.

    It is taken over the whole tensor, and also with each element held to its own size or the typical one. The larger
    counts, since otherwise a few large channels would hide the loss of all the others.
    """
    got, wanted = got.ravel(), wanted.ravel()
    typical = typical_size(wanted[:: wanted.size // _CHUNK | 1])
    count, differences, sizes, shares = 0, 0.0, 0.0, 0.0
    for start in range(0, got.size, _CHUNK):
        ours, theirs = (side[start : start + _CHUNK].astype(np.float64) for side in (got, wanted))
        is_masked = (np.minimum(ours, theirs) < MASKED) & (np.maximum(ours, theirs) < _SURELY_MASKED)
        is_masked &= typical < -_SURELY_MASKED
        counts = ~is_masked & counted(ours, theirs)
        difference, size = (ours - theirs)[counts], np.abs(theirs[counts])
        share = difference / np.maximum(size, typical)
        count += len(size)
        differences += float(difference @ difference)
        sizes += float(size @ size)
        shares += float(share @ share)
    error = np.sqrt(np.maximum(shares / max(count, 1), differences / sizes if sizes else 0))
    return min(float(error), WORST_ERROR) if np.isfinite(error) else WORST_ERROR
