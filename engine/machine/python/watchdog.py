"""Stops a user's kernel that spins without making a call, on whichever thread it runs."""

import ctypes
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from engine import limits
from engine.errors import refusal
from engine.machine.python.tracer import Tracer

_SECONDS_BETWEEN_LOOKS = 0.1


class Spinning(RuntimeError):
    """One thread can raise only a class in another, so this takes no arguments."""

    def __init__(self) -> None:
        seconds = limits.MAX_SECONDS_WITHOUT_A_CALL
        error = refusal(f"the kernel ran for {seconds:g} s without a kernel call, and was stopped", "deadlock")
        super().__init__(*error.args)
        vars(self).update(vars(error))


@contextmanager
def watchdog(enabled: bool) -> Iterator[None]:
    if not enabled:
        yield
        return
    ended = threading.Event()
    watcher = threading.Thread(target=_watch, args=(threading.get_ident(), ended), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def _watch(thread: int, ended: threading.Event) -> None:
    seen, since = None, 0.0
    while not ended.wait(_SECONDS_BETWEEN_LOOKS):
        tracer = Tracer.running
        progress = tracer and (tracer, len(tracer.calls))
        if progress is None or progress != seen:
            seen, since = progress, time.process_time()
        elif time.process_time() - since > limits.MAX_SECONDS_WITHOUT_A_CALL:
            seen = None
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Spinning))
