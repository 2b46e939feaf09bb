"""Questions that may take a while are answered in a thread, one at a time, in the order asked."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from views.terminal.navigation.scene import Scene
from workbench.tui.controls.control import Control

if TYPE_CHECKING:
    from workbench.tui.screens.debugging import DebugScreen

Answer = TypeVar("Answer")
_PATIENCE_SECONDS = 0.02


class Thinking(Control):
    def __init__(self, screen: DebugScreen) -> None:
        super().__init__(screen)
        self._turn, self._idle, self._waiting = asyncio.Lock(), asyncio.Event(), 0
        self._own: Scene | None = None

    @property
    def is_busy(self) -> bool:
        return self._waiting > 0

    def ask(self, question: Callable[[Scene], Answer], then: Callable[[Answer], object]) -> None:
        self._waiting += 1
        self._idle.clear()
        self.screen.run_worker(self._answer(question, then))

    async def wait_briefly(self) -> None:
        """So that a quick answer comes before the next key, and only a slow one shows as work in progress."""
        if self.is_busy:
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._idle.wait(), _PATIENCE_SECONDS)

    async def _answer(self, question: Callable[[Scene], Answer], then: Callable[[Answer], object]) -> None:
        async with self._turn:
            recording, cursor = self.scene.recording, self.scene.cursor
            own = self._own = self.scene.for_thread(self._own)
            try:
                answer = await asyncio.to_thread(lambda: question(own.at(cursor)))
            except Exception as error:
                self._done()
                self.screen.app.complain(f"tilescope could not work that out: {type(error).__name__}: {error}")
            else:
                self._done()
                if self.scene.recording is recording:
                    then(answer)
            self.screen.redraw()

    def _done(self) -> None:
        self._waiting -= 1
        if not self._waiting:
            self._idle.set()
