"""Two accesses to the same bytes that nothing orders: which they are, and what is missing between them."""

from typing import NamedTuple

import numpy as np

from engine.checks import barriers, protocol
from engine.checks.evidence import Action, Evidence, astray, cb_subject, index_of
from engine.checks.loops.rows import SIGNAL_BYTES
from engine.checks.scanning import Scan
from engine.checks.unused_reads import are_unused
from engine.events.tables import BY_FABRIC, NONE, Act
from engine.hardware.addresses import NODE_SHIFT, OFFSET_MASK

_TRANSFERS = (Act.READ, Act.WRITE, Act.INCREMENT)
_MOST_PAIRS = 64


class Access(NamedTuple):
    action: Action
    writes: bool

    @property
    def start(self) -> int:
        return self.action.address(self.writes)

    @property
    def end(self) -> int:
        return self.start + self.action.size

    def __str__(self) -> str:
        return f"{self.action.who} {'writes' if self.writes else 'reads'} them in {self.action}"


def check_races(evidence: Evidence, scan: Scan) -> None:
    rows = np.flatnonzero(scan.notes["rival"] != NONE)
    own_sites, rival_sites = evidence.sites_of(rows), evidence.sites_of(scan.notes["rival"][rows])
    for row in evidence.first_at_each_site(rows, rival_sites)[:_MOST_PAIRS]:
        rival = int(scan.notes["rival"][row])
        is_packet = evidence.events.actions["noc"][rival] & BY_FABRIC
        is_in_flight = evidence.events.actions["act"][rival] in _TRANSFERS and scan.known(row, rival) > rival
        # ttnn's own kernels count on the NoC's speed in places. Their transfers land at once here, and do no harm.
        if is_in_flight and evidence.are_held_to_harm(np.array([rival]))[0]:
            continue
        first, second = _overlapping(evidence, scan, rival, row)
        if _is_surplus(evidence, first, second) or _is_surplus(evidence, second, first):
            continue
        if evidence.is_explained(astray(first.action.thread), astray(second.action.thread)):
            continue
        own_site, rival_site = evidence.sites_of(np.array([row, rival]))
        alike = rows[(own_sites == own_site) & (rival_sites == rival_site)]
        if not second.writes and are_unused(evidence, alike):
            continue
        if not first.writes and are_unused(evidence, scan.notes["rival"][alike]):
            continue
        if is_in_flight and not is_packet:
            _report_barrier(evidence, first, second, scan.known(row, rival))
        elif not _report_window(evidence, first, second):
            _report_race(evidence, first, second)


def _overlapping(evidence: Evidence, scan: Scan, *rows: int) -> tuple[Access, Access]:
    firsts, seconds = (
        [Access(evidence.action(row), side == "writes") for side in ("writes", "reads") if scan.notes[side][row]]
        for row in rows
    )
    pairs = ((one, two) for one in firsts for two in seconds if one.writes or two.writes)
    return next((one, two) for one, two in pairs if one.start < two.end and two.start < one.end)


def _is_surplus(evidence: Evidence, read: Access, write: Access) -> bool:
    """ttnn's own kernels read whole aligned blocks, and do not use what they get from beyond the tensor."""
    if read.writes or not evidence.are_held_to_harm(np.array([read.action.row]))[0]:
        return False
    tensor = evidence.buffer_at(read.start)
    return tensor is not None and tensor is not evidence.buffer_at(max(read.start, write.start))


def _report_barrier(evidence: Evidence, first: Access, second: Access, known: int) -> None:
    """The second kernel knew that the transfer had begun, but nothing told it that it had ended."""
    transfer, use = first.action, second.action
    if (transfer.thread.core, transfer.thread.role) == (use.thread.core, use.thread.role):
        barriers.report_early_use(evidence, transfer, use, second.writes, first.writes)
        return
    cb, release = evidence.cb_at(first.start), known
    if cb and evidence.chip.node_of[transfer.thread.core] == first.start >> NODE_SHIFT:
        moves = evidence.rows_on(transfer.thread.core, Act.PUSH if first.writes else Act.POP, cb=cb.index)
        release = min([known, *moves[moves > transfer.row][:1].tolist()])
    barriers.report_early_release(evidence, transfer, evidence.action(release), index_of(cb), first.writes)


def _report_window(evidence: Evidence, first: Access, second: Access) -> bool:
    """Between the two sides of a CB, the missing wait is a CB call."""
    core, cb = first.action.thread.core, evidence.cb_at(max(first.start, second.start))
    is_local = second.action.thread.core == core and evidence.chip.node_of[core] == first.start >> NODE_SHIFT
    if not (cb and is_local and len(evidence.rows_on(core, Act.PUSH, cb=cb.index))):
        return False
    for (action, writes), other in ((second, first), (first, second)):
        if words := protocol.outside_its_window(evidence, action, writes, cb):
            if not evidence.is_explained(other.action.line) and evidence.is_news(action.line, cb_subject(cb.index)):
                what = f"{words[0]} Nothing orders it with the {other.action.thread.noun}'s {other.action}."
                evidence.report(action, protocol.KIND, what, words[1], cb.index)
            return True
    return False


