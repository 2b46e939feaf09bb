"""Transfers that are relied on before a barrier has ended them."""

import numpy as np

from engine.checks.evidence import Action, Evidence, cb_subject, index_of
from engine.checks.loops.rows import NEVER, SIGNAL_BYTES
from engine.checks.scanning import Scan
from engine.events.tables import NONE, Act

KIND = "missing-barrier"
_READ_BARRIER, _WRITE_BARRIER = "noc_async_read_barrier()", "noc_async_write_barrier()"


def report_early_release(
    evidence: Evidence,
    transfer: Action,
    release: Action,
    cb: int | None,
    must_land: bool = False,
) -> None:
    """`release` is the push, pop or signal that lets another kernel at the transfer's bytes."""
    if transfer.act is Act.READ:
        trouble = "has not landed, so the consumer may see the old bytes"
    elif must_land:
        trouble = "may not have landed, so the receiver may see the old bytes"
    else:
        trouble = "has not left, so the producer may overwrite its source"
    verb = {Act.PUSH: f"pushes CB {release.cb}", Act.POP: f"pops CB {release.cb}"}.get(release.act, "signals")
    what = f"The {release.thread.noun} {verb} while its {transfer} {trouble}."
    _report(evidence, transfer, release, what, cb, must_land)


def report_early_use(evidence: Evidence, transfer: Action, use: Action, writes: bool, must_land: bool) -> None:
    """One kernel uses bytes that its own transfer is still at work on."""
    work = "fetching" if transfer.act is Act.READ else "writing" if must_land else "sending"
    what = f"{use.name} {'overwrites' if writes else 'uses'} bytes while {transfer} is still {work} them."
    cb = evidence.cb_at(use.address(writes))
    _report(evidence, transfer, use, what, index_of(cb), must_land)


def _report(evidence: Evidence, transfer: Action, at: Action, what: str, cb: int | None, must_land: bool) -> None:
    if evidence.is_news(at.line, transfer.line, cb_subject(cb), (transfer.thread.role, transfer.act)):
        barrier = _barrier(transfer)
        if transfer.act is Act.WRITE and not must_land:
            barrier += " or noc_async_writes_flushed()"
        what += _other_channel(evidence, transfer, at) or _misplaced_trust(evidence, transfer, at.row)
        evidence.report(at, KIND, what, f"Call {barrier} before {at.name}.", cb)


def _barrier(transfer: Action) -> str:
    return {Act.READ: _READ_BARRIER, Act.WRITE: _WRITE_BARRIER}.get(transfer.act, "noc_async_atomic_barrier()")


def _other_channel(evidence: Evidence, transfer: Action, signal: Action) -> str:
    if signal.act not in (Act.WRITE, Act.INCREMENT) or signal.noc != transfer.noc:
        return ""
    routes = evidence.events.actions["noc"]
    if transfer.act is Act.READ or routes[signal.row] == routes[transfer.row]:
        return ""
    return " The two take different virtual channels, as a multicast and a unicast do, so either may arrive first."


def _misplaced_trust(evidence: Evidence, transfer: Action, until: int) -> str:
    """Names a call after the transfer that may have been meant to end it, and says why it does not."""
    is_read = transfer.act is Act.READ
    acts = (Act.READ_BARRIER,) if is_read else (Act.WRITE_BARRIER, Act.FLUSH, Act.INCREMENT)
    rows = evidence.rows_on(transfer.thread.core, *acts)
    for row in rows[(transfer.row < rows) & (rows < until)].tolist():
        later = evidence.action(row)
        if later.thread is not transfer.thread:
            continue
        if later.act is Act.INCREMENT:
            return f" Its {later} flushes nothing."
        if later.noc != transfer.noc:
            return f" Its {later} is for NoC {later.noc}, and the transfer is on NoC {transfer.noc}."
        if later.act is Act.FLUSH:
            return f" Its {later} waits only until the write has left."
        return f" Its {later} is for another transaction id."
    return ""


def check_endings(evidence: Evidence, scan: Scan) -> None:
    """A transfer that outlives its kernel may meet the next program's bytes. A lone flag has nothing to lose."""
    actions, notes = evidence.events.actions, scan.notes
    is_data = (actions["act"] == Act.READ) | ((actions["act"] == Act.WRITE) & (actions["size"] > SIGNAL_BYTES))
    rows = np.flatnonzero(is_data & (notes["source_done"] == NEVER) & (notes["witness"] == NONE))
    for row in evidence.first_at_each_site(rows[~evidence.are_held_to_harm(rows)]):
        transfer = evidence.action(row)
        thread = transfer.thread
        if thread.finished and evidence.is_news(transfer.line, (thread.role, transfer.act)):
            what = f"The {thread.noun} ends while its {transfer} is in flight."
            what += _misplaced_trust(evidence, transfer, len(actions))
            last = int(evidence.events.calls_by_thread[evidence.events.threads.index(thread)][-1])
            evidence.report(evidence.at_call(last), KIND, what, f"Call {_barrier(transfer)} before the kernel ends.")
