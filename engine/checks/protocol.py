"""Pushes and pops that lose a CB's pages, or lose track of them."""

from collections.abc import Iterator

import numpy as np

from engine.checks.barriers import report_early_release
from engine.checks.bounds import report_overrun
from engine.checks.evidence import Action, Evidence, astray, cb_subject, pages_text
from engine.checks.loops.rows import Breach
from engine.checks.scanning import Scan
from engine.events.states import CircularBuffer
from engine.events.tables import NONE, Act
from engine.hardware.addresses import OFFSET_MASK

KIND = "cb-protocol"
LOST_PLACE = (Breach.TWO_POINTERS, Breach.OVERSHOOT, Breach.OVERFILL, Breach.UNDERFLOW)


def check_protocol(evidence: Evidence, scan: Scan, *breaches: Breach) -> None:
    for breach, action, partner, cb in _breaches(evidence, scan, breaches):
        if breach is Breach.IN_FLIGHT:
            # Nobody is misled by a CB that only one kernel uses; what it does to itself shows as a rival.
            if _threads_that(evidence, action, cb, Act.WAIT, Act.RESERVE) - {action.thread.role}:
                report_early_release(evidence, partner, action, cb.index)
        elif breach is Breach.SPILL:
            _report_spill(evidence, action, cb)
        elif _does_harm(evidence, breach, action, partner, cb) and evidence.is_news(cb_subject(cb.index)):
            at, what, advice = _WORDS[breach](evidence, action, partner, cb)
            evidence.set_explained(at.line, astray(at.thread) if breach in LOST_PLACE else None)
            evidence.report(at, KIND, what, advice, cb.index)


def _breaches(
    evidence: Evidence, scan: Scan, wanted: tuple[Breach, ...]
) -> Iterator[tuple[Breach, Action, Action, CircularBuffer]]:
    """A breach that has no partner is given its own action in place of one."""
    notes = scan.notes
    rows = np.flatnonzero(np.isin(notes["breach"], wanted))
    rows = rows[~evidence.are_held_to_harm(rows)]
    for row in evidence.first_at_each_site(rows, notes["breach"][rows], notes["breach_cb"][rows]):
        action, partner = evidence.action(row), int(notes["partner"][row])
        cb = evidence.cb(action.thread.core, int(notes["breach_cb"][row]))
        yield Breach(notes["breach"][row]), action, action if partner == NONE else evidence.action(partner), cb


def _threads_that(evidence: Evidence, near: Action, cb: CircularBuffer, *acts: Act) -> set[str]:
    """The roles that make such calls on a CB of this action's core."""
    rows = evidence.rows_on(near.thread.core, *acts, cb=cb.index)
    return {evidence.events.threads[number].role for number in evidence.threads_of(rows)}


def _does_harm(evidence: Evidence, breach: Breach, action: Action, partner: Action, cb: CircularBuffer) -> bool:
    """A CB that nobody waits on, or whose pages nobody pushes, is scratch space."""
    if breach is Breach.OVERFILL:
        return bool(_threads_that(evidence, action, cb, Act.WAIT))
    if breach is Breach.UNWAITED and partner is action:
        return bool((evidence.rows_on(action.thread.core, Act.PUSH, cb=cb.index) > action.row).any())
    return True


def _two_pointers(evidence: Evidence, move: Action, earlier: Action, cb: CircularBuffer) -> tuple[Action, str, str]:
    pushes = move.act is Act.PUSH
    opening = _threads_that(evidence, move, cb, Act.RESERVE if pushes else Act.WAIT)
    opposite = _threads_that(evidence, move, cb, Act.POP if pushes else Act.PUSH)
    # The likelier intruder never waits for the pages, or works the CB's other side too.
    intruder = max((move, earlier), key=lambda one: one.thread.role not in opening or one.thread.role in opposite)
    who = " and ".join(f"the {one.thread.noun} at {one.line}" for one in (earlier, move))
    what = (
        f"{cb} has two {'producers' if pushes else 'consumers'}: {who}. Each processor has its own pointer, so they "
        "lose track of one another."
    )
    return intruder, what, f"Let one kernel {'push' if pushes else 'pop'} it, or give each its own CB."


def _overshoot(evidence: Evidence, move: Action, _: Action, cb: CircularBuffer) -> tuple[Action, str, str]:
    state = evidence.state_before(move, cb.index)
    start = state.write_pointer if move.act is Act.PUSH else state.read_pointer
    what = (
        f"A block of {pages_text(move.value)} from page {cb.slot_at(start)} of {cb} overshoots its {cb.capacity} "
        "pages. Accesses never wrap, so it runs into the memory that follows."
    )
    return move, what, f"Make the pushes of each lap add up to exactly {cb.capacity}, and the pops too."


