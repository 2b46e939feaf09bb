"""The process in which a script runs, so that the TUI imports no torch and survives whatever the script does."""

import dataclasses
import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from workbench import sources
from workbench.errors import UsageError
from workbench.process import checkpoints
from workbench.progress import progress_text

if TYPE_CHECKING:
    from engine.runtime.session import Session

PROGRESS, RECORDING = "progress", "run.tsrec"
_REPORT_SECONDS = 0.1


def main() -> None:
    """Takes a folder to write into and a Request as JSON."""
    folder, fields = Path(sys.argv[1]), json.loads(sys.argv[2])
    fields = [tuple(field) if isinstance(field, list) else field for field in fields]
    request = dataclasses.replace(sources.Request(*fields), compare=True)
    checkpoints.folder = folder
    signal.signal(signal.SIGINT, signal.default_int_handler)
    due = 0.0

    def report(session: "Session") -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _REPORT_SECONDS
            (folder / PROGRESS).write_text(progress_text(session), "utf-8", "replace")

    from workbench.process.stopping import until_saved

    with until_saved():
        try:
            recording = sources.load(request, report)
        except (UsageError, KeyboardInterrupt) as error:
            sys.exit(str(error) or 1)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        (folder / PROGRESS).write_text("saving the recording")
        from engine.recording import archive

        archive.save(recording, folder / RECORDING, is_private=True)
    # Threads that the script left running must not hold up the debugger.
    os._exit(0)
