"""The commands that run a SOURCE and take --save and --json."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from views.report import findings_text
from views.text import plain
from workbench import options
from workbench.process.exits import flush
from workbench.progress import load_with_progress
from workbench.sources import Request, kind_of

if TYPE_CHECKING:
    from engine.recording.model import Op, Recording


def report_findings(recording: Recording) -> None:
    """On stderr, after all that the script has printed and before the command's own answer."""
    flush(sys.stdout)
    sys.stderr.write(plain(recording.failure or "") + findings_text(recording))
    sys.stderr.flush()


def run_and_save(
    request: Request,
    args: argparse.Namespace,
    summary: Callable[[Recording], object],
    report: Callable[[Recording], None],
    check: Callable[[Recording], None] = lambda recording: None,
    timer: Callable[[Recording, Op], object] | None = None,
) -> Recording:
    """The files come before the report, so that a closed pipe cannot cost them. None is lost if another fails."""
    from workbench.process import supervisor
    from workbench.process.stopping import until_saved

    # A supervisor gets this far only if its worker has died, and then reports what is left of the run.
    recording = supervisor.fork_worker() if args.owns_process and kind_of(request) != "recording" else None
    from engine.recording import archive

    with until_saved(), ExitStack() as in_reverse:
        in_reverse.callback(lambda: supervisor.sign_off(has_failed=bool(recording and recording.errors)))
        recording = recording or load_with_progress(request, show_output=True, timer=timer)
        check(recording)
        in_reverse.callback(report, recording)
        if args.json:
            in_reverse.callback(lambda: options.write_json(args.json, summary(recording)))
        if args.save:
            in_reverse.callback(archive.save, recording, args.save)
    return recording
