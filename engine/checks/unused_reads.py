"""A library's reader may fill a block from beyond its tensor. It does not matter what it gets, if that goes nowhere."""

import numpy as np

from engine.checks.evidence import Evidence
from engine.events.tables import Act
from engine.explain.reach import reached
from engine.hardware.addresses import DST_BASE, is_dram, split_address


def are_unused(evidence: Evidence, rows: np.ndarray) -> bool:
    """Whether these actions are a library's reads, of which nothing outlives the launch or comes to a scalar load."""
    events, reads = evidence.events, evidence.events.actions[rows]
    if not (evidence.are_held_to_harm(rows) & (reads["act"] == Act.READ)).all():
        return False
    acts = events.actions["act"]
    # A launch that is too large to keep its links proves nothing.
    if (acts == Act.UNPACK).any() and not len(events.links):
        return False
    wanted = set(reads[["call", "target"]].tolist())
    firsts = {number for number, key in enumerate(events.writes[["issued", "target"]].tolist()) if key in wanted}
    nodes = np.array([evidence.chip.node_of[thread.core] for thread in events.threads])
    looks = events.actions[np.isin(acts, (Act.LOAD, Act.AWAIT_EQUAL, Act.AWAIT_AT_LEAST))]
    starts, ends = looks["source"], looks["source"] + looks["size"]
    for start, end in set(reached(events, nodes, firsts)):
        if not _is_scratch(evidence, start, end) or ((starts < end) & (start < ends)).any():
            return False
    return bool(firsts)


def _is_scratch(evidence: Evidence, start: int, end: int) -> bool:
    """In the coprocessor's registers, or in a CB that lies over no tensor."""
    (node, offset), cb = split_address(start), evidence.cb_at(start)
    if cb is None:
        return offset >= DST_BASE and not is_dram(node)
    return not cb.aliased and offset + end - start <= cb.end
