"""What `import ttnn` does in a new interpreter that a script on the built-in ttnn has started."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from engine.runtime.session import Session
from workbench import sources
from workbench.helpers import standing_in
from workbench.hosts import BUILTIN, hosting
from workbench.process.children import send_findings_to
from workbench.process.leftovers import report_uncaught, reporting_uncaught
from workbench.process.replacing import replaced

_for_life = ExitStack()


def join(inbox: str, chip: str, grid: tuple[int, int], schedule: int | None, checked: bool, bug: str | None) -> None:
    """Gives it the built-in ttnn, set up as its parent's is."""
    session, print_traceback = Session(sources.chip_of(chip, grid), schedule, checked), sys.excepthook
    session.recording.title = os.path.basename(sys.argv[0])

    def report_and_print(kind: Any, error: BaseException, traceback: Any) -> None:
        report_uncaught(error)
        print_traceback(kind, error, traceback)

    for context in (
        session.active(),
        hosting(session, BUILTIN),
        standing_in(),
        sources.old_behaviour(bug)(),
        reporting_uncaught(),
        replaced(sys, excepthook=report_and_print),
    ):
        _for_life.enter_context(context)
    send_findings_to(Path(inbox), session)