def _overfill(evidence: Evidence, push: Action, _: Action, cb: CircularBuffer) -> tuple[Action, str, str]:
    state = evidence.state_before(push, cb.index)
    what = (
        f"The {push.thread.noun} pushes {push.value} to {cb} having reserved {max(state.reserved, 0)}; {state.filled} "
        f"of its {cb.capacity} pages are filled, and it comes to hold more than it has room for."
    )
    return push, what, f"Reserve as many pages as you push: cb_reserve_back({cb.index}, {push.value})."


def _pop_text(evidence: Evidence, pop: Action, cb: CircularBuffer) -> tuple[str, str]:
    state = evidence.state_before(pop, cb.index)
    what = (
        f"The {pop.thread.noun} pops {pop.value} from {cb} having waited for {max(state.waited, 0)}; {state.received} "
        f"were pushed and {state.acked} popped before."
    )
    return what, f"Use and pop only pages that you have waited for: cb_wait_front({cb.index}, {pop.value})."


def _underflow(evidence: Evidence, pop: Action, wait: Action, cb: CircularBuffer) -> tuple[Action, str, str]:
    what, advice = _pop_text(evidence, pop, cb)
    return pop, f"{what} A pop never blocks, so the count underflows, and {wait} passes with nothing there.", advice


def _unwaited(evidence: Evidence, pop: Action, _: Action, cb: CircularBuffer) -> tuple[Action, str, str]:
    what, advice = _pop_text(evidence, pop, cb)
    return pop, f"{what} It has read from the CB, and nothing kept that from coming before the data.", advice


def _unseen(evidence: Evidence, cause: Action, _: Action, cb: CircularBuffer) -> tuple[Action, str, str]:
    pushed, popped = (
        int(evidence.events.actions["value"][evidence.rows_on(cause.thread.core, act, cb=cb.index)].sum())
        for act in (Act.PUSH, Act.POP)
    )
    ledger = f"{pushed} were pushed and {popped} popped, and the last was never seen."
    if cause.act is Act.PUSH:
        what = f"The {cause.thread.noun} pushes pages of {cb} that it has not reserved and filled: {ledger}"
        return cause, what, "Push each page once."
    what = (
        f"The {cause.thread.noun} waits on {cb} again without popping what it has used, so it sees the same pages "
        f"twice: {ledger}"
    )
    return cause, what, f"Call cb_pop_front({cb.index}, …) after each use."


_WORDS = {
    Breach.TWO_POINTERS: _two_pointers,
    Breach.OVERSHOOT: _overshoot,
    Breach.OVERFILL: _overfill,
    Breach.UNDERFLOW: _underflow,
    Breach.UNWAITED: _unwaited,
    Breach.UNSEEN: _unseen,
}


def _report_spill(evidence: Evidence, transfer: Action, cb: CircularBuffer) -> None:
    writes, state = transfer.act is Act.READ, evidence.state_before(transfer, cb.index)
    if _threads_that(evidence, transfer, cb, Act.PUSH):
        start, pages = (state.write_pointer, state.reserved) if writes else (state.read_pointer, state.waited)
        verb = "reserved" if writes else "waited for"
        limit = f"the {pages_text(pages)} of {cb.page_size} B that it {verb} in {cb} ({cb.dtype.label})"
        report_overrun(evidence, transfer, writes, start + pages * cb.page_size, limit, cb.index)


def outside_its_window(evidence: Evidence, access: Action, writes: bool, cb: CircularBuffer) -> tuple[str, str] | None:
    """What to say of an access to a CB that lies in neither the pages that its kernel has reserved nor waited for."""
    state, role = evidence.state_before(access, cb.index), access.thread.role
    start = access.address(writes) & OFFSET_MASK
    windows = {Act.RESERVE: (state.write_pointer, state.reserved), Act.WAIT: (state.read_pointer, state.waited)}
    for act, (pointer, pages) in windows.items():
        is_inside = pointer <= start and start + access.size <= pointer + pages * cb.page_size
        if is_inside and role in _threads_that(evidence, access, cb, act):
            return None
    own = Act.RESERVE if writes else Act.WAIT
    pointer, pages = windows[own]
    pages = max(pages, 0) if role in _threads_that(evidence, access, cb, own) else 0
    page = max(start - pointer, min(start + access.size - pointer, pages * cb.page_size + 1) - 1) // cb.page_size
    what = (
        f"{access.name} {'writes' if writes else 'reads'} page {page} after the {'write' if writes else 'read'} "
        f"pointer of {cb}, but the {access.thread.noun} has {'reserved' if writes else 'waited for'} "
        f"{pages_text(pages)}, so it {'may overwrite pages in use' if writes else 'may see old or missing data'}."
    )
    if page < 0:
        return what, f"Finish with a page before you {'push' if writes else 'pop'} it."
    needed = "cb_reserve_back" if writes else "cb_wait_front"
    return what, f"Call {needed}({cb.index}, {page + 1}) first; the count is cumulative from the pointer."
