"""DST sections that a user's kernel overfills, or hands over out of turn.

A machine may have met such a fault as it ran, and then its own word stands.
"""

import numpy as np

from engine.checks.evidence import Evidence
from engine.events.states import DST, DST_ORDER, DstState, past_capacity
from engine.events.tables import NONE, Act

KIND = "dst-misuse"


def check_sections(evidence: Evidence) -> None:
    events = evidence.events
    if any(finding.kind == KIND for finding in evidence.findings):
        return
    if not any(thread.by_user and thread.role == "compute" for thread in events.threads):
        return
    rows = np.flatnonzero(events.actions["act"] == Act.OUT_OF_TURN)
    if len(rows):
        action = evidence.action(rows[0])
        missed = "tile_regs_wait" if action.thread.part == "pack" else "tile_regs_acquire"
        what = f"{action.name} comes without a {missed}, so math and the packer may be at work on the same tiles."
        evidence.set_explained(action.line)
        evidence.report(action, KIND, what, DST_ORDER)
    elif len(rows := np.flatnonzero(events.actions["act"] == Act.PAST_CAPACITY)):
        action = evidence.action(rows[0])
        core = events.cores[action.thread.core]
        evidence.set_explained(action.line)
        evidence.report(action, KIND, *past_capacity(action.name, action.value, core.dst_capacity, core.dst_bits))
    elif all(thread.finished for thread in events.threads):
        _check_endings(evidence)


def _check_endings(evidence: Evidence) -> None:
    events = evidence.events
    changes = events.changes[events.changes["key"] == (events.keys.index(DST) if DST in events.keys else NONE)]
    cores = np.array([evidence.chip.node_of[thread.core] for thread in events.threads])
    _, from_the_end = np.unique(cores[events.calls["thread"][changes["call"]]][::-1], return_index=True)
    for call, _, value in changes[::-1][from_the_end].tolist():
        state = events.values[value]
        if isinstance(state, DstState) and len(state.sections) > (1 if state.computing else 0):
            what = "The compute kernel ends with tiles in DST that it committed and never released."
            evidence.report(evidence.at_call(call), KIND, what, DST_ORDER)
            return
