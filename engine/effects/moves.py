"""Rules that move bytes without reading them as numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.effects.effect import Arrays, Rule
from engine.effects.marks import DATA, STALE

_CONSTANT = np.zeros((1, 1, 1), np.uint8)


@dataclass(frozen=True)
class Copy(Rule):
    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        return sources[0]

    def mark(self, sources: Arrays, marks: Arrays, immediate: Any) -> np.ndarray:
        return marks[0]


@dataclass(frozen=True)
class Store(Rule):
    """Bytes that a kernel or the host supplies."""

    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        return immediate

    def mark(self, sources: Arrays, marks: Arrays, immediate: Any) -> np.ndarray:
        return _CONSTANT


@dataclass(frozen=True)
class ScalarStore(Store):
    """A value that a processor worked out from loads, which are its sources. It carries their marks."""

    def mark(self, sources: Arrays, marks: Arrays, immediate: Any) -> np.ndarray:
        merged = np.bitwise_or.reduce(np.concatenate(marks, axis=-1), axis=-1, keepdims=True)
        if len(sources) > 1 or sources[0].shape[-1] != immediate.shape[-1]:
            return merged
        # A word that is only copied may hold both data and padding.
        return np.where((sources[0] == immediate).all(axis=-1, keepdims=True), marks[0], merged)


@dataclass(frozen=True)
class Increment(Store):
    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        return (sources[0].view(np.uint32) + immediate.view(np.uint32)).view(np.uint8)


@dataclass(frozen=True)
class Expire(Copy):
    """Changes no byte. Data that a push hands over again, in the gaps between fresh writes, becomes stale."""

    def mark(self, sources: Arrays, marks: Arrays, immediate: Any) -> np.ndarray:
        return np.where(immediate & marks[0] & DATA, np.uint8(STALE), marks[0])


COPY, STORE, SCALAR_STORE, INCREMENT, EXPIRE = Copy(), Store(), ScalarStore(), Increment(), Expire()
