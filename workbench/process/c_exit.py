"""Getting a last word in when C code calls `exit`, which skips all of Python's own clean-up."""

import atexit
import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def before_c_exit(last_word: Callable[[], object]) -> Iterator[None]:
    """`last_word` runs inside `exit`, on the thread that called it. A forked child does not inherit it."""
    libc, process, is_armed = ctypes.CDLL(None), os.getpid(), True

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def hook(_: object) -> None:
        if is_armed and os.getpid() == process:
            last_word()

    def remove() -> None:
        """It must be gone before Python is. The C library removes a hook only by calling it."""
        nonlocal is_armed
        is_armed = False
        libc.__cxa_finalize(hook)

    libc.__cxa_atexit(hook, None, hook)
    atexit.register(remove)
    try:
        yield
    finally:
        atexit.unregister(remove)
        remove()
