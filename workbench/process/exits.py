"""The calls with which a script ends its process at once: os._exit, os.abort and the os.exec family."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn, TextIO

from workbench.process.replacing import replaced

_real_exit = os._exit
_SIGNALLED = 128  # A shell adds the signal's number to it.
cut_short = threading.Event()  # A script has been stopped where Python would have ended at once.


def status_of_signal(number: int) -> int:
    return _SIGNALLED + number


def shell_status(returncode: int) -> int:
    """Of a child process, whose return code is negative if a signal killed it."""
    return returncode if returncode >= 0 else status_of_signal(-returncode)


def exit_status(status: int, has_failed: bool = False) -> int:
    """A process's status has only eight bits, and no failure may wrap round to 0."""
    return status % 256 or int(has_failed or status != 0)


def flush(*streams: TextIO) -> None:
    """The script may have closed or detached any of them, or have set one to None."""
    for stream in streams:
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()


def exit_now(status: int) -> NoReturn:
    flush(sys.stdout, sys.stderr)
    _real_exit(status)


@contextmanager
def diverting_exits(end: Callable[[int, str], NoReturn]) -> Iterator[None]:
    """`end` is called in their place, with the status and the cause. In a forked child they work as ever."""
    process = os.getpid()

    def _exit(status: int) -> None:
        end(int(status), f"os._exit({status})")

    def abort() -> None:
        end(status_of_signal(signal.SIGABRT), "os.abort()")

    def execve(path: Any, argv: Sequence[Any], env: Mapping[Any, Any] | None = None) -> None:
        """The new program runs as a child, so that its ops are watched too."""
        flush(sys.stdout, sys.stderr)
        end(shell_status(subprocess.call(argv, executable=os.path.abspath(path), env=env, close_fds=False)), "os.exec")

    def in_this_process(ours: Callable[..., None], real: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: (ours if os.getpid() == process else real)(*args, **kwargs)

    # The rest of the os.exec family calls these two.
    ours: dict[str, Callable[..., None]] = {"_exit": _exit, "abort": abort, "execv": execve, "execve": execve}
    with replaced(os, **{name: in_this_process(function, getattr(os, name)) for name, function in ours.items()}):
        yield
