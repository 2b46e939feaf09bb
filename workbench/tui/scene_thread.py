"""Some parts of a frame take too long for it: a slot deep in a long sum, or a core's stalls over a whole op."""

import asyncio
import concurrent.futures
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from views.terminal.navigation.scene import Scene
from workbench.tui.widgets import RowsView

Part = TypeVar("Part")


class SceneThread(Generic[Part]):
    """Makes a part in a thread. If that takes too long, the view goes on without it, and is redrawn when it is done."""

    def __init__(self, view: RowsView, wait_seconds: float) -> None:
        self._view, self._wait_seconds = view, wait_seconds
        self._thread = concurrent.futures.ThreadPoolExecutor(1)
        self._own: Scene | None = None
        self._latest: tuple[Hashable, concurrent.futures.Future[Part]] | None = None

    def part(self, scene: Scene, subject: Hashable, make: Callable[[Scene], Part]) -> Part | None:
        """`subject` is all that the part depends on, beside the recording."""
        key = (scene.recording, subject)
        if self._latest is None or self._latest[0] != key:
            if self._latest is not None:
                self._latest[1].cancel()
            own = self._own = scene.for_thread(self._own)
            self._latest = key, self._thread.submit(lambda: make(own.at(scene.cursor)))
            if not concurrent.futures.wait([self._latest[1]], self._wait_seconds).done:
                self._view.run_worker(self._redraw_after(self._latest[1]))
        return self._latest[1].result() if self._latest[1].done() else None

    async def _redraw_after(self, making: concurrent.futures.Future[Part]) -> None:
        await asyncio.wait([asyncio.wrap_future(making)])
        self._view.redraw()
