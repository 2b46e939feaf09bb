"""tilescope shrink"""

import argparse
import sys
from contextlib import closing, nullcontext

from engine.files import atomic_write
from engine.recording.model import Recording
from scenarios.catalog import all_scenarios
from views.data.choices import choose_op, findings_of, op_title
from views.report import host_text
from views.text import count, plain
from workbench import hosts, options
from workbench.chips import FAMILIES, name_of
from workbench.errors import UsageError
from workbench.progress import load_with_progress
from workbench.shrinking.repro import Repro, repro_of
from workbench.shrinking.script import script_of
from workbench.shrinking.search import Search
from workbench.shrinking.trials import OutOfTime, Trials, save_values


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_options(parser)
    parser.add_argument("--op", type=int, metavar="N", help="default: the first op with a finding")
    parser.add_argument("-o", "--output", type=options.output_path, required=True, metavar="FILE", help="the script")
    parser.add_argument(
        "--seconds", type=float, default=60, metavar="S", help="stop the search with the best so far (default: 60)"
    )


def execute(args: argparse.Namespace) -> int:
    request = options.request_from(args)
    options.refuse_overwriting(request, args.output)
    if not 0 < args.seconds <= 1e6:
        raise UsageError(f"--seconds must be above 0 and at most a million, not {args.seconds:g}.")
    recording = load_with_progress(request)
    op = choose_op(recording, args.op)
    if len(op.parts) > 1:
        raise UsageError(f"{op_title(op)} is on a mesh, and shrink takes only ops on one chip.")
    findings = findings_of(recording, op)
    if not findings:
        raise UsageError(
            f"{op_title(op)} has no finding." if args.op is not None else "The run has no finding at an op."
        )
    finding, repro, is_cut_short = findings[0], repro_of(op), False
    with closing(Trials(_run_options(recording), args.seconds)) as trials:
        search = Search(
            finding, repro, trials, lambda search: _show(f"trial {trials.count + 1}: {_shapes(search.best)}")
        )
        try:
            search.run()
        except (OutOfTime, KeyboardInterrupt):
            is_cut_short = True
        _show("")
    if search.outcome is None:
        reason = "gave no answer in the time; raise --seconds" if is_cut_short else f"does not show its {finding.kind}"
        raise UsageError(f"Alone, on the same inputs, op {op.index}, {op.describe()}, {reason}.")
    about = [f"ttnn.{op.name} has the finding {finding.kind} on {recording.chip.name}, with {host_text(recording)}."]
    about += [f"- only when {condition}" for condition in search.conditions]
    if bug := _old_behaviour(recording):
        about.append(f"It shows under --with-bug {bug}.")
    if search.best.needs_a_file:
        save_values(search.best, args.output)
        about.append("Its values are in the .inputs.pt file beside the script.")
    with atomic_write(args.output) as stream:
        stream.write(script_of(search.best, search.outcome, finding.kind, about).encode())
    ending = " The search was cut short, and this is the best so far." * is_cut_short
    print(plain(f"{args.output}: {op.name} of {_shapes(search.best)}, after {count(trials.count, 'trial')}.{ending}"))
    print(plain("\n".join(about)))
    return 0


def _run_options(recording: Recording) -> list[str]:
    chip, host = recording.chip, hosts.choose(hosts.BUILTIN if recording.ttnn == hosts.BUILTIN else hosts.INSTALLED)
    last = chip.cores[-1]
    name = name_of(chip)
    given = {"ttnn": host, "chip" if name in FAMILIES else "card": name, "grid": f"{last.x + 1}x{last.y + 1}"}
    asked = {"with-bug": _old_behaviour(recording), "schedule": recording.schedule}
    return [f"--{name}={value}" for name, value in (given | asked).items() if value is not None]


def _old_behaviour(recording: Recording) -> str | None:
    """The scenario on whose old behaviour the run was made, if any."""
    name, variant = recording.scenario or ("", "")
    variants = all_scenarios()[name].variants if name in all_scenarios() else {}
    is_swapped = variant in variants and variants[variant].swap is variants["bug"].swap is not nullcontext
    return name if is_swapped else recording.with_bug


def _shapes(repro: Repro) -> str:
    return ", ".join(str(list(one.shape)) for n, one in enumerate(repro.inputs) if repro.is_used(n)) or "no tensor"


def _show(progress: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{progress[:79]}\x1b[K", end="", file=sys.stderr, flush=True)
