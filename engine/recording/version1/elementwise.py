"""Version 1's rules for stores, and for math that takes one element of each operand."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from engine.effects import marks as marking
from engine.effects.effect import Arrays, Rule
from engine.effects.marks import DATA, PAD, SPOILED, STALE
from engine.hardware.formats import FLOAT32, DataType
from engine.hardware.tiles import COLUMN_OF, INDEX, ROW_OF, TILE_ELEMENTS
from engine.recording.version1 import numbers
from engine.recording.version1.functions import FUNCTIONS, ON_INTEGERS_TOO
from engine.recording.version1.numbers import into_dst

VIEWS = {
    "rows": INDEX[0, COLUMN_OF],
    "cols": INDEX[ROW_OF, 0],
    "scalar": np.zeros(TILE_ELEMENTS, np.int64),
    "transpose": INDEX[COLUMN_OF, ROW_OF],
    "tilize": ROW_OF * 32 + COLUMN_OF,
}


@dataclass(frozen=True)
class Operand:
    dtype: DataType
    fraction_bits: int = numbers.FULL_PRECISION
    view: str | None = None

    def values(self, raw: np.ndarray) -> np.ndarray:
        if self.view and self.dtype.bits == 16:
            # Half as many bytes to move.
            return numbers.unpack(self._viewed(raw.view(np.uint16)).view(np.uint8), self.dtype)
        return self._viewed(numbers.unpack(raw, self.dtype, self.fraction_bits))

    def marks(self, byte_marks: np.ndarray) -> np.ndarray:
        return self._viewed(marking.of_elements(byte_marks, self.dtype))

    def _viewed(self, elements: np.ndarray) -> np.ndarray:
        return elements if self.view is None else elements.take(VIEWS[self.view], axis=-1, mode="wrap")


def common(*marks: np.ndarray) -> int | None:
    """The mark of everything, if nothing is spoiled and each array is all one mark: the usual case, and a quick one."""
    found = 0
    for array in marks:
        highest = int(array.max())
        if highest & SPOILED or (highest and not array.min()):
            return None
        found |= highest
    return found


def common_where_it_applies(general: np.ndarray, marks: Arrays, axes: tuple[int, ...]) -> np.ndarray:
    """Version 1 replayed one write at a time, so `common` decided for each by itself, whatever the others held."""
    highest, lowest = ([find(part, axis=axes, keepdims=True) for part in marks] for find in (np.max, np.min))
    alike = ((high & SPOILED == 0) & ((high == 0) | (low != 0)) for high, low in zip(highest, lowest, strict=True))
    return np.where(reduce(np.logical_and, alike), reduce(np.bitwise_or, highest), general)


def pure(marks: np.ndarray) -> np.ndarray:
    """Padding stays padding when data is broadcast over it."""
    return np.where(marks & PAD, marks & ~np.uint8(DATA), marks)


@dataclass(frozen=True)
class Store(Rule):
    """Bytes that a kernel or the host supplies."""

    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        return immediate

    def mark(self, sources: Arrays, marks: Arrays, immediate: Any) -> np.ndarray:
        return np.zeros((1, 1, 1), np.uint8)


@dataclass(frozen=True)
class Increment(Store):
    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        return (sources[0].view(np.uint32) + immediate.view(np.uint32)).view(np.uint8)


@dataclass(frozen=True)
class Expire(Rule):
    """Changes no byte. Data that a push hands over again, in the gaps between fresh writes, becomes stale."""

    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        return sources[0]

    def mark(self, sources: Arrays, marks: Arrays, immediate: Any) -> np.ndarray:
        return np.where(immediate & marks[0] & DATA, np.uint8(STALE), marks[0])


@dataclass(frozen=True)
class Elementwise(Rule):
    operands: tuple[Operand, ...]
    function: str
    result: DataType = FLOAT32
    rounding: str | None = None

    @property
    def output(self) -> DataType:
        return self.result

    def compute(self, values: Arrays, immediate: Any) -> np.ndarray:
        raise NotImplementedError

    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        return into_dst(self.compute(self._values(sources), immediate), self.result, self.rounding)

    def mark(self, sources: Arrays, marks: Arrays, immediate: Any) -> np.ndarray:
        if (mark := common(*marks)) is not None:
            return np.full((1, 1, 1), mark, np.uint8)
        seen = [operand.marks(part) for operand, part in zip(self.operands, marks, strict=True)]
        if self.function == "mask":
            # Masked padding is still padding, but now has a value that sums and maxima ignore.
            seen[0] = np.where(self._values(sources)[1] == 0, seen[0] & PAD, seen[0])
        elif len(seen) > 1:
            ignored = self._ignored(self._values(sources), seen)
            seen[: len(ignored)] = [mark * ~drop for mark, drop in zip(seen, ignored, strict=False)]
        return common_where_it_applies(marking.of_bytes(pure(reduce(np.bitwise_or, seen)), self.result), marks, (2,))

    def _values(self, sources: Arrays) -> list[np.ndarray]:
        return [operand.values(raw) for operand, raw in zip(self.operands, sources, strict=True)]

    def _ignored(self, values: Arrays, marks: Arrays) -> Arrays:
        """For the leading operands, where each has no say in the result."""
        a, b = values[:2]
        if self.function == "where":
            return np.zeros(1, bool), a == 0, a != 0
        if self.function in ("maximum", "minimum"):
            return (a <= b, b < a) if self.function == "maximum" else (a >= b, b > a)
        sides = ((a, marks[0], b, marks[1]), (b, marks[1], a, marks[0]))
        if self.function == "multiply":
            return [np.isfinite(own) & (other == 0) & (theirs & SPOILED == 0) for own, _, other, theirs in sides]
        if self.function == "add" and not any(operand.view for operand in self.operands):
            return [(own == 0) & (mark == PAD) & (theirs == DATA) for own, mark, _, theirs in sides]
        return ()


@dataclass(frozen=True)
class Fpu(Elementwise):
    """Copy, add, subtract or multiply. A third operand is DST, which the result is added to."""

    fidelity: numbers.MathFidelity = numbers.MathFidelity.HiFi4

    def compute(self, values: Arrays, immediate: Any) -> np.ndarray:
        if self.function == "copy":
            return values[0]
        a, b, *earlier = (operand.view(np.float32) for operand in np.broadcast_arrays(*values))
        if self.function == "multiply":
            result = numbers.multiply(a, b, self.fidelity)
        else:
            result = numbers.add(a, b if self.function == "add" else -b)
        return result + earlier[0] if earlier else result


@dataclass(frozen=True)
class Sfpu(Elementwise):
    parameters: tuple[float, ...] = ()

    def compute(self, values: Arrays, immediate: Any) -> np.ndarray:
        if self.function == "typecast":
            return (
                values[0].astype(np.float64).clip(self.parameters[0], self.parameters[1])
                if self.parameters
                else values[0]
            )
        if self.function == "mask":
            return np.where(values[1] == 0, values[0].dtype.type(self.parameters[0]), values[0])
        if self.function == "dropout":
            probability, scale = self.parameters
            return np.where(_random(immediate) < probability * 2.0**32, np.float32(0), values[0] * np.float32(scale))
        if self.result.is_integer:
            values = [operand.astype(np.float64 if self._needs_floats else np.int64) for operand in values]
        number = int if self.result.is_integer and not self._needs_floats else float
        return FUNCTIONS[self.function](*values, *map(number, self.parameters))

    @property
    def _needs_floats(self) -> bool:
        return self.function not in ON_INTEGERS_TOO or not all(float(p).is_integer() for p in self.parameters)


def _random(seeds: np.ndarray) -> np.ndarray:
    """A uniform 32-bit number for each element, from one seed a tile."""
    state = seeds.view(np.uint32) + np.arange(TILE_ELEMENTS, dtype=np.uint32) * np.uint32(0x9E3779B9)
    for multiplier in (0x7FEB352D, 0x846CA68B):
        state = (state ^ state >> 16) * np.uint32(multiplier)
    return state ^ state >> 16
