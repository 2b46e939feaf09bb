"""One line on a terminal that says how far a long run has come."""

import shutil
import sys
import time
from typing import TYPE_CHECKING

from views.text import plain
from workbench import sources
from workbench.sources import Request

if TYPE_CHECKING:
    from collections.abc import Callable

    from engine.recording.model import Op, Recording
    from engine.runtime.session import Session

_QUIET_SECONDS, _REDRAW_SECONDS = 2.0, 0.2


def progress_text(session: "Session") -> str:
    op = session.op
    if op is None:
        return session.activity or "running the script"
    steps = f", step {step:,}" if (step := op.last_step + session.running_steps) else ""
    return f"op {op.index}: {op.describe()}{f', {session.activity}' if session.activity else steps}"


class ProgressLine:
    def __init__(self) -> None:
        self._stream = sys.stderr
        self._due = time.monotonic() + _QUIET_SECONDS if self._stream.isatty() else float("inf")
        self._shown = False

    def update(self, session: "Session") -> None:
        if time.monotonic() >= self._due:
            self._due, self._shown = time.monotonic() + _REDRAW_SECONDS, True
            self._stream.write(f"\r{plain(progress_text(session))[: shutil.get_terminal_size().columns - 1]}\x1b[K")
            self._stream.flush()

    def clear(self) -> bool:
        """Make way for other output."""
        self._due = max(self._due, time.monotonic() + _QUIET_SECONDS)
        if self._shown:
            self._stream.write("\r\x1b[K")
            self._stream.flush()
            self._shown = False
        return True


def load_with_progress(
    request: Request, show_output: bool = False, timer: "Callable[[Recording, Op], object] | None" = None
) -> "Recording":
    line = ProgressLine()
    try:
        return sources.load(request, line.update, line.clear if show_output else lambda: False, timer)
    finally:
        line.clear()
