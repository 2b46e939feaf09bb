"""An op across a mesh: which chips hold the same values, and the packets between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.events.tables import BY_FABRIC
from engine.hardware.addresses import NODE_SHIFT, chip_of
from engine.recording.model import Op
from engine.recording.snapshots import Snapshot, same_bits


class Packets(NamedTuple):
    """One entry for each write or increment that has crossed the fabric, in the order of their steps."""

    steps: np.ndarray
    senders: np.ndarray
    receivers: np.ndarray
    sizes: np.ndarray

    def until(self, step: int) -> "Packets":
        count = self.steps.searchsorted(step, side="right")
        return Packets(*(column[:count] for column in self))


def packets_of(op: Op) -> Packets:
    columns = [np.zeros((4, 0), np.int64)]
    for launch in op.launches:
        events = launch.events
        if len(sent := events.actions[events.actions["noc"] & BY_FABRIC != 0]):
            senders = np.array([thread.core.chip for thread in events.threads])[events.calls["thread"][sent["call"]]]
            receivers = chip_of(sent["target"] >> NODE_SHIFT)
            columns.append(np.stack([launch.step_of_call(sent["call"]), senders, receivers, sent["size"]]))
    table = np.concatenate(columns, axis=1)
    return Packets(*table[:, table[0].argsort(kind="stable")])


def shard_numbers(snapshots: Sequence[Snapshot | None]) -> list[int | None]:
    """Chips that hold the same bytes have the same number. None is for a chip that holds none."""
    distinct: list[np.ndarray] = []
    numbers: list[int | None] = []
    for pages in (one.pages if one else None for one in snapshots):
        if pages is None:
            numbers.append(None)
            continue
        numbers.append(next((n for n, other in enumerate(distinct) if same_bits(pages, other)), len(distinct)))
        distinct += [pages] * (numbers[-1] == len(distinct))
    return numbers


def shard_names(numbers: Sequence[int | None]) -> list[str]:
    is_replicated = len(numbers) > 1 and set(numbers) == {0}
    return ["" if number is None else "copy" if is_replicated else f"shard {number}" for number in numbers]


def mesh_shape(op: Op) -> tuple[int, int]:
    rows, columns = (max(part.place[axis] for part in op.parts) + 1 for axis in range(2))
    return rows, columns
