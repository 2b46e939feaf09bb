"""When nothing can run: who waits for whom, and which wait is the root of the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from engine.checks import far_waits
from engine.checks.evidence import Action, Evidence, pages_text
from engine.checks.idle_calls import idle_calls
from engine.checks.short_loops import short_loop
from engine.events.log import PACK, UNPACK
from engine.events.tables import NONE, Act
from engine.explain.stalls import resource_of
from engine.recording.findings import Finding
from engine.recording.launches import Wait

_MOST_PARTNERS = 8


class Rank(IntEnum):
    """How sure it is that a wait is the cause, the surest first."""

    IMPOSSIBLE = 0
    ABANDONED = 1  # Every thread that could end it has exited.
    UNBALANCED = 2  # The other side goes on using the CB, and never gives pages back.
    CYCLE = 3
    SIGNAL = 4
    UNTOUCHED = 5  # Nobody has come to the other side of the CB yet.
    BEHIND = 6


@dataclass
class _Stuck:
    action: Action
    ledger: str
    advice: str
    on: list[int]
    rank: Rank
    number: int = NONE
    cb: int | None = None
    has_gone_round: bool = False  # Its CB has been popped.
    afar: Sequence[int] = ()  # The threads of other chips that could have ended it, though they may have exited.


def diagnose(evidence: Evidence) -> Finding | None:
    """Records the wait-for graph in the launch, and gives the finding for its root."""
    events, launch = evidence.events, evidence.launch
    stuck = []
    for number, thread in enumerate(events.threads):
        if thread.unfinished_call != NONE and len(rows := events.actions_of(thread.unfinished_call)):
            stuck.append(_explain(evidence, evidence.action(rows[-1])))
            stuck[-1].number = number
    if not stuck:
        return None
    _promote_the_unbalanced(stuck)
    _demote_those_behind(stuck)
    root = min(stuck, key=lambda wait: (wait.rank, not wait.afar))
    _blame_short_loop(evidence, root)
    _blame_idle_call(evidence, root)
    launch.waits = [
        Wait(
            wait.number,
            resource_of(launch, wait.number, events.actions[wait.action.row]),
            wait.ledger,
            tuple(wait.on[:_MOST_PARTNERS]),
            wait is root,
        )
        for wait in stuck
    ]
    what = root.ledger
    others = [wait for wait in stuck if wait is not root and wait.action.thread.core == root.action.thread.core]
    if root.rank >= Rank.CYCLE:
        what += "".join(f" {wait.ledger}" for wait in others if wait.number in root.on or wait.rank is root.rank)
    elif others:
        roles = dict.fromkeys(wait.action.thread.role for wait in others)
        compute = "other compute threads" if root.action.thread.part else "compute kernel"
        nouns = " and the ".join(compute if role == "compute" else role for role in roles)
        what += f" The {nouns} {'are' if len(roles) > 1 or nouns.endswith('s') else 'is'} only stuck behind it."
    edges = [(wait.action, events.threads[wait.afar[0]]) for wait in (root, *stuck) if wait.afar]
    what += far_waits.chain_text(root.action.thread.core.chip, edges)
    return evidence.report(root.action, "deadlock", what, root.advice, root.cb)


def _demote_those_behind(stuck: list[_Stuck]) -> None:
    """A wait is in a cycle only if those that it waits for lead back to it."""
    by_thread = {wait.number: wait for wait in stuck}
    for wait in (wait for wait in stuck if wait.rank is Rank.CYCLE):
        reached, frontier = set(), list(wait.on)
        while frontier and wait.number not in reached:
            if (number := frontier.pop()) not in reached and number in by_thread:
                reached.add(number)
                frontier += by_thread[number].on
        if wait.number not in reached:
            wait.rank = Rank.BEHIND
    for wait in (wait for wait in stuck if wait.rank is Rank.CYCLE and wait.action.act is Act.RESERVE):
        # A producer has filled one CB, and its consumer waits on another that was never fed.
        for other in (by_thread[number] for number in wait.on if number in by_thread):
            if other.rank is Rank.UNTOUCHED and other.action.act is Act.WAIT and wait.number in other.on:
                other.rank = Rank.UNBALANCED


def _promote_the_unbalanced(stuck: list[_Stuck]) -> None:
    """A CB that is full and was never popped is the cause if its filler's other CBs have gone round meanwhile."""
    for wait in (one for one in stuck if one.rank is Rank.UNTOUCHED and one.action.act is Act.RESERVE):
        for other in (one for one in stuck if one.rank is Rank.CYCLE and wait.number in one.on):
            if other.action.act is Act.WAIT and other.has_gone_round and other.number in wait.on:
                wait.rank = Rank.UNBALANCED
                wait.advice = (
                    f"Let the {other.action.thread.role} kernel wait for CB {wait.cb} and pop it in each round, or "
                    "stop pushing it."
                )


