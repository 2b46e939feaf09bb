"""tilescope run"""

import argparse
import sys
from functools import partial
from typing import TYPE_CHECKING

from views.report import run_summary
from views.text import plain
from workbench import options, sources
from workbench.process.exits import exit_status
from workbench.saving import report_findings, run_and_save

if TYPE_CHECKING:
    from engine.recording.model import Recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_options(parser)
    options.add_json_option(parser, "the ops and findings")
    options.add_save_option(parser)


def execute(args: argparse.Namespace) -> int:
    request = options.request_from(args)
    options.refuse_overwriting(request, args.json, args.save)
    is_saved = sources.kind_of(request) == "recording"
    recording = run_and_save(request, args, run_summary, partial(_report, is_saved=is_saved))
    return exit_status(recording.status, bool(recording.errors))


def _report(recording: "Recording", is_saved: bool) -> None:
    if is_saved:
        sys.stdout.write(plain(recording.output))
    report_findings(recording)
