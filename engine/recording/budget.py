"""Keeps a recording under its cap by dropping the detail of ops: the oldest first, and those that were chosen last."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import replace

from engine import limits
from engine.recording.model import Op, Part, Recording

_BYTES_AN_OP = 6000
_PROTECTED_FINDINGS = 8  # The ops of the first findings keep their detail.
_NOTE = "To keep the recording under"


def _weight(op: Op) -> int:
    """What dropping it would free."""
    snapshots = [*op.outputs, *(snapshot for launch in op.launches for snapshot in launch.outputs)]
    goldens = filter(None, (one.golden for one in op.parts or (op,)))
    arrays = [snapshot.pages for snapshot in snapshots] + [
        array for one in goldens for array in (one.values, one.wrong)
    ]
    weight = _BYTES_AN_OP + sum({id(array): array.nbytes for array in arrays if array is not None}.values())
    return weight + sum(launch.held_bytes if launch.make_events else launch.events.nbytes for launch in op.launches)


def drop_detail(op: Op) -> None:
    op.launches, op.dropped = [], True
    holders: list[Op | Part] = [op, *op.parts]
    for holder in holders:
        holder.golden = None
        for snapshots in (holder.inputs, holder.outputs):
            snapshots[:] = [replace(snapshot, pages=None, unset=False) for snapshot in snapshots]


def without_detail(recording: Recording, dropped: Iterable[Op]) -> Recording:
    """A copy in which these ops are only listed. The recording itself loses nothing."""
    ops = list(recording.ops)
    for op in dropped:
        parts = tuple(replace(part, inputs=list(part.inputs), outputs=list(part.outputs)) for part in op.parts)
        ops[op.index] = replace(op, inputs=list(op.inputs), outputs=list(op.outputs), parts=parts)
        drop_detail(ops[op.index])
    return replace(recording, ops=ops)


class Budget:
    """The ops in `keep` stay whole, from its first on, for as long as they alone fit under the cap."""

    def __init__(self, recording: Recording, keep: range = range(0)) -> None:
        self._recording, self._keep = recording, keep
        # The weight of each op that may still be dropped, oldest first.
        self._others: OrderedDict[int, int] = OrderedDict()
        self._chosen: OrderedDict[int, int] = OrderedDict()
        self._total = 0
        self._last_dropped = -1
        self._kept_end = keep.stop

    def add(self, op: Op) -> None:
        """The newest op always stays, since the script may still fail on what it made."""
        weight = _weight(op)
        self._total += weight
        while self._total - (0 if self._others else weight) > limits.RECORDING_BYTES and (self._others or self._chosen):
            number, freed = self._others.popitem(last=False) if self._others else self._chosen.popitem()
            self._total -= freed
            self._drop(self._recording.ops[number])
        if not any(finding.op == op.index for finding in self._recording.findings[:_PROTECTED_FINDINGS]):
            (self._chosen if self._keep.start <= op.index < self._kept_end else self._others)[op.index] = weight

    def _drop(self, op: Op) -> None:
        drop_detail(op)
        self._last_dropped = max(self._last_dropped, op.index)
        if op.index in self._keep:
            self._kept_end = min(self._kept_end, op.index)
        notes = self._recording.notes
        notes[:] = [*(note for note in notes if not note.startswith(_NOTE)), self._note()]

    def _note(self) -> str:
        first, end = self._keep.start, self._kept_end
        spared = f", but for ops {first} to {end - 1}" if first < min(end, self._last_dropped) else ""
        cut = f" The chosen ops from {end} on did not fit." if end < self._keep.stop else ""
        return (
            f"{_NOTE} {limits.RECORDING_BYTES >> 20:,} MiB, the steps and contents of ops up to number "
            f"{self._last_dropped} were dropped{spared}.{cut} Every op is still listed, and every finding is kept. "
            "--keep FIRST-LAST chooses ops to keep."
        )
