"""When a kernel is blocked: from the end of its last call until what its next call waits for has come about."""

from typing import NamedTuple

import numpy as np

from engine.events.tables import Act
from engine.explain.core_log import CbLog, core_log
from engine.hardware.addresses import OFFSET_MASK
from engine.recording.launches import Launch, Wait
from engine.recording.replay import Moment, Replay

_CB_WAITS = (Act.RESERVE, Act.WAIT)
_WORD_WAITS = (Act.AWAIT_EQUAL, Act.AWAIT_AT_LEAST)
_ENDLESS_WAITS = (Act.AWAIT_CHANGE, Act.AWAIT_COMPUTE)
_IS_WAIT = np.isin(np.arange(256), _CB_WAITS + _WORD_WAITS + _ENDLESS_WAITS)


class Stalls(NamedTuple):
    """One entry for each wait that blocked: at the steps from `since` up to `until`, which may be past the launch."""

    since: np.ndarray
    until: np.ndarray
    actions: np.ndarray


class Block(NamedTuple):
    resource: str
    need: str = ""

    def __str__(self) -> str:
        return f"{self.resource}: {self.need}" if self.need else self.resource


def stalls_of(replay: Replay, launch: Launch, thread: int) -> Stalls:
    return _stalls(replay, launch, thread, launch.events.actions_by_thread[thread])


def block_at(replay: Replay, launch: Launch, thread: int, call: int, step: int) -> Block | None:
    """What keeps a thread in its next call at a step, if anything does."""
    events = launch.events
    stalls = _stalls(replay, launch, thread, events.actions_of(call))
    if not len(blocking := stalls.actions[step < stalls.until]):
        return None
    action = blocking[0]
    resource, wanted = resource_of(launch, thread, action), int(action["value"])
    if action["act"] in _WORD_WAITS:
        return Block(resource, f"needs {wanted}, has {_word(replay, launch, action, step)}")
    if action["act"] in _ENDLESS_WAITS:
        return Block(resource)
    log = core_log(events, events.threads[thread].core).cbs[int(action["cb"])]
    filled = log.after(launch.call_of(step)).filled
    if action["act"] == Act.WAIT:
        return Block(resource, f"needs {wanted} filled, has {filled}")
    return Block(resource, f"needs {wanted} free, has {log.cb.capacity - filled}")


def resource_of(launch: Launch, thread: int, action: np.void) -> str:
    if action["act"] in _CB_WAITS:
        return f"CB {action['cb']}"
    if action["act"] == Act.AWAIT_COMPUTE:
        return "another compute thread"
    offset, events = int(action["source"]) & OFFSET_MASK, launch.events
    semaphores = events.cores[events.threads[thread].core].semaphores
    return next((f"semaphore {n}" for n, at in semaphores.items() if at == offset), f"word {offset:#x}")


def _stalls(replay: Replay, launch: Launch, thread: int, rows: np.ndarray) -> Stalls:
    events = launch.events
    rows = rows[_IS_WAIT[events.actions["act"][rows]]]
    actions = events.actions[rows]
    made, calls = events.calls_by_thread[thread], actions["call"].astype(np.int64)
    position = made.searchsorted(calls)
    since = np.where(position > 0, made[position - 1], -1) if len(made) else np.full(len(calls), -1)
    until = np.minimum(calls, events.steps)
    on_cb = actions["act"] <= Act.POP
    logs = core_log(events, events.threads[thread].core).cbs
    for index in logs.keys() & set(np.unique(actions["cb"][on_cb]).tolist()):
        own = on_cb & (actions["cb"] == index)
        until[own] = np.minimum(until[own], _cb_release(logs[index], actions[own], rows[own]))
    until[on_cb & ~np.isin(actions["cb"], list(logs))] = -1
    since, until = launch.step_of_call(since), launch.step_of_call(until)
    for row in np.flatnonzero(np.isin(actions["act"], _WORD_WAITS)).tolist():
        until[row] = _word_release(replay, launch, actions[row], int(since[row]), int(until[row]))
    # Of several waits in one call, each begins no sooner than the one before it ends.
    since[1:] = np.maximum(since[1:], np.maximum.accumulate(until)[:-1])
    blocked = since < until
    return Stalls(since[blocked], until[blocked], actions[blocked])


def _cb_release(log: CbLog, actions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each wait, the call that gave it its pages; -1 if they were always there."""
    position, is_consumer = log.rows.searchsorted(rows), actions["act"] == Act.WAIT
    pushed, popped = log.pushed[position], log.popped[position]
    pushes, pops = popped + actions["value"], pushed + actions["value"] - log.cb.capacity
    count = np.where(is_consumer, log.pushed.searchsorted(pushes), log.popped.searchsorted(pops))
    giver = np.concatenate([[-1], log.calls, [np.iinfo(np.int32).max]])[count]
    # A CB's counters have 16 bits, so one that has run below zero looks large enough for any wait.
    return np.where(np.where(is_consumer, pushed < popped, pushed - popped > log.cb.capacity), -1, giver)


def _word(replay: Replay, launch: Launch, action: np.void, step: int) -> int:
    return replay.word(Moment(launch, step=step), int(action["source"]))


def _word_release(replay: Replay, launch: Launch, action: np.void, since: int, until: int) -> int:
    """The first step at which the word has the value."""
    index = replay.index(launch)
    writes = index.steps[index.overlapping(int(action["source"]), 4)]
    steps = [since, *np.unique(writes[(since < writes) & (writes <= until)]).tolist()]
    if until <= launch.last_step:
        # The wait did end, so the last value that it saw need not be read.
        until = steps.pop()
    for step in steps:
        held = _word(replay, launch, action, step)
        if held == action["value"] or (action["act"] == Act.AWAIT_AT_LEAST and held > action["value"]):
            return step
    return until


def deadlock_waits(launch: Launch) -> list[Wait]:
    """The wait-for graph, with the root first."""
    return sorted(launch.waits, key=lambda wait: not wait.is_root)
