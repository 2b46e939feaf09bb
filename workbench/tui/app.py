"""The app: it gets recordings, and opens the debugger on them."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from textual.app import App
from textual.binding import Binding
from textual.screen import Screen

from views.text import plain
from workbench.sources import Request
from workbench.tui.screens.picker import PickerScreen
from workbench.tui.screens.running import Outcome, RunningScreen
from workbench.tui.themes import COLOURLESS, THEMES

if TYPE_CHECKING:
    from engine.recording.model import Recording


class TilescopeApp(App[str]):
    """Returns what went wrong, if the source on the command line could not be opened."""

    TITLE = "tilescope"
    ENABLE_COMMAND_PALETTE = False  # the screens have their own
    BINDINGS = [Binding("ctrl+c", "interrupt", priority=True)]

    def __init__(self, request: Request, recordings: dict[Request, Recording] | None = None) -> None:
        """With no source in `request`, it starts on the picker. `recordings` are runs that need not be made again."""
        super().__init__()
        self._request, self._recordings = request, dict(recordings or {})
        for theme in THEMES:
            self.register_theme(theme)
        self.theme = COLOURLESS if self.no_color else THEMES[0].name

    def get_default_screen(self) -> Screen:
        return PickerScreen(self._request)

    def on_mount(self) -> None:
        for number in () if self.is_headless else (signal.SIGTERM, signal.SIGHUP):
            # An orderly end stops the script's process, and removes its files.
            asyncio.get_running_loop().add_signal_handler(number, self.exit)
        if self._request.source:
            self.obtain(self._request, partial(self._debug, self._request), self.exit)

    def show_picker(self) -> None:
        """Over the debugger, which stays until another run takes its place."""
        self.push_screen(PickerScreen(self._request))

    def open(self, request: Request) -> None:
        """Scripts change, so every opening is a new run."""
        self._recordings.clear()
        self.obtain(request, partial(self._debug, request))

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
            self.push_screen(RunningScreen(request), finish)

    def forget(self, request: Request) -> None:
        self._recordings.pop(request, None)

    def _debug(self, request: Request, recording: Recording) -> None:
        from workbench.tui.screens.debugging import DebugScreen

        while len(self.screen_stack) > 1:
            self.pop_screen()
        self.push_screen(DebugScreen(request, recording))

    def action_interrupt(self) -> None:
        if isinstance(self.screen, RunningScreen):
            self.screen.action_cancel()
        else:
            self.exit()

    def complain(self, message: str) -> None:
        self.notify(plain(message), severity="error", timeout=15, markup=False)

    def switch_theme(self) -> None:
        if not self.no_color:
            self.theme = THEMES[self.current_theme.dark].name
