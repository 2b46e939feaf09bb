"""In a deadlock on a mesh: which other chip a wait is for, and the chain that such waits make."""

from collections.abc import Sequence

import numpy as np

from engine.checks.evidence import Action, Evidence
from engine.events.log import Thread
from engine.events.tables import BY_FABRIC, Act
from engine.hardware.addresses import NODE_SHIFT, OFFSET_MASK, chip_of

Edge = tuple[Action, Thread]  # A wait, and the thread of another chip that it is for.


def signallers(evidence: Evidence, wait: Action, senders: Sequence[int]) -> list[int]:
    """The likeliest first. Of a word that nobody has signalled, they are the threads that were given its address."""
    threads, here = evidence.events.threads, wait.thread.core
    if senders:
        found = [worker for n in senders for worker in (_workers_of(evidence, n) if threads[n].is_mux else [n])]
    else:
        offset = wait.source & OFFSET_MASK
        found = [n for n, one in enumerate(threads) if _is_given(one, offset) and one.role != "compute"]
    afar = [n for n in dict.fromkeys(found) if threads[n].core.chip != here.chip]
    if senders or not afar:
        return sorted(afar, key=lambda n: threads[n].finished)

    # A worker most often signals the core in its own place, on a neighbour that it already sends to.
    talkers = evidence.threads_of(_packets_to(evidence, here.chip))
    chips = {threads[n].core.chip for n in talkers}

    def unlikeness(n: int) -> tuple[bool, ...]:
        core = threads[n].core
        return core.chip not in chips, core.on_chip(0) != here.on_chip(0)

    best = min(map(unlikeness, afar))
    return [n for n in afar if unlikeness(n) == best]


def _is_given(thread: Thread, offset: int) -> bool:
    return offset in thread.runtime_args or any(str(offset) in text.split(", ") for text in thread.constants.values())


def _packets_to(evidence: Evidence, chip: int) -> np.ndarray:
    actions = evidence.events.actions
    return np.flatnonzero((actions["noc"] & BY_FABRIC != 0) & (chip_of(actions["target"] >> NODE_SHIFT) == chip))


def _workers_of(evidence: Evidence, mux: int) -> list[int]:
    events = evidence.events
    node = evidence.chip.node_of[events.threads[mux].core]
    return [n for n in evidence.threads_of(np.flatnonzero(events.actions["target"] >> NODE_SHIFT == node)) if n != mux]


def stray_signal_text(evidence: Evidence, wait: Action) -> str:
    """Names an increment that has reached the chip at a word which nobody there looks at."""
    actions, rows = evidence.events.actions, _packets_to(evidence, wait.thread.core.chip)
    rows = rows[(actions["act"][rows] == Act.INCREMENT) & ~np.isin(actions["target"][rows], actions["source"])]
    if not len(rows):
        return ""
    stray = evidence.action(rows[0])
    place = evidence.chip.address_name(stray.target)
    return f" Nobody waits at {place}, which {stray.who} signals in {stray}."


def chain_text(root_chip: int, edges: Sequence[Edge]) -> str:
    """It runs through the root's chip: from one that nobody waits for, to one that has exited or is already in it."""
    if not edges:
        return ""
    chain, chips, chip = list[Edge](), {root_chip}, root_chip
    while edge := next((one for one in edges if one[0].thread.core.chip == chip), None):
        chain.append(edge)
        if edge[1].finished or (chip := edge[1].core.chip) in chips:
            break
        chips.add(chip)
    chip = root_chip
    while edge := next(
        (one for one in edges if one[1].core.chip == chip and one[0].thread.core.chip not in chips), None
    ):
        chain.insert(0, edge)
        chips.add(chip := edge[0].thread.core.chip)
    links = [
        f"chip {wait.thread.core.chip}'s {wait.thread.noun} waits at {wait.line} "
        + f"for chip {other.core.chip}'s {other.noun}"
        + ", which has exited" * other.finished
        for wait, other in chain
    ]
    return f" From chip to chip: {'; '.join(links)}." if links else ""
