"""What is left of a run whose process dies without warning, as by a crash, SIGKILL, or `exit` or `_exit` in C.

The process that runs the script leaves a checkpoint in a folder, and the process that started it finds it there.
"""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.process.c_exit import before_c_exit
from workbench.process.exits import shell_status

if TYPE_CHECKING:
    from engine.recording.model import Op, Recording
    from engine.runtime.session import Session

_FILE = "checkpoint.tsrec"
_FREE_SECONDS, _SHARE_OF_THE_RUN = 1.0, 0.1  # What the checkpoints after the first error may cost together.
_WHOLE = "The recording holds what came before."
_LISTED = "The recording has no steps, and lists only the ops up to its last error finding."

folder: Path | None = None  # It is set in a process that another is watching over.


class _Checkpoints:
    def __init__(self, path: Path, session: Session, keep_output: Callable[[], None]) -> None:
        self._path, self._session, self._keep_output = path, session, keep_output
        self._began, self._spent, self._errors = time.monotonic(), 0.0, 0

    def after_findings(self) -> None:
        now, recording = time.monotonic(), self._session.recording
        can_afford = self._spent < _FREE_SECONDS + _SHARE_OF_THE_RUN * (now - self._began)
        if len(recording.errors) > self._errors and can_afford:
            self._errors = len(recording.errors)
            self.save_list()
            self._spent += time.monotonic() - now

    def save_list(self) -> None:
        """Steps and contents are left out, since saving them takes about as long as the run did."""
        recording = self._session.recording
        self._save(replace(recording, gather_sources=lambda ops: None), recording.ops, _LISTED)

    def save_whole(self) -> None:
        running = self._session.op
        self._save(self._session.recording, [] if running is None else [running], _WHOLE)

    def _save(self, recording: Recording, only_listed: Sequence[Op], note: str) -> None:
        from engine.recording import archive
        from engine.recording.budget import without_detail

        self._keep_output()
        copy = without_detail(recording, only_listed)
        copy.output, copy.notes = self._session.recording.output, [*recording.notes, note]
        # A full disk must not end a run that may never need its checkpoint.
        with suppress(OSError):
            archive.save(copy, self._path, is_private=True)


@contextmanager
def leaving(session: Session, keep_output: Callable[[], None]) -> Iterator[None]:
    """`keep_output` brings the recording's copy of the script's output up to date."""
    if folder is None:
        yield
        return
    checkpoints = _Checkpoints(folder / _FILE, session, keep_output)
    checkpoints.save_list()
    session.on_findings = checkpoints.after_findings
    with before_c_exit(checkpoints.save_whole):
        yield


def salvage(left_in: Path, returncode: int) -> Recording | None:
    """None if the process died before its script began. `returncode` is negative for a signal."""
    if not (left_in / _FILE).exists():
        return None
    from engine.recording import archive
    from engine.runtime.session import Session
    from workbench.process.children import Children

    recording = archive.load(left_in / _FILE)
    cause = f"Signal {-returncode} ({signal.strsignal(-returncode)})" if returncode < 0 else "An exit in C code"
    recording.status, recording.notes[-1] = shell_status(returncode), f"{cause} ended the run. {recording.notes[-1]}"
    session = Session(recording.chip)
    session.recording = recording
    for inbox in filter(Path.is_dir, left_in.iterdir()):
        Children(session).collect(session, inbox)
    return recording
