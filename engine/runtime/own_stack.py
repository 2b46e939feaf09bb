"""A script that runs on a stack of its own can be left at any point, even in the middle of a call to ttnn."""

import ctypes
from collections.abc import Callable
from contextvars import copy_context

from greenlet import getcurrent, greenlet


class OwnStack:
    def __init__(self, script: Callable[[], object]) -> None:
        self._caller, self._running = getcurrent(), greenlet(script)
        self._running.gr_context = copy_context()

    @property
    def is_running(self) -> bool:
        return bool(self._running) and getcurrent() is not self._caller

    def run(self) -> None:
        self._running.switch()

    def abandon(self, reason: BaseException) -> None:
        """`run` then raises the reason, and nothing more of the script runs."""
        # Collecting a greenlet would resume it.
        for stack in (self._running, getcurrent()):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(stack))
        self._caller.throw(reason)
