"""tilescope diff"""

import argparse
from dataclasses import replace

from engine.explain.difference import doubt, first_difference
from views.data.answers import difference_answer
from views.report import wrapped
from views.text import plain
from workbench import options, sources
from workbench.errors import UsageError
from workbench.hosts import BUILTIN
from workbench.progress import load_with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_options(parser)
    parser.add_argument(
        "other",
        metavar="OTHER",
        nargs="?",
        help="a second SOURCE; by default a scenario's cure, or the script without --with-bug and --schedule",
    )
    options.add_json_option(parser, "the first difference")


def execute(args: argparse.Namespace) -> int:
    first = options.request_from(args)
    if first.with_bug:
        # The two runs should differ only in the bug.
        first = replace(first, ttnn=first.ttnn or BUILTIN)
    if args.other is not None:
        second = replace(first, source=args.other, variant=None, with_bug=None, schedule=None)
    elif sources.kind_of(first) == "scenario":
        second = replace(first, variant=sources.find_scenario(first.source).cure)
    elif first.with_bug or first.schedule is not None:
        second = replace(first, with_bug=None, schedule=None)
    else:
        raise UsageError("Name a second script or recording to compare with.")
    # A recording takes none of the options that the other side may need.
    requests = [
        sources.Request(one.source) if sources.kind_of(sources.Request(one.source)) == "recording" else one
        for one in (first, second)
    ]
    for request in requests:
        options.refuse_overwriting(request, args.json)
    recordings = [load_with_progress(request) for request in requests]
    print(plain(f"first: {recordings[0].title}\nsecond: {recordings[1].title}"))
    difference = first_difference(*recordings)
    reason = "" if difference else doubt(*recordings)
    if args.json:
        answer = {"runs": [recording.title for recording in recordings], "doubt": reason or None}
        options.write_json(args.json, answer | {"difference": difference and difference_answer(difference)})
    if difference is None:
        if reason:
            raise UsageError(reason)
        print("They do not differ.")
        return 0
    print(plain(wrapped(difference.text, "")))
    if difference.calls:
        print(plain(wrapped(f"{difference.calls} (Steps {difference.steps[0]} and {difference.steps[1]}.)", "")))
    return 1
