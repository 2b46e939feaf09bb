"""What screens can ask of the app: recordings, notices and themes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.app import App
from textual.binding import Binding

from views.text import plain
from workbench.sources import Request
from workbench.tui.run_screen import Outcome, RunScreen
from workbench.tui.themes import COLOURLESS, DARK_THEME, LIGHT_THEME

if TYPE_CHECKING:
    from engine.recording.model import Recording


class BaseApp(App[str]):
    TITLE = "tilescope"
    ENABLE_COMMAND_PALETTE = False  # The screens have their own.
    BINDINGS = [Binding("ctrl+c", "interrupt", priority=True)]

    def __init__(self, recordings: dict[Request, Recording]) -> None:
        super().__init__()
        self._recordings = recordings
        for theme in (DARK_THEME, LIGHT_THEME):
            self.register_theme(theme)
        self.theme = COLOURLESS if self.no_color else DARK_THEME.name

    def open(self, request: Request) -> None:
        """Run a source and debug it."""
        raise NotImplementedError

    def show_picker(self) -> None:
        raise NotImplementedError

    def while_script_runs(self) -> None:
        """It is called in a thread, to put the wait to use."""

    def obtain(
        self, request: Request, then: Callable[[Recording], object], failed: Callable[[str], object] | None = None
    ) -> None:
        def finish(outcome: Outcome | None) -> None:
            if isinstance(outcome, str):
                (failed or self.complain)(outcome)
            elif outcome is not None:
                recording, is_whole = outcome
                self._recordings |= {request: recording} if is_whole else {}
                then(recording)

        if request in self._recordings:
            then(self._recordings[request])
        else:
            self.push_screen(RunScreen(request, self.while_script_runs), finish)

    def forget(self, request: Request) -> None:
        self._recordings.pop(request, None)

    def action_interrupt(self) -> None:
        if isinstance(self.screen, RunScreen):
            self.screen.action_cancel()
        else:
            self.exit()

    def complain(self, message: str) -> None:
        self.notify(plain(message), severity="error", timeout=15, markup=False)

    def switch_theme(self) -> None:
        if not self.no_color:
            self.theme = (LIGHT_THEME if self.current_theme.dark else DARK_THEME).name
