"""Which operand of a wrong element is likeliest to be at fault, when nothing says what each should have been.

An input that was only copied, from the place that the output's own place calls for, is right. So the fault lies where
an input is from another place, or where the kernel supplies a value of its own, or else in what it has calculated.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import accumulate

from engine.explain.hops import FAN_IN, ORIGIN, Cursor, Hop
from engine.recording.model import Op
from engine.recording.snapshots import Snapshot

_MOST_BRANCHES = 24  # For one operand.


class Suspicion(IntEnum):
    NONE = 0
    CALCULATED = 1
    SUPPLIED = 2  # A constant other than 0 and 1.
    MISPLACED = 3  # Or it is a zero that the compute kernel left where it had no result.


@dataclass
class WrongElement:
    """The element of an op's output that a chain is explaining, and the chain's hops within that op."""

    op: Op
    index: tuple[int, ...]
    hops: list[Hop] = field(default_factory=list)

    @property
    def is_users(self) -> bool:
        """A library's kernels may rearrange their inputs in any way."""
        return any(launch.by_user for launch in self.op.launches)

    @property
    def sums(self) -> int:
        return sum(hop.kind == FAN_IN for hop in self.hops)

    def is_out_of_line(self, hop: Hop, sums: int) -> bool:
        """Each sum on the way frees one dimension."""
        tensor, index = hop.place.tensor, hop.place.index
        if tensor is None or index is None or hop.core is not None:
            return False
        shape = self.op.outputs[0].spec.shape
        own = [*zip(shape, self.index, strict=True)][::-1] + [(1, 0)] * len(index)
        theirs = [*zip(tensor.spec.shape, index, strict=True)][::-1]
        pairs = list(zip(theirs, own, strict=False))
        # Where sizes differ by more than the sums explain, the kernel rearranges its input on purpose.
        resized = sum(size not in (1, wanted) for (size, _), (wanted, _) in pairs)
        moved = sum(size == wanted and at != own_at for (size, at), (wanted, own_at) in pairs)
        return resized <= sums < resized + moved

    def suspicion(self, branch: Callable[[Cursor], list[Hop]], cursor: Cursor) -> Suspicion:
        """The worst that lies behind an operand, within the op."""
        worst, waiting = Suspicion.NONE, [(cursor, self.sums)]
        for _ in range(_MOST_BRANCHES):
            if not waiting or worst is Suspicion.MISPLACED:
                break
            cursor, sums = waiting.pop(0)
            hops = branch(cursor)
            counts = [sums + count for count in accumulate(hop.kind == FAN_IN for hop in hops)]
            worst = max(worst, self._of_origin(hops[-1], counts[-1]), Suspicion(any(hop.calculates for hop in hops)))
            for hop, count in zip(hops, counts, strict=True):
                waiting += [(one.cursor, count) for one in hop.operands if not one.followed]
        return worst

    def _of_origin(self, hop: Hop, sums: int) -> Suspicion:
        if self.is_out_of_line(hop, sums) or hop.is_blank:
            return Suspicion.MISPLACED
        is_supplied = hop.kind == ORIGIN and hop.core is not None and hop.value not in (0, 1)
        return Suspicion.SUPPLIED if is_supplied else Suspicion.NONE


def wrong_element(op: Op, snapshot: Snapshot, index: tuple[int, ...]) -> WrongElement | None:
    op = op.on_chip(snapshot.chip)
    spec, wrong = snapshot.spec, op.golden.wrong if op.golden else None
    if wrong is None or op.outputs[0].spec != spec or op.outputs[0].buffer is not snapshot.buffer:
        return None
    return WrongElement(op, index) if wrong[spec.page_of(*spec.cell_of(index))] else None
