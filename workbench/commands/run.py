"""tilescope run"""

import argparse
import sys

from views.report import findings_text, host_text, run_summary
from views.text import plain
from workbench import options, sources
from workbench.progress import load_with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_options(parser)
    parser.add_argument("--json", type=options.output_path, metavar="FILE", help="write the ops and findings as JSON")
    parser.add_argument(
        "--save", type=options.output_path, metavar="FILE", help="write the recording, which is a SOURCE anywhere"
    )


def execute(args: argparse.Namespace) -> int:
    request = options.request_from(args)
    options.refuse_overwriting(request, args.json, args.save)
    is_saved = sources.kind_of(request) == "recording"
    recording = load_with_progress(request, show_output=True)
    # The files come first, so that a closed pipe cannot cost them.
    if args.save:
        from engine.recording import archive

        archive.save(recording, args.save)
    if args.json:
        options.write_json(args.json, run_summary(recording))
    if is_saved:
        sys.stdout.write(plain(recording.output))
    sys.stdout.flush()
    sys.stderr.write(plain(recording.failure or "") + findings_text(recording))
    if not recording.findings and sys.stderr.isatty():
        print(plain(f"tilescope: no findings, on {host_text(recording)}"), file=sys.stderr)
    return recording.status or int(bool(recording.errors))
