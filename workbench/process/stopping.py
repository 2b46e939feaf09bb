"""A signal or a call that would end the process ends only the script, so that its run is still reported and saved."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

from engine.runtime.op_lock import OWN_THREAD, op_lock
from engine.runtime.own_stack import OwnStack
from workbench.process.exits import cut_short, diverting_exits, status_of_signal

FATAL_SIGNALS = {getattr(signal, f"SIG{name}") for name in ("TERM", "HUP", "QUIT", "ALRM", "USR1", "USR2", "XCPU")}
_WAKE = signal.SIGURG  # It is ignored by default, so one that comes late does no harm.
_GRACE_SECONDS = 2.0  # For an op to reach a safe point, and for the script's own `finally` blocks.
_SECONDS_BETWEEN_WAKES = 0.1
_holders: list[ExitStack] = []


class Stopped(BaseException):
    __module__ = "builtins"  # A traceback then gives its bare name.

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status, self.cause = status, cause


@contextmanager
def until_saved() -> Iterator[None]:
    """Once a script has ended within it, no signal and no stray thread ends the process until the block does."""
    with ExitStack() as holder:
        _holders.append(holder)
        try:
            yield
        finally:
            _holders.pop()


class Stopper:
    """Only Python's main thread gets signals. A script that runs on another is stopped only by its own calls."""

    def __init__(self, script: OwnStack) -> None:
        self.stopped: Stopped | None = None
        self._script, self._thread = script, threading.current_thread()
        self._is_raised, self._due = False, 0.0
        self._finished = threading.Event()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as own:
            holder = _holders[-1] if _holders else own
            holder.enter_context(diverting_exits(self._exit))
            taken = []
            if self._thread is threading.main_thread():
                taken = [number for number in (*FATAL_SIGNALS, _WAKE) if signal.getsignal(number) == signal.SIG_DFL]
            for number in taken:
                holder.callback(signal.signal, number, signal.signal(number, self._handle))
            try:
                yield
            finally:
                self.finish()
                # The script may have put in handlers of its own.
                for number in taken:
                    signal.signal(number, self._handle)

    def finish(self) -> None:
        """The script has ended, so there is nothing left to stop."""
        self._finished.set()
        op_lock.readmit(self._thread)

    def _stop(self, status: int, cause: str) -> Stopped:
        if self.stopped is None:
            cut_short.set()
            self.stopped, self._due = Stopped(status, cause), time.monotonic() + _GRACE_SECONDS
            threading.Thread(target=self._insist, name=OWN_THREAD, daemon=True).start()
        return self.stopped

    def _insist(self) -> None:
        """The script may catch what stops it."""
        while not self._finished.wait(_SECONDS_BETWEEN_WAKES):
            signal.pthread_kill(self._thread.ident or 0, _WAKE)

    def _handle(self, number: int, frame: object) -> None:
        if self._finished.is_set():
            return
        if number != _WAKE:
            self._stop(status_of_signal(number), signal.Signals(number).name)
        if self.stopped is None or not self._script.is_running:
            return
        op_lock.dismiss(self._thread, self.stopped)
        is_overdue, is_in_op = time.monotonic() > self._due, op_lock.is_mine()
        if not self._is_raised and (is_overdue or not is_in_op):
            self._is_raised, self._due = True, time.monotonic() + _GRACE_SECONDS
            raise self.stopped
        if is_overdue and not is_in_op:
            self._script.abandon(self.stopped)

    def _exit(self, status: int, cause: str) -> NoReturn:
        stopped = self._stop(status, cause)
        if threading.current_thread() is not self._thread:
            raise SystemExit
        # An op has to unwind, so that what it did is recorded.
        if self._script.is_running and not op_lock.is_mine():
            self._script.abandon(stopped)
        raise stopped


_forking = threading.local()


def _before_fork() -> None:
    """Python would forget a signal that reached the child before it had set itself up."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, FATAL_SIGNALS)


def _after_fork() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _after_fork_in_child() -> None:
    for number in FATAL_SIGNALS:
        if isinstance(getattr(signal.getsignal(number), "__self__", None), Stopper):
            signal.signal(number, signal.SIG_DFL)
    _after_fork()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child)
