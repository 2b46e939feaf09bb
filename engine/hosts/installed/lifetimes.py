"""Tensors that outlive their memory. ttnn still takes a view for allocated when its base has been freed."""

from collections.abc import Sequence

from engine.checks import lifetimes
from engine.hosts.installed.tensors.allocations import Allocation, Lease, Ledger
from engine.hosts.installed.tensors.objects import Seen
from engine.recording.findings import ERROR, Finding
from engine.recording.model import Op
from engine.recording.snapshots import Snapshot


class Lifetimes:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._leases: dict[int, Lease] = {}  # By ttnn's id of each tensor that an op has returned.

    def note_returned(self, tensors: Sequence[Seen]) -> None:
        for seen in tensors:
            if (
                seen.place
                and (allocation := self._ledger.live.get((seen.chips[0], *seen.place)))
                and all(seen.told.shape)
            ):
                self._leases[seen.tensor.tensor_id] = allocation.lease

    def stale_among(self, tensors: Sequence[Seen]) -> tuple[Seen, Lease] | None:
        leases = ((seen, self._leases.get(seen.tensor.tensor_id)) for seen in tensors if seen.place)
        return next(
            ((seen, lease) for seen, lease in leases if lease and lease.freed and lease.place == seen.place), None
        )

    def use_after_free(self, op: Op, reader: str, seen: Seen, lease: Lease) -> Finding:
        assert lease.freed is not None
        in_dram, address = lease.place
        owners = (one for one in self._ledger.between(in_dram, address, address + 1) if one.chip == seen.chips[0])
        owner = next((one.contents.buffer for one in owners if one.contents), None)
        return lifetimes.use_after_free(op, reader, seen.told.describe(), lease.freed, owner)

    def note_read(self, op: Op, allocation: Allocation, snapshot: Snapshot) -> None:
        """What a trace has overwritten does harm once it is used."""
        if allocation.damage is not None and allocation.damage[0] is snapshot.pages and "copy_host" not in op.name:
            finding, allocation.damage = allocation.damage[1], None
            finding.severity, finding.what = ERROR, f"{finding.what} {op.describe()} then reads it."