def _report_race(evidence: Evidence, first: Access, second: Access) -> None:
    start, end = max(first.start, second.start), min(first.end, second.end)
    cb = evidence.cb_at(start)
    signal = _unheeded_signal(evidence, first.action, second.action)
    topic = signal and ("word", signal.target & OFFSET_MASK)
    if not evidence.is_news(first.action.line, second.action.line, cb_subject(index_of(cb)), topic):
        return
    place = f"{end - start} B of {evidence.occupant(start)} ({evidence.chip.address_name(start)})"
    what = f"Nothing orders two accesses to {place}: {first}, and {second}. The result depends on timing."
    at = second.action
    if signal:
        at = first.action if second.action.thread.core == signal.thread.core else second.action
        word = evidence.semaphore_at(signal.target) or f"the word at {signal.target & OFFSET_MASK:#x}"
        advice = (
            f"A wait is missing on core {at.thread.core}: call noc_semaphore_wait on {word}, which {signal.who} "
            f"signals in {signal}, before {at.name}."
        )
    elif first.action.thread.core.chip != second.action.thread.core.chip:
        advice = (
            "Chips are not in step, and only packets order them. Send an increment after the first access, by the "
            "same link as any data, and wait for it on the other chip before the second."
        )
    elif first.action.thread.core == second.action.thread.core:
        advice = "Pass the bytes through a CB, so that the second kernel waits for the first with cb_wait_front."
    else:
        advice = (
            "If both cores are meant to use these bytes, a wait is missing: let one signal a semaphore when it is "
            "done, and the other call noc_semaphore_wait first. Otherwise, check the share that each core is given."
        )
    other = first.action if at is second.action else second.action
    finding = evidence.report(at, "race", what, advice, index_of(cb))
    finding.other_step = evidence.launch.step_showing(other.call)


def _unheeded_signal(evidence: Evidence, first: Action, second: Action) -> Action | None:
    """A signal from one of the two cores to the other that a wait could have used. One never waited for is surest."""
    actions, candidates = evidence.events.actions, []
    for sender, receiver in ((first, second), (second, first)) if first.thread.core != second.thread.core else ():
        sent = evidence.rows_on(sender.thread.core, Act.INCREMENT, Act.WRITE)
        node, offsets = evidence.chip.node_of[receiver.thread.core], actions["target"][sent] & OFFSET_MASK
        is_flag = (actions["act"][sent] == Act.INCREMENT) | (offsets < evidence.chip.l1_base)
        sent = sent[is_flag & (actions["size"][sent] <= SIGNAL_BYTES) & (actions["target"][sent] >> NODE_SHIFT == node)]
        waits = evidence.rows_on(receiver.thread.core, Act.AWAIT_EQUAL, Act.AWAIT_AT_LEAST, Act.LOAD, stuck=True)
        for word in np.unique(actions["target"][sent]).tolist():
            own = sent[actions["target"][sent] == word]
            later, is_heeded = own[own >= sender.row], bool((actions["source"][waits] == word).any())
            if len(later) or not is_heeded:
                row = int(later[0] if len(later) else own[-1])
                candidates.append((is_heeded, not len(later), sender is second, row))
    return evidence.action(min(candidates)[-1]) if candidates else None


def check_missed_values(evidence: Evidence) -> None:
    """After a hang: a count ran past the value that a kernel waits for, as a signaller never waited in its turn."""
    events, actions = evidence.events, evidence.events.actions
    for row in np.flatnonzero((actions["act"] == Act.AWAIT_EQUAL) & (actions["call"] >= events.steps))[:_MOST_PAIRS]:
        wait = evidence.action(row)
        added = np.flatnonzero((actions["act"] == Act.INCREMENT) & (actions["target"] == wait.source))
        if not len(added) or evidence.word_at_the_end(wait.source) <= wait.value:
            continue
        last = evidence.action(added[-1])
        own = np.intersect1d(added, evidence.rows_on(last.thread.core, Act.INCREMENT))
        waits = evidence.rows_on(last.thread.core, Act.AWAIT_EQUAL, Act.AWAIT_AT_LEAST)
        if len(own) < 2 or ((own[-2] < waits) & (waits < own[-1])).any():
            continue
        if not evidence.findings:
            resets = actions["target"][evidence.rows_on(last.thread.core, Act.STORE)].tolist()
            answer = next(filter(None, map(evidence.semaphore_at, resets)), "the semaphore that answers it")
            what = (
                f"{last.who} signals again in {last} without waiting for an answer, and nothing orders that with "
                f"{wait} on core {wait.thread.core}, which misses the value {wait.value}."
            )
            advice = f"A wait is missing on core {last.thread.core}: call noc_semaphore_wait on {answer} in between."
            evidence.report(last, "race", what, advice)