def _explain(evidence: Evidence, action: Action) -> _Stuck:
    if action.act in (Act.RESERVE, Act.WAIT):
        return _on_cb(evidence, action)
    if action.act in (Act.AWAIT_EQUAL, Act.AWAIT_AT_LEAST, Act.AWAIT_CHANGE):
        return _on_word(evidence, action)
    return _on_compute(evidence, action)


def _running_beside(evidence: Evidence, action: Action) -> list[int]:
    threads = evidence.events.threads
    beside = evidence.events.threads_on[action.thread.core]
    return [n for n in beside if threads[n] is not action.thread and not threads[n].finished]


def _on_compute(evidence: Evidence, action: Action) -> _Stuck:
    threads = evidence.events.threads
    partners = [n for n in _running_beside(evidence, action) if threads[n].role == "compute"]
    ledger = f"The {action.thread.noun} waits in {action} for another compute thread"
    advice = (
        "Check that each tile_regs_acquire has its commit, wait and release, and that every operation has its init."
    )
    if partners:
        return _Stuck(action, f"{ledger}.", advice, partners, Rank.BEHIND)
    return _Stuck(action, f"{ledger}, and the others have exited.", advice, [], Rank.ABANDONED)


def _on_word(evidence: Evidence, action: Action) -> _Stuck:
    events, actions, held = evidence.events, evidence.events.actions, evidence.word_at_the_end(action.source)
    word = evidence.word_name(action.source)
    goals = {Act.AWAIT_EQUAL: f"equal {action.value}", Act.AWAIT_AT_LEAST: f"reach {action.value}"}
    signals = np.flatnonzero(actions["target"] == action.source)
    senders = [n for n in evidence.threads_of(signals) if events.threads[n] is not action.thread]
    afar = far_waits.signallers(evidence, action, senders) if evidence.chip.count > 1 else []
    senders = afar if senders and afar else senders
    others = senders or afar or [n for n, thread in enumerate(events.threads) if thread is not action.thread]
    running = [n for n in others if not events.threads[n].finished]
    prospect = "no kernel has signalled it"
    if senders:
        prospect = "those that signal it are stuck too" if running else "those that signalled it have exited"
    elif not afar:
        # Kernels that wait on a CB of their own core are unlikely to be the ones to signal.
        running = [n for n in running if not _waits_on_cb(evidence, n)]
    ledger = (
        f"The {action.thread.noun} on core {action.thread.core} waits at {action.line} for {word} to "
        f"{goals.get(action.act, 'change')}; it holds {held}, and {prospect}."
    )
    advice = "Check the count, the NoC coordinates that the sender uses, and that a reset cannot erase a signal."
    is_overshot = action.act is Act.AWAIT_EQUAL and held > action.value > 0
    rank = Rank.SIGNAL if running and not is_overshot else Rank.ABANDONED
    if afar:
        ledger += far_waits.stray_signal_text(evidence, action)
        advice = "Check that each chip sends what the other counts, by the right route, and that the count starts at 0."
    # A mux runs until its workers have ended.
    return _Stuck(action, ledger, advice, running, Rank.BEHIND if action.thread.is_mux else rank, afar=afar)


def _waits_on_cb(evidence: Evidence, number: int) -> bool:
    events = evidence.events
    call = events.threads[number].unfinished_call
    return call != NONE and bool((events.actions["act"][events.actions_of(call)] <= Act.POP).any())


