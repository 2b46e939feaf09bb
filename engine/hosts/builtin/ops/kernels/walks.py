"""Index arithmetic that kernels share. It works on integers, and on all the cores and calls of a burst at once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine import kernel as k
from engine.hardware.addresses import Word
from engine.machine.python.lanes import Lanes


class Share(NamedTuple):
    """A core's work: `count` units from `first`, in runs of `width` that start `pitch` apart."""

    first: Word
    count: Word
    width: Word
    pitch: Word

    def unit(self, position: Word) -> Word:
        if isinstance(self.width, int) and isinstance(self.pitch, int) and self.width == self.pitch:
            return self.first + position
        return self.first + position // self.width * self.pitch + position % self.width

    def units(self) -> Iterator[Word]:
        return map(self.unit, range(self.count))


def my_share(number: int = 0) -> Share:
    return Share(*(k.get_arg_val(4 * number + field) for field in range(4)))


def blocks(total: Word, size: int) -> Iterator[tuple[int, int]]:
    """The start and length of each block."""
    return ((start, min(size, int(total) - start)) for start in range(0, total, size))


def clamp(value: Word, low: Word, high: Word) -> Word:
    return np.minimum(np.maximum(value, low), high)


def look_up(table: np.ndarray, position: Word) -> Word:
    if len(table) == 1 or not isinstance(position, np.ndarray):
        return int(table[0 if len(table) == 1 else position])
    return table.take(position).view(Lanes)


def strides_of(sizes: Sequence[int]) -> list[int]:
    return [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))]


@dataclass(frozen=True)
class Walk:
    """Maps a count through nested loops to a place: the sum of each loop's index times its stride."""

    loops: tuple[tuple[int, int], ...]  # (size, stride), the outermost first
    offset: int = 0

    @classmethod
    def over(cls, sizes: Sequence[int], strides: Sequence[int], offset: int = 0) -> "Walk":
        loops: list[tuple[int, int]] = []
        for size, stride in zip(sizes, strides, strict=True):
            if loops and loops[-1][1] == size * stride:
                loops[-1] = (loops[-1][0] * size, stride)
            elif size != 1:
                loops.append((size, stride))
        return cls(tuple(loops), offset)

    @classmethod
    def broadcasting(cls, own: Sequence[int], sizes: Sequence[int], stored: Sequence[int] = ()) -> "Walk":
        """Over `sizes`, for something whose own sizes are those or 1. `stored` is its sizes with any padding."""
        strides = [stride * (size > 1) for size, stride in zip(own, strides_of(stored or own), strict=True)]
        return cls.over(sizes, [0] * (len(sizes) - len(own)) + strides)

    def __call__(self, count: Word) -> Word:
        place = self.offset
        for size, stride in self.loops[:0:-1]:
            outer = count // size
            if stride:
                place = place + (count - outer * size) * stride
            count = outer
        return place + count * self.loops[0][1] if self.loops else place

    def __str__(self) -> str:
        loops = " ".join(f"{size}×{stride}" for size, stride in self.loops)
        return f"{loops} +{self.offset}" if self.offset else loops
