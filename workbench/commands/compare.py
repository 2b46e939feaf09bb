"""tilescope compare"""

import argparse
import re
import sys
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from views.comparison_report import comparison_summary, comparison_text, is_undecided
from workbench import options, sources
from workbench.errors import UsageError
from workbench.process.exits import exit_status
from workbench.saving import report_findings, run_and_save

if TYPE_CHECKING:
    from engine.recording.model import Recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_options(parser)
    parser.add_argument("--all", action="store_true", help="list every op, and not only those that stand out")
    parser.add_argument(
        "--accept", type=_share, metavar="SHARE", help="an error of the output, such as 25%%, that rounding may cause"
    )
    options.add_json_option(parser, "each op's error")
    options.add_save_option(parser)


def _share(text: str) -> float:
    if not (found := re.fullmatch(r"(\d+\.?\d*|\.\d+) *(%?)", text.strip())) or (not found[2] and float(found[1]) >= 1):
        raise argparse.ArgumentTypeError(f"expected a share such as 25% or 0.25, not {text!r}")
    return float(found[1]) / (100 if found[2] else 1)


def execute(args: argparse.Namespace) -> int:
    request = replace(options.request_from(args), compare=True, accept=args.accept)
    options.refuse_overwriting(request, args.json, args.save)
    kind = sources.kind_of(request)
    if kind == "scenario":
        raise UsageError(f"{request.source} is a scenario, which has no torch model to compare with. Give a script.")

    def check(recording: "Recording") -> None:
        if kind == "recording" and recording.comparison is None:
            advice = "Make one with `tilescope compare SCRIPT --save FILE`."
            raise UsageError(f"{request.source} holds no comparison. {advice}")

    recording = run_and_save(request, args, comparison_summary, partial(_report, every_op=args.all), check)
    has_departed = recording.comparison is not None and recording.comparison.first is not None
    return exit_status(recording.status, has_departed or bool(recording.errors)) or 2 * is_undecided(recording)


def _report(recording: "Recording", every_op: bool) -> None:
    report_findings(recording)
    gap = "\n" if recording.findings or recording.failure else ""
    sys.stdout.write(gap + comparison_text(recording, every_op))
