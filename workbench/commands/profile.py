"""tilescope profile"""

import argparse
import json
import sys
from functools import cache
from typing import TYPE_CHECKING

from engine.files import atomic_write
from workbench import options
from workbench.errors import UsageError
from workbench.process.exits import exit_status
from workbench.saving import report_findings, run_and_save

if TYPE_CHECKING:
    from engine.recording.model import Recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_options(parser)
    parser.add_argument("--op", type=int, metavar="N", help="the op to explain; default: the slowest, and your own")
    parser.add_argument("--all", action="store_true", help="list every op, and not only the slowest")
    options.add_json_option(parser, "each op's time, and the explanations,")
    parser.add_argument(
        "--trace", type=options.output_path, metavar="FILE", help="write a trace that opens in Perfetto"
    )
    options.add_save_option(parser)


def execute(args: argparse.Namespace) -> int:
    from engine.timing.estimates import Profiler
    from views.data.choices import choose_op, op_title
    from views.timing.answers import profile_answer
    from views.timing.report import profile_text
    from views.timing.trace import trace_of

    request = options.request_from(args)
    options.refuse_overwriting(request, args.json, args.trace, args.save)
    if args.op is not None and args.op < 0:
        raise UsageError(f"--op counts from 0, so there is no op {args.op}.")
    profiler = Profiler(args.op)
    profile_of = cache(profiler.profile)

    def report(recording: "Recording") -> None:
        profile = profile_of(recording)
        if args.trace:
            with atomic_write(args.trace) as stream:
                stream.write(json.dumps(trace_of(profile), separators=(",", ":")).encode())
        report_findings(recording)
        sys.stdout.write("\n" + profile_text(profile, args.all))

    recording = run_and_save(request, args, lambda run: profile_answer(profile_of(run)), report, timer=profiler.add)
    if args.op is not None and args.op not in (profile := profile_of(recording)).accounts:
        op = choose_op(recording, args.op)
        reason = profile.times[op.index].reason or "It ran no kernel."
        raise UsageError(f"--op: {op_title(op)} has no launch to explain. {reason}")
    return exit_status(recording.status, bool(recording.errors))
