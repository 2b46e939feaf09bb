"""Keeps a recording under its cap by dropping the detail of the oldest ops."""

from dataclasses import replace

from engine import limits
from engine.recording.model import Op, Recording

_BYTES_AN_OP = 6000
_PROTECTED_OPS = 8  # the first with findings keep their detail
_NOTE = "To keep the recording under"


def _weight(op: Op) -> int:
    snapshots = [*op.outputs, *(snapshot for launch in op.launches for snapshot in launch.outputs)]
    arrays = [snapshot.pages for snapshot in snapshots] + ([op.golden.values] if op.golden else [])
    weight = _BYTES_AN_OP + sum({id(array): array.nbytes for array in arrays if array is not None}.values())
    for launch in op.launches:
        weight += launch.held_bytes if launch.make_events else launch.events.nbytes
    return weight


class Budget:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._droppable: dict[int, int] = {}
        self._total = 0

    def add(self, op: Op) -> None:
        weight = _weight(op)
        self._total += weight
        if not any(finding.op == op.index for finding in self._recording.findings[:_PROTECTED_OPS]):
            self._droppable[op.index] = weight
        while self._total > limits.RECORDING_BYTES and (oldest := next(iter(self._droppable), op.index)) != op.index:
            self._total -= self._droppable.pop(oldest)
            self._drop(self._recording.ops[oldest])

    def _drop(self, op: Op) -> None:
        op.launches, op.dropped, op.golden = [], True, None
        for snapshots in (op.inputs, op.outputs):
            snapshots[:] = [replace(snapshot, pages=None, unset=False) for snapshot in snapshots]
        notes = self._recording.notes
        notes[:] = [note for note in notes if not note.startswith(_NOTE)]
        notes.append(
            f"{_NOTE} {limits.RECORDING_BYTES >> 20:,} MiB, the steps and contents of ops up to number {op.index} "
            "were dropped. Every op is still listed, and every finding is kept."
        )
