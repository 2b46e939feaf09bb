"""Questions that may take a while are answered in a thread, one at a time, in the order asked."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from typing import TypeVar

from views.terminal.navigation.scene import Scene
from workbench.tui.debugger import Debugger
from workbench.tui.keyed_screen import KeyedScreen
from workbench.tui.right_of_way import right_of_way

Answer = TypeVar("Answer")


class Background:
    def __init__(self, screen: KeyedScreen, debugger: Debugger) -> None:
        self._screen, self._debugger = screen, debugger
        self._turn, self._idle, self._waiting = asyncio.Lock(), asyncio.Event(), 0
        self._own: Scene | None = None
        self._is_news = False  # The question in hand has not been waited for yet.

    @property
    def is_busy(self) -> bool:
        return self._waiting > 0

    def ask(self, question: Callable[[Scene], Answer], then: Callable[[Answer], object]) -> None:
        self._waiting, self._is_news = self._waiting + 1, not self.is_busy
        self._idle.clear()
        self._screen.run_worker(self._answer(question, then))

    async def wait_briefly(self) -> None:
        """So that a quick answer comes before the next key, and only a slow one shows as work in progress."""
        if self.is_busy and self._is_news:
            with contextlib.suppress(asyncio.TimeoutError), right_of_way.lent() as seconds:
                await asyncio.wait_for(self._idle.wait(), seconds)
        self._is_news = False

    async def _answer(self, question: Callable[[Scene], Answer], then: Callable[[Answer], object]) -> None:
        async with self._turn:
            recording, cursor = self._debugger.scene.recording, self._debugger.scene.cursor
            own = self._own = self._debugger.scene.for_thread(self._own, right_of_way.give_way)
            try:
                answer = await asyncio.to_thread(lambda: question(own.at(cursor)))
            except Exception as error:
                self._done()
                self._screen.app.complain(f"tilescope could not work that out: {type(error).__name__}: {error}")
            else:
                self._done()
                if self._debugger.scene.recording is recording:
                    then(answer)
            self._screen.redraw()

    def _done(self) -> None:
        self._waiting -= 1
        if not self._waiting:
            self._idle.set()
