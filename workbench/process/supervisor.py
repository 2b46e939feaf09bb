"""Nothing inside a process can outlive `_exit` or SIGKILL. So a command forks, and its first half only waits."""

from __future__ import annotations

import ctypes
import math
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.process import checkpoints
from workbench.process.exits import exit_now, exit_status, flush, shell_status
from workbench.process.stopping import FATAL_SIGNALS

if TYPE_CHECKING:
    from engine.recording.model import Recording

_PASSED_ON = {*FATAL_SIGNALS, signal.SIGINT}
_SAME_SIGNAL_SECONDS = 0.1  # Signals this close together are one, sent to the whole process group.
_PR_SET_PDEATHSIG = 1
_SIGN_OFF, _FAILED = "sign-off", "failed"


def fork_worker() -> Recording | None:
    """The worker gets None, and does the command's work. The supervisor exits as the worker does.

    Only if the worker dies before it has called `sign_off` does the supervisor go on, with what is left of the run.
    """
    folder, (receipts, receipt_writer) = Path(tempfile.mkdtemp(prefix="tilescope-")), os.pipe()
    flush(sys.stdout, sys.stderr)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
    if not (worker := os.fork()):
        os.close(receipts)
        _become_worker(folder, receipt_writer)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return None
    os.close(receipt_writer)
    _pass_signals_on(worker, receipts)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    returncode = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    for number in _PASSED_ON:
        signal.signal(number, signal.SIG_IGN)
    try:
        last_word = (folder / _SIGN_OFF).read_text() if (folder / _SIGN_OFF).exists() else None
        if last_word is None and (recording := checkpoints.salvage(folder, returncode)):
            return recording
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    # A library may still have ended the worker with status 0, as Python shut down.
    exit_now(exit_status(shell_status(returncode), has_failed=last_word == _FAILED))


def sign_off(has_failed: bool) -> None:
    """The worker has reported the run itself."""
    if checkpoints.folder is not None and checkpoints.folder.is_dir():
        (checkpoints.folder / _SIGN_OFF).write_text(_FAILED if has_failed else "")


def _become_worker(folder: Path, receipt_writer: int) -> None:
    checkpoints.folder = folder
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # Python writes there the number of each signal that it receives.
    os.set_blocking(receipt_writer, False)
    signal.set_wakeup_fd(receipt_writer, warn_on_full_buffer=False)


def _pass_signals_on(worker: int, receipts: int) -> None:
    """But not those that the worker got too, as it does Ctrl-C: a second one would cut its clean-up short."""
    received: dict[int, float] = {}

    def note_receipts() -> None:
        while number := os.read(receipts, 1):
            received[number[0]] = time.monotonic()

    def pass_on(number: int, frame: object) -> None:
        since = time.monotonic() - _SAME_SIGNAL_SECONDS
        time.sleep(_SAME_SIGNAL_SECONDS)
        if received.get(number, -math.inf) < since:
            with suppress(ProcessLookupError):
                os.kill(worker, number)

    threading.Thread(target=note_receipts, daemon=True).start()
    for number in _PASSED_ON:
        signal.signal(number, pass_on)