def _on_cb(evidence: Evidence, action: Action) -> _Stuck:
    events, core, consuming = evidence.events, action.thread.core, action.act is Act.WAIT
    cb = events.cores[core].cbs.get(action.cb)
    ledger = (
        f"The {action.thread.noun} waits at {action.line} for "
        f"{pages_text(action.value, '' if consuming else 'free ')} on CB {action.cb}"
    )
    if cb is None:
        ledger += f", which the program does not define on core {core}."
        return _Stuck(action, ledger, "Check the CB's index and its core ranges.", [], Rank.IMPOSSIBLE)
    if action.value > cb.capacity:
        advice = f"Give {cb} at least {action.value} pages, or ask for fewer at a time."
        return _Stuck(action, f"{ledger}, which holds only {cb.capacity}.", advice, [], Rank.IMPOSSIBLE, cb=cb.index)
    pushes, pops, waits = (evidence.rows_on(core, act, cb=cb.index) for act in (Act.PUSH, Act.POP, Act.WAIT))
    pushed, popped = (int(events.actions["value"][rows].sum()) for rows in (pushes, pops))
    totals = f"({pushed} pushed, {popped} popped, room for {cb.capacity})"
    moves, verb = (pushes, "pushed") if consuming else (pops, "popped")
    partners = evidence.threads_of(moves if consuming or len(moves) else waits)
    advice = f"Make the pushes and pops of {cb} add up on both sides."
    is_hoarded = not consuming and len(waits) > len(pops) + 1
    if len(moves):
        last = evidence.action(moves[-1])
        ledger += f"; the {last.thread.noun} {verb} {pushed if consuming else popped} at {last.line} and "
        ledger += f"{_fate(evidence, last, action)} {totals}."
    else:
        needed = "cb_push_back" if consuming else "cb_pop_front"
        advice = f"Call {needed}({cb.index}, …) in the kernel that {'fills' if consuming else 'consumes'} it."
        if partners:
            wait = evidence.action(waits[-1])
            ledger += f", which is pushed and never popped {totals}; the {wait.thread.noun} waits on it at {wait.line}."
        else:
            ledger += f", which is never {verb} {totals}."
    able = partners or [n for n in events.threads_on[core] if _could_move(evidence, n, action)]
    running = [n for n in able if not events.threads[n].finished]
    if not running:
        rank = Rank.ABANDONED
    elif is_hoarded or any(events.threads[n] is action.thread for n in running):
        rank = Rank.UNBALANCED
    else:
        rank = Rank.CYCLE if partners else Rank.UNTOUCHED
    return _Stuck(action, ledger, advice, running or partners, rank, cb=cb.index, has_gone_round=popped > 0)


def _could_move(evidence: Evidence, number: int, wait: Action) -> bool:
    thread = evidence.events.threads[number]
    return thread is not wait.thread and thread.part in ("", PACK if wait.act is Act.WAIT else UNPACK)


def _fate(evidence: Evidence, move: Action, wait: Action) -> str:
    if move.thread is wait.thread:
        return "is itself the one waiting"
    if move.thread.unfinished_call == NONE:
        return "exited"
    return f"is stuck at {evidence.events.site_of(move.thread.unfinished_call).line}"


def _blame_short_loop(evidence: Evidence, root: _Stuck) -> None:
    if root.cb is None or root.rank is Rank.IMPOSSIBLE:
        return
    events, wait = evidence.events, root.action
    beside = root.on if root.rank is not Rank.UNTOUCHED and root.on else events.threads_on[wait.thread.core]
    exited = [number for number in beside if events.threads[number].finished]
    if exited and (loop := short_loop(evidence, wait, exited)):
        root.ledger, root.advice = f"{root.ledger} {loop.what}", loop.advice or root.advice
        root.action, root.rank = wait._replace(line=loop.line, thread=loop.thread), Rank.ABANDONED


def _blame_idle_call(evidence: Evidence, root: _Stuck) -> None:
    events, core = evidence.events, root.action.thread.core
    compute = next((events.threads[n] for n in events.threads_on[core] if events.threads[n].role == "compute"), None)
    if compute is None or not compute.by_user or root.cb is None:
        return
    if idle := list(idle_calls(compute.home, evidence.source(compute.home.file))):
        names = " and ".join(dict.fromkeys(call.name for call in idle))
        guard, own = idle[0].guard, idle[0].own_guard
        root.ledger += (
            f" The compute kernel has {names} inside {guard}(…) at {idle[0].line}. These calls do nothing on the "
            f"{guard.lower()} thread: only the {own.lower()} thread makes them."
        )
        root.advice = f"Take them out of {guard}(…)."
        root.action = root.action._replace(line=idle[0].line, thread=compute)
