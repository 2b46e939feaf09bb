"""Math that makes each element of a DST tile from the same element of its operands."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from engine.effects import marks as marking
from engine.effects.effect import Arrays, Rule
from engine.effects.marks import DATA, PAD, SPOILED
from engine.effects.operands import Operand, into_dst
from engine.hardware import fpu
from engine.hardware.formats import FLOAT32, DataType
from engine.hardware.sfpu import FUNCTIONS
from engine.hardware.tiles import TILE_ELEMENTS


@dataclass(frozen=True)
class Elementwise(Rule):
    operands: tuple[Operand, ...]
    function: str
    result: DataType = FLOAT32
    rounding: str | None = None

    @property
    def output(self) -> DataType:
        return self.result

    @property
    def formats(self) -> tuple[DataType, ...]:
        return tuple(operand.dtype for operand in self.operands)

    @property
    def verb(self) -> str:
        return self.function

    def mark(self, sources: Arrays, marks: Arrays, immediate: Any) -> np.ndarray:
        if (mark := marking.common(*marks)) is not None:
            return np.full((1, 1, 1), mark, np.uint8)
        seen = [operand.marks(part) for operand, part in zip(self.operands, marks, strict=True)]
        if self.function == "mask":
            # Masked padding is still padding, but now has a value that sums and maxima ignore.
            seen[0] = np.where(self._values(sources)[1] == 0, seen[0] & PAD, seen[0])
        elif len(seen) > 1:
            ignored = self._ignored(self._values(sources), seen)
            seen[: len(ignored)] = [mark * ~drop for mark, drop in zip(seen, ignored, strict=False)]
        return marking.of_bytes(marking.pure(reduce(np.bitwise_or, seen)), self.result)

    def origins(self, element: int) -> list[np.ndarray]:
        return [np.array([operand.stored_at(element)]) for operand in self.operands]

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
            absorbs = isinstance(self, Fpu) or self.rounding is not None
            return [
                (absorbs | np.isfinite(own)) & (other == 0) & (theirs & SPOILED == 0) for own, _, other, theirs in sides
            ]
        if self.function == "add" and not any(operand.view for operand in self.operands):
            return [(own == 0) & (mark == PAD) & (theirs == DATA) for own, mark, _, theirs in sides]
        return ()


@dataclass(frozen=True)
class Fpu(Elementwise):
    """Copy, add, subtract or multiply. A third operand is DST, which the result is added to."""

    fidelity: fpu.MathFidelity = fpu.MathFidelity.HiFi4
    wormhole: bool = False

    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        if self.function == "copy":
            return into_dst(self._values(sources)[0], self.result, self.rounding)
        a, b, *earlier = (operand.view(np.float32) for operand in self._values(sources))
        mode = fpu.Mode(self.fidelity, self.rounding is None, self.wormhole)
        return fpu.elementwise(self.function, a, b, earlier[0] if earlier else None, mode).view(np.uint8)


@dataclass(frozen=True)
class Sfpu(Elementwise):
    parameters: tuple[float, ...] = ()

    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        return into_dst(self.compute(self._values(sources), immediate), self.result, self.rounding)

    def compute(self, values: Arrays, immediate: Any) -> np.ndarray:
        if self.function == "typecast":
            return (
                values[0].astype(np.float64).clip(self.parameters[0], self.parameters[1])
                if self.parameters
                else values[0]
            )
        if self.function == "mask":
            return np.where(values[1] == 0, values[0].dtype.type(self.parameters[0]), values[0])
        if self.function == "rand":
            low, span = map(np.float32, self.parameters)
            return low + span * ((_random(immediate) >> 8).astype(np.float32) * np.float32(2.0**-24))
        if self.function == "dropout":
            probability, scale = self.parameters
            return np.where(_random(immediate) < probability * 2.0**32, np.float32(0), values[0] * np.float32(scale))
        if self.function == "multiply" and self.rounding and len(values) == 2 and not self.result.is_integer:
            # With a 16-bit DST the vendor's product follows the FPU, where 0 × inf is 0.
            return np.where((values[0] == 0) | (values[1] == 0), np.float32(0), values[0] * values[1])
        if self.result.is_integer:
            values = [operand.astype(np.float64 if self._needs_floats else np.int64) for operand in values]
        number = int if self.result.is_integer and not self._needs_floats else float
        return FUNCTIONS[self.function].compute(*values, *map(number, self.parameters))

    @property
    def _needs_floats(self) -> bool:
        return not FUNCTIONS[self.function].integers or not all(float(p).is_integer() for p in self.parameters)


def _random(seeds: np.ndarray) -> np.ndarray:
    """A uniform 32-bit number for each element, from one seed a tile."""
    state = seeds.view(np.uint32) + np.arange(TILE_ELEMENTS, dtype=np.uint32) * np.uint32(0x9E3779B9)
    for multiplier in (0x7FEB352D, 0x846CA68B):
        state = (state ^ state >> 16) * np.uint32(multiplier)
    return state ^ state >> 16
