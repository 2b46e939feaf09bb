"""An op's result beside what it should have been."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.hardware import codec
from engine.placement.spec import TensorSpec
from engine.recording.model import Op, Recording
from engine.recording.snapshots import Snapshot


@dataclass(eq=False)
class ResultAndGolden:
    """Every array has one row for each logical row of the result, and no padding."""

    output: Snapshot
    expected: np.ndarray | None  # None if there is nothing to compare with.
    wrong: np.ndarray | None  # None if no element is over its budget, or none was judged.

    @cached_property
    def result(self) -> np.ndarray:
        return _logical(self.output.spec, codec.unpack(self.output.raw, self.output.spec.dtype))

    @cached_property
    def difference(self) -> np.ndarray | None:
        """Its size. The packer turns NaN into inf, so those do not differ; a NaN is infinitely far from a number."""
        if self.expected is None:
            return None
        kind = np.float64 if self.output.spec.dtype.is_integer else np.float32
        with np.errstate(all="ignore"):
            sizes = np.subtract(self.result, self.expected, dtype=kind)
            np.abs(sizes, out=sizes)
            if (undefined := np.isnan(sizes)).any():
                got, wanted = self.result[undefined], self.expected[undefined]
                sizes[undefined] = np.where(np.isfinite(got) | np.isfinite(wanted), np.inf, 0)
        return sizes


def _logical(spec: TensorSpec, elements: np.ndarray) -> np.ndarray:
    return spec.unpad(spec.arrange(elements)).reshape(-1, spec.shape_2d[-1])


def logical_rows(spec: TensorSpec) -> np.ndarray:
    """The row of the padded matrix that each logical row is."""
    return np.flatnonzero(spec.is_logical(np.arange(spec.matrix_shape[0]), 0))


def against_golden(op: Op) -> ResultAndGolden | None:
    """None for an op that left no values."""
    if op.dropped or not op.outputs or not op.outputs[0].spec.volume:
        return None
    found, golden, spec = ResultAndGolden(op.outputs[0], None, None), op.golden, op.outputs[0].spec
    if golden is not None and golden.exact:
        found.expected = found.result
    elif golden is not None and golden.values is not None:
        found.expected = _logical(spec, golden.values)
        found.wrong = None if golden.wrong is None else _logical(spec, golden.wrong)
    return found


def counterpart(recording: Recording, op: Op, other: Recording) -> Op | None:
    """The op of another run that does the same job: the same call of the same function, or else its last call."""
    earlier = sum(one.name == op.name for one in recording.ops[: op.index])
    namesakes = [one for one in other.ops if one.name == op.name]
    return namesakes[min(earlier, len(namesakes) - 1)] if namesakes else None
