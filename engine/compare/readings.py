"""The ways in which the shards of a mesh's tensor may make up a torch tensor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from engine.compare.sketches import Sketch, Spool, sketch_of
from engine.recording.model import Op
from engine.recording.snapshots import Snapshot

REPLICATED, PARTIAL = "replicated", "a partial sum"
Way = int | str  # Along one axis of the mesh: the dimension that is sharded, or one of the two above.


class Reading(NamedTuple):
    ways: tuple[Way, ...]  # Down the mesh's rows, and across its columns.
    replica: int = 0  # The one that stands for all.

    def of(self, shards: np.ndarray) -> np.ndarray:
        """`shards` has the mesh's two axes before the tensor's own."""
        if self.ways == (REPLICATED, REPLICATED):
            return shards[np.unravel_index(self.replica, shards.shape[:2])]
        down, across = self.ways
        return _joined([_joined(row, across) for row in shards], down)

    @property
    def dims(self) -> set[int]:
        return {way for way in self.ways if isinstance(way, int)}

    def __str__(self) -> str:
        ways = [f"sharded along dim {way}" if isinstance(way, int) else way for way in dict.fromkeys(self.ways)]
        return " and ".join(way for way in ways if way != REPLICATED) or REPLICATED


WHOLE = Reading((REPLICATED, REPLICATED))


def _joined(shards: Sequence[np.ndarray], way: Way) -> np.ndarray:
    if isinstance(way, int):
        return np.concatenate(shards, way)
    return np.sum(shards, axis=0) if way == PARTIAL else shards[0]


def readings_of(shards: np.ndarray, any_way: bool = False) -> Iterator[Reading]:
    """Unless `any_way` is set, chips that hold the same are taken for replicas."""
    shape = shards.shape[2:]
    # Dimensions of one that follow one another all give the same.
    dims = [dim for dim in reversed(range(len(shape))) if shape[dim : dim + 2] != (1, 1)]

    def ways(axis: int) -> list[Way]:
        is_alike = all(
            np.array_equal(one, shards.take(0, axis), equal_nan=True) for one in shards.swapaxes(0, axis)[1:]
        )
        others: list[Way] = [*dims, PARTIAL] if not is_alike or (any_way and shards.shape[axis] > 1) else []
        return [*[REPLICATED] * is_alike, *others]

    return map(Reading, product(ways(0), ways(1)))


@np.errstate(all="ignore")
def stacked(op: Op, shards: Sequence[Snapshot]) -> np.ndarray:
    rows = len({part.place[0] for part in op.parts}) if len(shards) == len(op.parts) else 1
    values = np.stack([np.atleast_1d(one.values()).astype(np.float32) for one in shards])
    return values.reshape(rows if len(shards) % rows == 0 else 1, -1, *values.shape[1:])


@dataclass(eq=False)
class Spread:
    """A tensor whose chips hold different values. Which reading is meant is known only once torch's have been seen."""

    chips: list[int]
    shape: tuple[int, ...]  # With the mesh's axes.
    kept: Sketch
    samples: dict[Reading, Sketch]
    replicas: list[Sketch]

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, shards: np.ndarray, chips: list[int], spool: Spool) -> "Spread":
        samples = {reading: sketch_of(reading.of(shards)) for reading in readings_of(shards)}
        replicas = [sketch_of(one) for row in shards for one in row]
        return cls(chips, shards.shape, spool.keep(shards, is_constant=False), samples, replicas)

    def shards(self, spool: Spool) -> np.ndarray | None:
        values = spool.values(self.kept)
        return None if values is None else values.reshape(self.shape)

    @np.errstate(all="ignore")
    def sketch(self, reading: Reading, spool: Spool, is_constant: bool = False) -> Sketch:
        if (shards := self.shards(spool)) is not None:
            return spool.keep(reading.of(shards), is_constant)
        return self.samples.get(reading) or self.replicas[reading.replica]
