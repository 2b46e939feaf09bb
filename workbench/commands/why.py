"""tilescope why"""

import argparse

from engine.explain.places import index_text, number_text
from engine.explain.why import why_output
from engine.recording.replay import Replay
from views.chain import SCREENFUL, chain_lines
from views.report import finding_text
from views.text import plain
from workbench import options, picking
from workbench.progress import load_with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_options(parser)
    picking.add_element_options(parser)
    parser.add_argument("--all", action="store_true", help="every hop, even if that takes more than a screenful")


def execute(args: argparse.Namespace) -> int:
    recording = load_with_progress(options.request_from(args))
    op = picking.pick_op(recording, args.op)
    findings = [finding for finding in recording.findings if finding.op == op.index]
    if op.error and findings and args.at is None:
        # It never finished, so the finding is the answer.
        print(*(finding_text(recording, finding) for finding in findings), sep="\n", end="")
        return 0
    output, index = picking.pick_element(recording, op, args.at)
    hops = why_output(Replay(recording), op, output, index)
    verdict, cell = "", output.spec.cell_of(index)
    if op.golden is not None and op.golden.values is not None and output.spec.is_logical(*cell):
        at = output.spec.page_of(*cell)
        is_wrong = op.golden.wrong is not None and op.golden.wrong[at]
        verdict = f", {'not' if is_wrong else 'and torch gives'} {number_text(op.golden.values[at].item())}"
    kinds = f" ({', '.join(finding.kind for finding in findings)})" if findings else ""
    print(
        plain(f"{index_text(index)} of op {op.index}, {op.describe()}, is {number_text(hops[0].value)}{verdict}{kinds}")
    )
    print(*chain_lines(hops[1:] or hops, None if args.all else SCREENFUL), sep="\n")
    return 0
