"""A tensor as a whole: the ops that make and use it, and what its values are like."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from engine.hardware import codec
from engine.recording.model import Op
from engine.recording.snapshots import Snapshot

BINS = 16
_SAMPLED_ELEMENTS = 1 << 14


def identity(snapshot: Snapshot) -> Hashable:
    """It is the same for every op that sees the same values as the same tensor."""
    return snapshot.buffer, snapshot.data_op, snapshot.spec.shape


class Dataflow:
    def __init__(self, ops: Sequence[Op]) -> None:
        self._producers: dict[Hashable, int] = {}
        self._consumers: dict[Hashable, list[int]] = defaultdict(list)
        for op in ops:
            parts = op.parts or (op,)
            for key in dict.fromkeys(identity(one) for part in parts for one in part.inputs):
                self._consumers[key].append(op.index)
            for key in (identity(one) for part in parts for one in part.outputs):
                self._producers.setdefault(key, op.index)

    def producer(self, snapshot: Snapshot) -> int | None:
        number = self._producers.get(identity(snapshot), snapshot.data_op)
        return number if number >= 0 else None

    def consumers(self, snapshot: Snapshot) -> list[int]:
        return self._consumers.get(identity(snapshot), [])


class Statistics(NamedTuple):
    """Padding is left out. All but the counts are of the finite values."""

    elements: int
    infinite: int
    not_a_number: int
    zeros: int
    lowest: float = 0
    highest: float = 0
    mean: float = 0
    deviation: float = 0
    histogram: tuple[int, ...] = ()  # Its bins divide the range evenly. It is empty if no value is finite.


def statistics_of(snapshot: Snapshot) -> Statistics:
    with np.errstate(invalid="ignore"):
        values = snapshot.values().astype(np.float64).ravel()
    finite = values[np.isfinite(values)]
    not_a_number = int(np.isnan(values).sum())
    counts = values.size, values.size - finite.size - not_a_number, not_a_number, int((values == 0).sum())
    if not finite.size:
        return Statistics(*counts)
    lowest, highest = float(finite.min()), float(finite.max())
    histogram = np.histogram(finite, BINS)[0].tolist() if lowest < highest else [finite.size]
    return Statistics(*counts, lowest, highest, float(finite.mean()), float(finite.std()), tuple(histogram))


class OwnError(NamedTuple):
    share: float  # The root mean square of the differences from the golden, as a share of that of the golden.
    is_sampled: bool


def own_error(op: Op) -> OwnError | None:
    """Of an op's first output, on the op's own inputs. A large output is sampled, unless some of it is wrong."""
    golden = op.golden
    if golden is None or not op.outputs or op.outputs[0].pages is None or not op.outputs[0].spec.volume:
        return None
    if golden.values is None:
        return OwnError(0, False) if golden.exact else None
    spec = op.outputs[0].spec
    stride = spec.page_count * spec.page_elements // _SAMPLED_ELEMENTS | 1 if golden.wrong is None else 1
    pages = np.arange(0, spec.page_count, stride)
    is_data = spec.logical_elements(pages)
    with np.errstate(all="ignore"):
        sides = codec.unpack(op.outputs[0].raw[pages], spec.dtype), golden.values[pages]
        got, wanted = (side[is_data].astype(np.float64) for side in sides)
        counts = np.isfinite(got) | np.isfinite(wanted)
        difference, size = (np.sqrt(np.square(side[counts]).sum()) for side in (got - wanted, wanted))
        return OwnError(float(np.nan_to_num(difference / size, nan=np.inf)) if difference else 0, stride > 1)
