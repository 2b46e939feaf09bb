"""tilescope diff"""

import argparse
from dataclasses import replace

from engine.explain.difference import doubt, first_difference
from engine.recording.model import Recording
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
    parser.add_argument("--time", action="store_true", help="also compare the estimated device times")
    options.add_json_option(parser, "the first difference")


def _load(requests: list[sources.Request], timed: bool) -> tuple[list[Recording], str, dict[str, object]]:
    """With what there is to say of their times, as text and for the JSON."""
    if not timed:
        return [load_with_progress(request) for request in requests], "", {}
    from engine.timing.estimates import Profiler
    from views.timing import difference

    profiles = []
    for request in requests:
        profiler = Profiler()
        profiles.append(profiler.profile(load_with_progress(request, timer=profiler.add)))
    answer = difference.difference_answer(*profiles)
    return [profile.recording for profile in profiles], difference.difference_text(*profiles), {"time": answer}


def _as_each_takes(first: sources.Request, second: sources.Request) -> list[sources.Request]:
    """A recording leaves the options to the other side. Those that neither side would take are refused."""
    bare = [sources.Request(one.source) for one in (first, second)]
    is_saved = [sources.kind_of(one) == "recording" for one in bare]
    if all(is_saved):
        sources.kind_of(first)
    elif is_saved[0]:
        sources.kind_of(replace(bare[0], variant=first.variant, with_bug=first.with_bug, schedule=first.schedule))
    return [bare[0] if is_saved[0] else first, bare[1] if is_saved[1] else second]


def execute(args: argparse.Namespace) -> int:
    first = options.request_from(args)
    if first.with_bug:
        # The two runs should differ only in the bug.
        first = replace(first, ttnn=first.ttnn or BUILTIN)
    if args.other is not None:
        second = replace(first, source=args.other, variant=None, with_bug=None, schedule=None)
    elif sources.kind_of(first) == "scenario":
        second = replace(first, variant=sources.find_scenario(first.source).cure)
        if second == first:
            raise UsageError(
                f"--variant {first.variant} is what the scenario is compared with. Name another, or OTHER."
            )
    elif first.with_bug or first.schedule is not None:
        second = replace(first, with_bug=None, schedule=None)
    else:
        raise UsageError("Name a second script or recording to compare with.")
    requests = _as_each_takes(first, second)
    for request in requests:
        options.refuse_overwriting(request, args.json)
    recordings, time_text, time_answer = _load(requests, args.time)
    print(plain(f"first: {recordings[0].title}\nsecond: {recordings[1].title}"))
    difference = first_difference(*recordings)
    reason = "" if difference else doubt(*recordings)
    if args.json:
        answer = {"runs": [recording.title for recording in recordings], "doubt": reason or None, **time_answer}
        options.write_json(args.json, answer | {"difference": difference and difference_answer(difference)})
    if time_text:
        print(time_text)
    if difference is None:
        if reason:
            raise UsageError(reason)
        print("Their values do not differ." if args.time else "They do not differ.")
        return 0
    print(plain(wrapped(difference.text, "")))
    if difference.calls:
        print(plain(wrapped(f"{difference.calls} (Steps {difference.steps[0]} and {difference.steps[1]}.)", "")))
    return 1
