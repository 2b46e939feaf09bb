"""A frame comes before the work of other threads, which share the interpreter with it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Python's own 5 ms is what a frame would lose at each call that lets go of the interpreter, as numpy's do.
SWITCH_SECONDS = 0.0005
_PATIENCE_SECONDS = 0.015  # A frame waits this long in all for answers from other threads.
_LONGEST_FRAME_SECONDS = 0.05


class RightOfWay:
    def __init__(self) -> None:
        self._until, self._patience = 0.0, _PATIENCE_SECONDS
        self._is_free = threading.Event()

    def claim(self) -> None:
        """It lapses by itself, so a frame that is never sent stops nothing."""
        self._is_free.clear()
        self._until = time.monotonic() + _LONGEST_FRAME_SECONDS

    def _free(self) -> None:
        self._until = 0.0
        self._is_free.set()

    def release(self) -> None:
        """The frame has been sent."""
        self._patience = _PATIENCE_SECONDS
        self._free()

    @contextmanager
    def lent(self) -> Iterator[float]:
        """For a wait on another thread. It gives the seconds that the wait may take."""
        began = time.monotonic()
        self._free()
        try:
            yield max(self._patience, 0)
        finally:
            self._patience -= time.monotonic() - began
            self.claim()

    def give_way(self) -> None:
        """Other threads call it often."""
        while (left := self._until - time.monotonic()) > 0:
            self._is_free.wait(left)


right_of_way = RightOfWay()
