"""The tensors that ttnn's ops have made, and which came from which. They outlive the recording's own copies."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from engine import limits
from engine.compare.measure import Fingerprint, error_between, fingerprint
from engine.compare.reference import NOT_FROM_TTNN
from engine.compare.sketches import Sketch, Spool
from engine.hardware.formats import DataType
from engine.recording.model import Op
from engine.recording.snapshots import Snapshot

READS_BACK = re.compile(r"to_torch.*|to_numpy|to_list|tolist|item")
_SELECTS = re.compile(r"split|chunk|slice|getitem|concat|pad|repeat|expand|heads|cache")


@dataclass(eq=False)
class Result:
    number: int
    op: Op
    shape: tuple[int, ...]
    dtype: DataType
    sketch: Sketch
    fingerprint: Fingerprint
    parents: list[Result]
    own: float | None  # Its error against its golden.
    home: object  # The same for results that lie in one buffer.
    copied: Result | None = None  # The first result that had the same values, in whatever order.
    is_read: bool = False
    children: list[Result] = field(default_factory=list)

    @property
    def original(self) -> Result:
        return self.copied or self

    @property
    def only_moves(self) -> bool:
        return self.copied is not None or bool(_SELECTS.search(self.op.name))


class Model:
    def __init__(self, spool: Spool) -> None:
        self.results: list[Result] = []
        self.last_read = NOT_FROM_TTNN
        self._spool = spool
        self._latest: dict[object, Result] = {}
        self._read: dict[Fingerprint, int] = {}
        self._read_sizes: set[int] = set()
        self._is_replaying = False

    def add(self, op: Op) -> None:
        """The op has just ended."""
        was_trace, self._is_replaying = self._is_replaying, False
        if op.error or was_trace:
            return
        if READS_BACK.fullmatch(op.name):
            for parent in self._results_in(op.inputs):
                parent.is_read = True
                self.last_read = self._read[parent.fingerprint] = parent.original.number
                self._read_sizes.add(parent.sketch.size)
            return
        # An op that returns nothing may have written to a tensor that it was given.
        written = {one.buffer: one for launch in op.launches for one in launch.outputs}
        self._add_results(op, op.inputs, op.outputs or written.values())
        if op.golden and op.golden.wrong is None and op.outputs[0].spec.volume > limits.GOLDEN_ELEMENTS:
            op.golden.values = None

    def add_replayed(self, op: Op, inputs: Iterable[Snapshot], outputs: Iterable[Snapshot]) -> None:
        """A trace has run what this op captured."""
        self._is_replaying = True
        self._add_results(op, inputs, outputs)

    def _results_in(self, snapshots: Iterable[Snapshot]) -> list[Result]:
        return list(dict.fromkeys(filter(None, (self._latest.get(_home(one)) for one in snapshots))))

    def _add_results(self, op: Op, inputs: Iterable[Snapshot], outputs: Iterable[Snapshot]) -> None:
        parents = self._results_in(inputs)
        for snapshot in outputs:
            if snapshot.pages is None or snapshot.unset is True or not snapshot.spec.volume:
                self._latest.pop(_home(snapshot), None)
            else:
                self._latest[_home(snapshot)] = self._add_result(op, snapshot, parents)

    def source_of(self, values: np.ndarray) -> int:
        """The number of the result that these values were read back from."""
        if values.size not in self._read_sizes:
            return NOT_FROM_TTNN
        return self._read.get(fingerprint(values), NOT_FROM_TTNN)

    def _add_result(self, op: Op, snapshot: Snapshot, parents: list[Result]) -> Result:
        values, spec = snapshot.values(), snapshot.spec
        marks = fingerprint(values)
        copied = next((one for one in parents if (one.fingerprint, one.dtype) == (marks, spec.dtype)), None)
        is_constant = not (copied.original.parents if copied else parents)
        parents = [copied] if copied else list(parents)
        sketch = self._spool.keep(values, is_constant)
        own = 0.0 if copied else own_error(op, snapshot, values)
        result = Result(len(self.results), op, spec.shape, spec.dtype, sketch, marks, parents, own, _home(snapshot))
        result.copied = copied and copied.original
        for parent in parents:
            parent.children.append(result)
        self.results.append(result)
        return result


def _home(snapshot: Snapshot) -> object:
    return snapshot.buffer or snapshot.data_op


def own_error(op: Op, snapshot: Snapshot, values: np.ndarray) -> float | None:
    golden, spec = op.golden, snapshot.spec
    if golden is not None and golden.exact:
        return 0.0
    if golden is None or golden.values is None or not op.outputs or snapshot is not op.outputs[0]:
        return None
    if golden.values.shape != (spec.page_count, spec.page_elements):
        return None
    return error_between(values, spec.unpad(spec.arrange(golden.values)))
