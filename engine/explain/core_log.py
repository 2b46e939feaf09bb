"""How the circular buffers and the settings of one core change over a launch."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from engine.events.log import Events
from engine.events.states import CBState, CircularBuffer
from engine.events.tables import Act
from engine.hardware.cores import CoreCoord


def _running(values: np.ndarray, combine: np.ufunc) -> np.ndarray:
    """Entry n combines the first n values."""
    return combine.accumulate(np.concatenate([[0], values]))


class CbLog:
    """Each counter has an entry for the start, and then one for each of `rows`, which are rows of the ACTION table.

    `calls` gives the first call after which each can be seen.
    """

    def __init__(self, events: Events, cb: CircularBuffer, rows: np.ndarray, calls: np.ndarray) -> None:
        self.cb, self.rows, self.calls, actions = cb, rows, calls, events.actions[rows]
        self._acts, self._pages = actions["act"], actions["value"]
        self._threads = events.calls["thread"][actions["call"]]
        self._computes = {n for n in np.unique(self._threads).tolist() if events.threads[n].role == "compute"}
        # The wait that a thread is stuck in has given it no pages.
        is_over = actions["call"] < events.steps
        self.pushed = _running(self._pages_of(Act.PUSH), np.add)
        self.popped = _running(self._pages_of(Act.POP), np.add)
        self._reserved_to = _running(self.pushed[1:] + self._pages_of(Act.RESERVE) * is_over, np.maximum)
        self._waited_to = _running(self.popped[1:] + self._pages_of(Act.WAIT) * is_over, np.maximum)

    def _pages_of(self, act: Act) -> np.ndarray:
        return np.where(self._acts == act, self._pages, 0)

    def threads_that(self, *acts: Act) -> list[int]:
        return np.unique(self._threads[np.isin(self._acts, acts)]).tolist()

    def after(self, call: int) -> CBState:
        return self._state(int(self.calls.searchsorted(call, side="right")))

    def before_action(self, row: int) -> CBState:
        return self._state(int(self.rows.searchsorted(row)))

    def _state(self, count: int) -> CBState:
        pushed, popped = int(self.pushed[count]), int(self.popped[count])
        reserved, waited = int(self._reserved_to[count]) - pushed, int(self._waited_to[count]) - popped
        return CBState(self._pointer(Act.PUSH, count), self._pointer(Act.POP, count), pushed, popped, reserved, waited)

    def _pointer(self, act: Act, count: int) -> int:
        """Each processor has its own pointer. This is that of the last one to move its own."""
        moves, cb = np.flatnonzero(self._acts[:count] == act), self.cb
        if not len(moves):
            return cb.address
        thread = int(self._threads[moves[-1]])
        sizes = self._pages[moves[self._threads[moves] == thread]] * cb.page_size
        starts = (sizes.cumsum() - sizes) % cb.size
        # A dataflow kernel that once steps over the end never wraps again.
        overshoots = np.flatnonzero(starts + sizes > cb.size)
        first = overshoots[0] if len(overshoots) and thread not in self._computes else -1
        pages = int(sizes[first:].sum()) // cb.page_size
        return cb.advance(cb.address + int(starts[first]), pages, thread in self._computes)


@dataclass(frozen=True)
class CoreLog:
    cbs: dict[int, CbLog]
    changes: dict[str, tuple[np.ndarray, np.ndarray]]  # For each key, the calls that changed it and the new values.


_LOGS: WeakKeyDictionary[Events, dict[CoreCoord, CoreLog]] = WeakKeyDictionary()


def core_log(events: Events, core: CoreCoord) -> CoreLog:
    logs = _LOGS.setdefault(events, {})
    if core not in logs:
        logs[core] = CoreLog(_cb_logs(events, core), _changes(events, core))
    return logs[core]


def _cb_logs(events: Events, core: CoreCoord) -> dict[int, CbLog]:
    rows = events.actions_on(core)
    rows = rows[events.actions["act"][rows] <= Act.POP]
    # A long call may push pages that are used before it ends, so an action shows as soon as any later one does.
    calls = np.minimum(events.actions["call"][rows], events.steps - 1).astype(np.int64)
    calls, cbs = np.minimum.accumulate(calls[::-1])[::-1], events.actions["cb"][rows]
    return {n: CbLog(events, cb, rows[cbs == n], calls[cbs == n]) for n, cb in events.cores[core].cbs.items()}


def _changes(events: Events, core: CoreCoord) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    is_here = np.zeros(len(events.threads), bool)
    is_here[events.threads_on[core]] = True
    changes = events.changes[is_here[events.calls["thread"][events.changes["call"]]]]
    changes = changes[changes["call"].argsort(kind="stable")]
    by_key = {events.keys[key]: changes[changes["key"] == key] for key in np.unique(changes["key"]).tolist()}
    return {key: (rows["call"].astype(np.int64), rows["value"]) for key, rows in by_key.items()}
