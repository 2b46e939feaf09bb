"""Some parts of a frame take too long for it: a slot deep in a long sum, or a core's stalls over a whole op."""

import asyncio
import concurrent.futures
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from views.terminal.navigation.scene import Scene
from workbench.tui.right_of_way import right_of_way
from workbench.tui.widgets import RowsView

Part = TypeVar("Part")


class SceneThread(Generic[Part]):
    """Makes a part in a thread. If that takes too long, the view goes on without it, and is redrawn when it is done."""

    def __init__(self, view: RowsView) -> None:
        self._view = view
        self._thread = concurrent.futures.ThreadPoolExecutor(1)
        self._own: Scene | None = None
        self._latest: tuple[Hashable, concurrent.futures.Future[Part]] | None = None

    def part(
        self, scene: Scene, subject: Hashable, make: Callable[[Scene], Part], is_slow: bool = False
    ) -> Part | None:
        """`subject` is all that the part depends on, beside the recording. A slow one is begun after the frame."""
        key = (scene.recording, subject)
        if self._latest is None or self._latest[0] != key:
            if self._latest is not None:
                self._latest[1].cancel()
            own = self._own = scene.for_thread(self._own, right_of_way.give_way)

            def made() -> Part:
                right_of_way.give_way()
                return make(own.at(scene.cursor))

            self._latest = key, self._thread.submit(made)
            if is_slow or not self._has_come(self._latest[1]):
                self._view.run_worker(self._redraw_after(self._latest[1]))
        return self._latest[1].result() if self._latest[1].done() else None

    @staticmethod
    def _has_come(making: concurrent.futures.Future[Part]) -> bool:
        with right_of_way.lent() as seconds:
            return bool(concurrent.futures.wait([making], seconds).done)

    async def _redraw_after(self, making: concurrent.futures.Future[Part]) -> None:
        await asyncio.wait([asyncio.wrap_future(making)])
        self._view.redraw()
        self._view.call_after_refresh(right_of_way.release)
