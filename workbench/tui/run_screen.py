"""A run in progress: how far it has come, what it prints, and a way to stop it."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from views.terminal.sheet import Row, Sheet, terminal_lines
from workbench.errors import UsageError
from workbench.sources import Request
from workbench.tui.child_run import ChildRun
from workbench.tui.themes import scheme_of
from workbench.tui.widgets import Card

if TYPE_CHECKING:
    from engine.recording.model import Recording

# A recording and whether the run came to its own end, or else what went wrong.
Outcome = tuple["Recording", bool] | str
_SPINNER = "◐◓◑◒"
_OUTPUT_ROWS = 8


class RunScreen(ModalScreen[Outcome]):
    DEFAULT_CSS = """
    RunScreen { align: center middle; background: $background 70%; }
    RunScreen > Card { width: 78; height: 12; max-width: 100%; max-height: 100%; }
    """
    BINDINGS = [Binding("escape", "cancel", priority=True), Binding("q", "app.quit", priority=True)]

    def __init__(self, request: Request, meanwhile: Callable[[], object]) -> None:
        """`meanwhile` is called in a thread, while the script runs."""
        super().__init__()
        self._meanwhile = meanwhile
        self._run, self._began = ChildRun(request), time.monotonic()
        self._card = Card("running", self._sheet)

    def compose(self) -> ComposeResult:
        yield self._card

    def on_mount(self) -> None:
        self.set_interval(0.125, self._card.redraw)
        self.call_after_refresh(self._start)

    def _start(self) -> None:
        self.run_worker(self._work, thread=True)

    def _work(self) -> None:
        outcome: Outcome | None
        try:
            recording = self._run.result(self._meanwhile)
            outcome = None if recording is None else (recording, not self._run.cancelled)
        except (UsageError, OSError) as error:
            outcome = str(error)
        # Or else the collector stalls a key press now and then, to walk the whole recording.
        gc.unfreeze()
        gc.collect()
        gc.freeze()
        self.call_later(self._finish, outcome)

    def _finish(self, outcome: Outcome | None) -> None:
        self.dismiss(outcome)

    def _sheet(self, width: int) -> Sheet:
        scheme, run, seconds = scheme_of(self.app), self._run, time.monotonic() - self._began
        status = Row(f" {_SPINNER[int(seconds * 8) % len(_SPINNER)]} ", scheme.accent).add(
            f"{seconds:.0f} s  ", scheme.dim
        )
        printed = [Row(f" {line}", scheme.dim) for line in terminal_lines(run.output, width - 2)[-_OUTPUT_ROWS:]]
        keys = "stopping · esc again kills it" if run.cancelled else "esc stops it and shows what has run · q quits"
        title = run.request.source + (f" ({run.request.variant})" if run.request.variant else "")
        return Sheet([status.add(run.progress), Row(), *printed], title, keys)

    def action_cancel(self) -> None:
        (self._run.kill if self._run.cancelled else self._run.interrupt)()
        self._card.redraw()

    def on_unmount(self) -> None:
        self._run.kill()
