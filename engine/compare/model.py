"""The tensors that ttnn's ops have made, and which came from which. They outlive the recording's own copies."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from engine import limits
from engine.compare.measure import Fingerprint, error_between, fingerprint
from engine.compare.readings import WHOLE, Reading, Spread, stacked
from engine.compare.reference import NOT_FROM_TTNN
from engine.compare.sketches import Sketch, Spool, sketch_of
from engine.hardware.formats import DataType
from engine.recording.model import Op
from engine.recording.snapshots import Snapshot, same_bits
from engine.runtime.reading_back import GIVES_VALUES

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
    # On a mesh, `shape` is a shard's. If the chips' values differ, `sketch` becomes that of the reading that fits.
    spread: Spread | None = None
    reading: Reading = WHOLE
    best_replica: int | None = None  # If they differ and should not, the position of the one that is nearest to torch.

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
        self._of_shards: dict[Result, list[Fingerprint]] = {}
        self._is_replaying = False
        self.refused: list[Result] = []  # The inputs of the last op, if that has raised an error.

    def add(self, op: Op) -> None:
        """The op has just ended."""
        was_trace, self._is_replaying = self._is_replaying, False
        parts = op.parts or (op,)
        inputs = [one for part in parts for one in part.inputs]
        self.refused = self._results_in(inputs) if op.error else []
        if op.error or was_trace:
            return
        if op.name in GIVES_VALUES:
            for parent in self._results_in(inputs):
                parent.is_read = True
                self.last_read = parent.original.number
                for marks in (parent.fingerprint, *self._of_shards.get(parent, ())):
                    self._read[marks] = parent.original.number
                    self._read_sizes.add(marks[0])
            return
        # An op that returns nothing may have written to a tensor that it was given.
        written = {one.buffer: one for launch in op.launches for one in launch.outputs}
        # A collective may give only some chips a result.
        outputs = [one for part in parts if part.verdict or not op.verdict for one in part.outputs]
        self._add_results(op, inputs, outputs or written.values())
        for part in parts:
            if part.golden and part.golden.wrong is None and part.outputs[0].spec.volume > limits.GOLDEN_ELEMENTS:
                part.golden.values = None

    def add_replayed(self, op: Op, inputs: Iterable[Snapshot], outputs: Iterable[Snapshot]) -> None:
        """A trace has run what this op captured."""
        self._is_replaying = True
        self._add_results(op, inputs, outputs)

    def _results_in(self, snapshots: Iterable[Snapshot]) -> list[Result]:
        return list(dict.fromkeys(filter(None, (self._latest.get(_home(one)) for one in snapshots))))

    def _add_results(self, op: Op, inputs: Iterable[Snapshot], outputs: Iterable[Snapshot]) -> None:
        parents = self._results_in(inputs)
        for shards in _by_tensor(outputs):
            if any(one.pages is None or one.unset is True or not one.spec.volume for one in shards):
                for one in shards:
                    self._latest.pop(_home(one), None)
            else:
                self._latest |= dict.fromkeys(map(_home, shards), self._add_result(op, shards, parents))

    def source_of(self, values: np.ndarray) -> int:
        """The number of the result that these values were read back from."""
        if values.size not in self._read_sizes:
            return NOT_FROM_TTNN
        return self._read.get(fingerprint(values), NOT_FROM_TTNN)

    def _add_result(self, op: Op, shards: list[Snapshot], parents: list[Result]) -> Result:
        snapshot = shards[0]
        values, spec = snapshot.values(), snapshot.spec
        is_spread = not all(same_bits(one.raw, snapshot.raw) for one in shards[1:])
        marks = fingerprint(values)
        each = [marks, *(fingerprint(one.values()) if is_spread else marks for one in shards[1:])]
        alike = (one for one in parents if (one.fingerprint, one.dtype) == (marks, spec.dtype))
        copied = next((one for one in alike if set(self._of_shards.get(one, [marks])[: len(each)]) == set(each)), None)
        is_constant = not (copied.original.parents if copied else parents)
        parents = [copied] if copied else list(parents)
        sketch = sketch_of(values) if is_spread else self._spool.keep(values, is_constant)
        own = 0.0 if copied else own_error(op.on_chip(snapshot.chip), snapshot, values)
        result = Result(len(self.results), op, spec.shape, spec.dtype, sketch, marks, parents, own, _home(snapshot))
        result.copied = copied and copied.original
        if is_spread:
            result.spread = Spread.of(stacked(op, shards), [one.chip or 0 for one in shards], self._spool)
        if len(shards) > 1:
            # A composer reads them back all together.
            size, total, squares = map(sum, zip(*each, strict=True))
            self._of_shards[result] = [*each, (size, total, squares)]
        for parent in parents:
            parent.children.append(result)
        self.results.append(result)
        return result


def _by_tensor(snapshots: Iterable[Snapshot]) -> list[list[Snapshot]]:
    """Each tensor's shards, which have the same address on every chip."""
    found: dict[object, list[Snapshot]] = {}
    counts = Counter[object]()
    for one in snapshots:
        place = (one.buffer and (one.buffer.pages.in_dram, one.buffer.address), one.spec)
        counts[place, one.chip] += 1
        found.setdefault((place, counts[place, one.chip]), []).append(one)
    return list(found.values())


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
