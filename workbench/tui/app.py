"""The app: it gets recordings, and opens the debugger on them."""

from __future__ import annotations

import asyncio
import importlib
import signal
from functools import partial
from typing import TYPE_CHECKING

from textual.screen import Screen

from workbench.sources import Request
from workbench.tui.base_app import BaseApp
from workbench.tui.screens.picker_screen import PickerScreen

if TYPE_CHECKING:
    from engine.recording.model import Recording


class TilescopeApp(BaseApp):
    """Returns what went wrong, if the source on the command line could not be opened."""

    def __init__(self, request: Request, recordings: dict[Request, Recording] | None = None) -> None:
        """With no source in `request`, it starts on the picker. `recordings` are runs that need not be made again."""
        super().__init__(dict(recordings or {}))
        self._request = request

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

    def while_script_runs(self) -> None:
        """The debugger's modules take a while to load, which would hold up the picker."""
        importlib.import_module("workbench.tui.screens.debug_screen")

    def _debug(self, request: Request, recording: Recording) -> None:
        from workbench.tui.screens.debug_screen import DebugScreen

        while len(self.screen_stack) > 1:
            self.pop_screen()
        self.push_screen(DebugScreen(request, recording))
