"""tilescope export"""

import argparse
import re
import sys
from dataclasses import replace
from pathlib import Path

from views import figures
from views.text import plain
from workbench import notebook, options
from workbench.errors import UsageError
from workbench.progress import load_with_progress


def figure_path(text: str) -> Path:
    try:
        figures.format_of(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(plain(str(error))) from None
    return options.output_path(text)


def _tensor(text: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"(in|out)(?:put)?[\s:,]*(\d*)", text.strip().lower())):
        raise argparse.ArgumentTypeError(f"expected a tensor such as output, input or input:1, not {text!r}")
    return f"{found[1]}put", int(found[2] or 0)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_options(parser)
    parser.add_argument("--view", required=True, type=str.lower, choices=figures.VIEWS, help="what to draw")
    options.add_op_option(parser)
    options.add_on_chip_option(parser)
    parser.add_argument(
        "--step", type=int, metavar="N", help="within the op; default: its finding's, or when its CBs are fullest"
    )
    parser.add_argument("--core", type=options.pair, metavar="X,Y", help="default: the finding's, or the op's first")
    parser.add_argument(
        "--tensor", type=_tensor, metavar="SIDE:N", help="for tiles, shards and mesh: input:1, output, …"
    )
    parser.add_argument("-o", "--output", required=True, type=figure_path, metavar="FILE", help=".png, .svg or .pdf")


def execute(args: argparse.Namespace) -> int:
    request = replace(options.request_from(args), compare=args.view == "drift")
    options.refuse_overwriting(request, args.output)
    chosen = {name: getattr(args, name) for name in ("op", "step", "core", "tensor", "on_chip")}
    figures.check_options(args.view, **chosen)
    recording = load_with_progress(request)
    try:
        figure = notebook.figure(recording, args.view, **chosen)
    except figures.NotApplicable as reason:
        raise UsageError(f"The {args.view} view does not apply. {reason}") from None
    figures.save(figure, args.output)
    if recording.failure and not recording.errors:
        print(plain(f"note: the run ended early, with {recording.failure.splitlines()[-1]}"), file=sys.stderr)
    print(plain(f"Wrote {args.output}"))
    return 0
