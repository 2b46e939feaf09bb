"""Lockstep tracing: one run of a kernel for many cores, whose runtime arguments are arrays with one row a core."""

from typing import Any

import numpy as np


class Divergence(BaseException):
    """The cores disagree about a branch or a count. `keys` has one value for each; equal ones stay together."""

    def __init__(self, keys: list[Any]) -> None:
        self.keys = keys


class Lanes(np.ndarray):
    """An integer for each core, and within a burst for each call. It acts as an int where the cores agree."""

    def __index__(self) -> int:
        if self.shape[1] > 1:
            raise TypeError("a burst's index cannot decide a branch or a count")
        values = self.ravel().tolist()
        if values.count(values[0]) != len(values):
            raise Divergence(values)
        return int(values[0])

    __int__ = __index__

    def __bool__(self) -> bool:
        return bool((self != 0).__index__())

    # As with an int, `a += 1` must not change what an earlier call was given.
    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        return self + other

    def __isub__(self, other: Any) -> Any:  # type: ignore[misc]
        return self - other

    def __imul__(self, other: Any) -> Any:  # type: ignore[misc]
        return self * other

    def __ifloordiv__(self, other: Any) -> Any:  # type: ignore[misc]
        return self // other


def per_core(values: list[int]) -> Any:
    if values.count(values[0]) == len(values):
        return int(values[0])
    return np.array(values, np.int64)[:, None].view(Lanes)
