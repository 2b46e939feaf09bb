"""The chip runs one op at a time, so the threads of a script take turns."""

import os
import threading
from weakref import WeakKeyDictionary

OWN_THREAD = "tilescope"  # The name of a thread that is ours and not the script's.


class OpLock:
    """A reentrant lock. It is a class so that no frame of contextlib passes for the user's."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._dismissed: WeakKeyDictionary[threading.Thread, BaseException] = WeakKeyDictionary()
        # A process must not begin its life in the middle of another thread's op.
        release = self._lock.release
        os.register_at_fork(before=self._lock.acquire, after_in_parent=release, after_in_child=release)

    def __enter__(self) -> None:
        self._lock.acquire()
        if reason := self._dismissed.get(threading.current_thread()):
            self._lock.release()
            raise reason

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def is_mine(self) -> bool:
        return self._lock._is_owned()  # type: ignore[attr-defined]

    def dismiss(self, thread: threading.Thread, reason: BaseException) -> None:
        """The thread raises the reason at its next op, or where the op that it is running can safely stop."""
        self._dismissed[thread] = reason

    def readmit(self, thread: threading.Thread) -> None:
        self._dismissed.pop(thread, None)

    def leave_if_dismissed(self) -> None:
        if self._dismissed and (reason := self._dismissed.get(threading.current_thread())):
            raise reason


op_lock = OpLock()
