"""Drawing a slot replays the calls that filled it. Deep in a matmul those are thousands, too many for one frame."""

import asyncio
import concurrent.futures
from collections.abc import Callable, Hashable

from views.terminal.navigation.scene import Scene
from views.terminal.sheet import Sheet
from workbench.tui.widgets import RowsView

_WAIT_SECONDS = 0.025


class SheetThread:
    """Draws in a thread. If that takes too long, the view goes on without the sheet, and is redrawn when it is done."""

    def __init__(self, view: RowsView) -> None:
        self._view, self._thread = view, concurrent.futures.ThreadPoolExecutor(1)
        self._own: Scene | None = None
        self._latest: tuple[Hashable, concurrent.futures.Future[Sheet]] | None = None

    def sheet(self, scene: Scene, manner: Hashable, draw: Callable[[Scene], Sheet]) -> Sheet | None:
        """`manner` is whatever else the sheet depends on."""
        key = (scene.recording, scene.cursor, manner)
        if self._latest is None or self._latest[0] != key:
            if self._latest is not None:
                self._latest[1].cancel()
            own = self._own = scene.for_thread(self._own)
            self._latest = key, self._thread.submit(lambda: draw(own.at(scene.cursor)))
            if not concurrent.futures.wait([self._latest[1]], _WAIT_SECONDS).done:
                self._view.run_worker(self._redraw_after(self._latest[1]))
        return self._latest[1].result() if self._latest[1].done() else None

    async def _redraw_after(self, drawing: concurrent.futures.Future[Sheet]) -> None:
        await asyncio.wait([asyncio.wrap_future(drawing)])
        self._view.redraw()
