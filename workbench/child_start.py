"""What `import ttnn` does in a new interpreter that a script has started."""

import importlib
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from engine.runtime.session import Session
from workbench import chips, sources
from workbench.helpers import standing_in
from workbench.hosts import hosting
from workbench.process.children import offering_to_spawned, send_findings_to
from workbench.process.exits import exit_now
from workbench.process.leftovers import report_uncaught, reporting_uncaught
from workbench.process.replacing import replaced

_for_life = ExitStack()


def join(
    inbox: str, host: str, chip: str, grid: tuple[int, int] | None, schedule: int | None, checked: bool, bug: str | None
) -> None:
    """Gives it its parent's ttnn, set up in the same way."""
    sys.path[:] = [folder for folder in sys.path if folder != inbox]
    del sys.modules["ttnn"]
    session, print_traceback = Session(chips.chip_of(chip, grid), schedule, checked), sys.excepthook
    session.recording.title = os.path.basename(sys.argv[0])

    def report_and_print(kind: Any, error: BaseException, traceback: Any) -> None:
        report_uncaught(error)
        print_traceback(kind, error, traceback)

    _for_life.enter_context(session.active())
    if attachment := _for_life.enter_context(hosting(session, host)):
        _for_life.enter_context(attachment.watching(session, lambda crash: exit_now(1)))
    for context in (
        offering_to_spawned(inbox),
        standing_in(),
        sources.old_behaviour(bug)(),
        reporting_uncaught(),
        replaced(sys, excepthook=report_and_print),
    ):
        _for_life.enter_context(context)
    send_findings_to(Path(inbox), session)
    importlib.import_module("ttnn")
