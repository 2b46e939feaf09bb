"""Races between a packet and another op of the chip that it goes to."""

from collections.abc import Iterator

import numpy as np

from engine.checks.evidence import Action, Evidence
from engine.checks.loops.order import CLOCK
from engine.checks.loops.rows import ROLE_COUNT, SIGNAL_BYTES
from engine.checks.scanning import Scan
from engine.checks.skew import ENDED, Past, Skew
from engine.events.tables import BY_FABRIC, NONE, Act
from engine.hardware.addresses import NODE_SHIFT, chip_of
from engine.recording.findings import ERROR, WARNING

_WRITES = (Act.WRITE, Act.READ, Act.INCREMENT, Act.STORE, Act.PACK)
_LOOKS = (Act.LOAD, Act.AWAIT_EQUAL, Act.AWAIT_AT_LEAST)
_READS = (Act.WRITE, Act.READ, Act.UNPACK, *_LOOKS)
# Increments commute, and a count that is never reset may run ahead of a wait for at least some value.
_SPOILED_BY_A_SIGNAL = (Act.WRITE, Act.STORE, Act.AWAIT_EQUAL)


def check_between_ops(evidence: Evidence, scan: Scan, skew: Skew) -> None:
    actions, count = evidence.events.actions, evidence.chip.count
    agents, each = scan.notes["agent"].astype(np.int32), len(evidence.chip.cores) * ROLE_COUNT
    skew.pasts = [past for past in skew.pasts if past.known.shape == (count, count, each)]
    packets = np.flatnonzero(actions["noc"] & BY_FABRIC)

    def clocks_at(rows: np.ndarray) -> np.ndarray:
        return scan.clocks[scan.views[scan.notes["view"][rows], CLOCK]].reshape(-1, count, each)

    def heard_at(rows: np.ndarray) -> np.ndarray:
        """Which chips each action knows to have begun this launch."""
        _, firsts, alike = np.unique(scan.views[scan.notes["view"][rows], CLOCK], True, True)
        heard = (clocks_at(rows[firsts]).max(axis=2) != NONE)[alike]
        heard[np.arange(len(rows)), agents[rows] // each] = True
        return heard

    for position, past in enumerate(skew.pasts):
        _hear_signals(evidence, past, skew.pasts[:position])
    if len(packets) and skew.pasts:
        heard = heard_at(packets)
        is_early = ~heard[np.arange(len(packets)), chip_of(actions["target"][packets] >> NODE_SHIFT)]
        for past in reversed(skew.pasts):
            if _report_early(evidence, past, packets[is_early], heard[is_early], skew.is_the_scripts):
                break
    for past in skew.pasts:
        for row, packet in _meeting_late_packets(evidence, past):
            agent = past.agents[packet]
            if past.known[heard_at(np.array([row]))[0], agent // each, agent % each].max() < packet:
                _report_late(evidence, evidence.action(row), past, packet)
                break

    known = np.full((count, count, each), NONE, np.int32)
    if len(packets):
        lasts = np.full(count * each, NONE)
        lasts[agents] = np.arange(len(agents))
        for chip, rows in enumerate(lasts.reshape(count, each)):
            known[chip] = clocks_at(rows[rows != NONE]).max(axis=0, initial=NONE)
    heard = (known.max(axis=2) != NONE) | np.eye(count, dtype=bool)
    known[np.eye(count, dtype=bool)] = ENDED
    known[:, sorted(set(range(count)) - {core.chip for core in evidence.events.cores})] = ENDED
    witnesses = scan.notes["witness"].copy() if len(packets) else packets
    skew.add(Past(skew.launches, evidence.launch, list(evidence.buffers), agents, witnesses, known), heard)


def _overlaps(packets: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the actions that use bytes which a packet writes, and for each the position of one such packet."""
    order = packets["target"].argsort(kind="stable")
    order = order[np.diff(packets["target"][order], prepend=0) != 0]
    starts, found = packets["target"][order], []
    ends = starts + packets["size"][order]
    for side, acts in (("target", _WRITES), ("source", _READS)):
        places = actions[side]
        below = starts.searchsorted(places + actions["size"]) - 1
        rows = np.flatnonzero((below >= 0) & (ends[below] > places))
        rows = rows[np.isin(actions["act"][rows], acts)]
        found.append((rows, order[below[rows]]))
    rows, positions = map(np.concatenate, zip(*found, strict=True))
    return rows, positions


def _unseen(past: Past, are_signals: bool) -> np.ndarray:
    """The rows of its packets that nobody waited for."""
    if not len(past.witnesses):
        return past.witnesses
    actions = past.launch.events.actions
    is_unseen = (actions["noc"] & BY_FABRIC != 0) & (past.witnesses == NONE)
    return np.flatnonzero(is_unseen & ((actions["size"] <= SIGNAL_BYTES) == are_signals))


def _hear_signals(evidence: Evidence, past: Past, earlier: list[Past]) -> None:
    """A launch may wait for a signal that was sent in an earlier one, as the two ends of a socket do."""
    if not len(signals := _unseen(past, are_signals=True)[::-1]):
        return
    sent, own = past.launch.events.actions[signals], evidence.events.actions
    rows, positions = _overlaps(sent, own)
    for position in np.unique(positions[np.isin(own["act"][rows], _LOOKS)]).tolist():
        row, chip = signals[position], chip_of(sent["target"][position] >> NODE_SHIFT)
        sender = past.agents[row] // past.known.shape[2]
        past.known[chip, sender] = np.maximum(past.known[chip, sender], row)
        for one in earlier:
            one.known[chip, sender] = ENDED


def _report_early(evidence: Evidence, past: Past, packets: np.ndarray, heard: np.ndarray, is_users: bool) -> bool:
    """These packets were sent with no word that their chips had begun the launch."""
    if not len(packets):
        return False
    sent, theirs, each = evidence.events.actions[packets], past.launch.events.actions, past.known.shape[2]
    rows, positions = _overlaps(sent, theirs)
    is_harmed = (sent["size"][positions] > SIGNAL_BYTES) | np.isin(theirs["act"][rows], _SPOILED_BY_A_SIGNAL)
    # An earlier packet is left to the waits of the chip that it went to.
    is_harmed &= theirs["noc"][rows] & BY_FABRIC == 0
    rows, positions = rows[is_harmed], positions[is_harmed]
    agents = past.agents[rows]
    known = np.where(heard[positions], past.known[:, agents // each, agents % each].T, NONE).max(axis=1, initial=NONE)
    if not len(open_ones := np.flatnonzero(known < rows)):
        return False
    last = open_ones[rows[open_ones].argmax()]
    packet, then = evidence.action(packets[positions[last]]), _evidence_of(evidence, past)
    other, chip = then.action(rows[last]), chip_of(packet.target >> NODE_SHIFT)
    writes = (
        other.act in _WRITES
        and other.target < packet.target + packet.size
        and packet.target < other.target + other.size
    )
    if packet.size <= SIGNAL_BYTES:
        deed, use = f"signals {then.word_name(packet.target)}", "reset" if writes else "wait on"
        harm = "The signal is then lost, or is taken for that op's."
        advice = (
            "Give ops that follow one another semaphores of their own, or begin each with a barrier across the chips."
        )
    else:
        deed, use = f"writes to {evidence.occupant(packet.target)}", "write" if writes else "read"
        was = then.occupant(packet.target)
        harm = "" if was == evidence.occupant(packet.target) else f"To that op they are {was}."
        advice = (
            "Begin with a barrier across the chips, as a collective's barrier_semaphore does, or write to other memory."
        )
    what = (
        f"Chip {packet.thread.core.chip} {deed} on chip {chip}, with no word that chip {chip} has begun this op. It "
        f"may still be in {_op_text(then)}, and have yet to {use} the same bytes in {other}. {harm}"
    )
    _report(evidence, packet, what.strip(), advice, is_users or evidence.launch.by_user)
    return True


def _meeting_late_packets(evidence: Evidence, past: Past) -> Iterator[tuple[int, int]]:
    """Each action that uses the bytes of an earlier packet which nobody waited for, and that packet."""
    if len(loose := _unseen(past, are_signals=False)):
        theirs, own = past.launch.events.actions, evidence.events.actions
        rows, positions = _overlaps(theirs[loose], own)
        is_local = own["noc"][rows] & BY_FABRIC == 0
        rows, packets = rows[is_local], loose[positions[is_local]]
        for first in np.unique(evidence.events.calls["thread"][own["call"][rows]], return_index=True)[1].tolist():
            yield int(rows[first]), int(packets[first])


def _report_late(evidence: Evidence, use: Action, past: Past, row: int) -> None:
    then = _evidence_of(evidence, past)
    packet, chip = then.action(row), use.thread.core.chip
    what = (
        f"Chip {chip} uses {evidence.occupant(packet.target)}, which chip {packet.thread.core.chip} sends it in "
        f"{_op_text(then)}, in {packet}. Nothing on chip {chip} waits for that packet, so it may not have arrived."
    )
    advice = (
        "Send an increment behind the data, and let a kernel on the receiving chip wait for it before that op ends."
    )
    _report(evidence, use, what, advice, past.launch.by_user)


def _evidence_of(evidence: Evidence, past: Past) -> Evidence:
    return Evidence(evidence.recording, past.launch, past.buffers)


def _op_text(evidence: Evidence) -> str:
    op = evidence.recording.ops[evidence.launch.op]
    return evidence.launch.name if op.name == "execute_trace" else f"op {op.index}, {op.describe()}"


def _report(evidence: Evidence, at: Action, what: str, advice: str, is_users: bool) -> None:
    """A script cannot mend the order of an op that brings its own semaphores, so there it is only a warning."""
    if evidence.is_news(at.line):
        evidence.report(at, "race", what, advice).severity = ERROR if is_users else WARNING
