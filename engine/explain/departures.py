"""How far a value that an op was given had already departed from the reference."""

from engine.explain.hops import Hop
from engine.recording.model import Recording

_WRONG_ELEMENT, _AFTER_A_FAULT = 2.0, 1.0


def may_depart(recording: Recording) -> bool:
    return bool(recording.errors) or (recording.comparison is not None and recording.comparison.first is not None)


def departure(recording: Recording, hop: Hop) -> float:
    """`hop` is where a chain leaves an op. The result is 0 for a value that is not known to be off."""
    snapshot, index = hop.place.tensor, hop.place.index
    if snapshot is None or index is None or snapshot.data_op < 0:
        return 0
    maker, spec = recording.ops[snapshot.data_op].on_chip(snapshot.chip), snapshot.spec
    wrong = maker.golden.wrong if maker.golden and maker.outputs[0].spec == spec else None
    if wrong is not None and wrong[spec.page_of(*spec.cell_of(index))]:
        return _WRONG_ELEMENT
    if maker.agreement and maker.agreement.departed:
        return _AFTER_A_FAULT + min(maker.agreement.error or 1, 1) / 2
    return _AFTER_A_FAULT if _follows_a_fault(recording, maker.index) else 0


def _follows_a_fault(recording: Recording, op: int) -> bool:
    """Whether an op, or any that its inputs came through, has an error finding."""
    first = min((finding.op for finding in recording.errors if finding.op is not None), default=op + 1)
    waiting, seen = [op], {op}
    while waiting:
        current = recording.ops[waiting.pop()]
        if current.faulty:
            return True
        makers = {snapshot.data_op for snapshot in current.inputs if snapshot.data_op >= first} - seen
        waiting += makers
        seen |= makers
    return False
