"""Shrinks the finding at the cursor to a small script, while the user goes on looking."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from views.data.choices import findings_of
from workbench.errors import UsageError
from workbench.sources import Request
from workbench.tui.controls.control import Control
from workbench.tui.controls.runs import RunControl
from workbench.tui.export_prompts import ask_for_file, stem_of
from workbench.tui.shrink_run import ShrinkRun

_REDRAW_SECONDS = 0.25


class ShrinkControl(Control):
    def __init__(self, runs: RunControl) -> None:
        super().__init__(runs.screen, runs.debugger, runs.background)
        self._runs, self._began = runs, 0.0
        self._run: ShrinkRun | None = None

    @property
    def status(self) -> str:
        if (run := self._run) is None:
            return ""
        keys = "stopping; Z kills it" if run.is_stopping else "Z stops at the best so far"
        return f"Shrinking op {run.op}, {time.monotonic() - self._began:.0f} s · {keys} · {run.progress}"

    def start_or_stop(self) -> None:
        recording, op = self.scene.recording, self.scene.op
        if self._run is not None:
            self._run.stop()
        elif not findings_of(recording, op):
            elsewhere = any(finding.op is not None for finding in recording.findings)
            self.debugger.say("This op has no finding to shrink." + " f goes to one." * elsewhere)
        else:
            name, start = f"{stem_of(recording)}-op{op.index}.py", partial(self._start, self._runs.request, op.index)
            ask_for_file(self.screen, f"Shrink op {op.index}, {op.name}, to the script", name, (".py",), start)

    def _start(self, request: Request, op: int, output: Path) -> str | None:
        if str(output.resolve()) in (str(request.path.resolve()), *self.scene.recording.sources):
            return f"{output.name} is a source of this run. Choose another name."
        run = self._run = ShrinkRun(request, self.scene.recording, op, output)
        self._began, timer = time.monotonic(), self.screen.set_interval(_REDRAW_SECONDS, self.screen.redraw)
        self.screen.run_worker(partial(self._work, run, timer.stop), thread=True)
        return None

    def _work(self, run: ShrinkRun, stop_timer: Callable[[], None]) -> None:
        try:
            is_written, said = run.result()
        except (UsageError, OSError) as error:
            is_written, said = False, str(error)

        def finish() -> None:
            stop_timer()
            self._run = None
            self.debugger.show_note(said if is_written else f"Op {run.op} was not shrunk. {said or 'It was stopped.'}")

        self.screen.call_later(finish)

    def close(self) -> None:
        if self._run is not None:
            self._run.stop()
