"""tilescope why"""

import argparse
import linecache
import re
from collections import Counter

from engine.events.code import InnerValue
from engine.explain.hops import Hop
from engine.explain.inside import is_vector_code, look_inside
from engine.explain.places import index_text, number_text
from engine.explain.why import branch, take_operand, why_output
from engine.placement.allocator import Line
from engine.recording.model import Op, Recording
from engine.recording.replay import Replay
from views.chain import chain_lines
from views.data.answers import hop_answer, number
from views.data.choices import choose_op, op_title
from views.report import finding_text
from views.text import count, plain
from workbench import options, picking
from workbench.errors import UsageError
from workbench.progress import load_with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_options(parser)
    picking.add_element_options(parser)
    parser.add_argument("--all", action="store_true", help="every hop, even if that takes more than a screenful")
    parser.add_argument("--tree", action="store_true", help="also each other operand's chain, back to its op's inputs")
    parser.add_argument(
        "--take",
        type=_choice,
        action="append",
        default=[],
        metavar="FORK.OPERAND",
        help="follow another operand, as the chain numbers it; repeat it for later forks",
    )
    parser.add_argument(
        "--inside", action="store_true", help="go into the op's SFPU functions, line by line; it needs a script"
    )
    options.add_json_option(parser, "every hop")


def _choice(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)\.(\d+)", text)):
        raise argparse.ArgumentTypeError(f"expected a fork and an operand such as 1.2, not {text!r}")
    return int(found[1]), int(found[2])


def _taking(replay: Replay, hops: list[Hop], fork: int, operand: int) -> list[Hop]:
    forks = [position for position, hop in enumerate(hops) if hop.operands]
    if not 1 <= fork <= len(forks):
        raise UsageError(f"--take {fork}.{operand}: the chain has {count(len(forks), 'fork')}, numbered from 1.")
    if not 1 <= operand <= (operands := len(hops[forks[fork - 1]].operands)):
        raise UsageError(f"--take {fork}.{operand}: that fork has {count(operands, 'operand')}, numbered from 1.")
    return take_operand(replay, hops, forks[fork - 1], operand - 1)


def _text_of(recording: Recording, op: Op, line: Line) -> str:
    """The user's files are kept as they were compiled. ttnn's do not change, and may not be kept."""
    return recording.source_line(*line, op.index) or linecache.getline(*line).strip()


def _insides(recording: Recording, op: Op, hops: list[Hop]) -> dict[int, list[tuple[InnerValue, str]]]:
    """By the id of each hop."""
    found = {}
    for hop in (hop for hop in hops if hop.op == op.index and is_vector_code(recording, hop)):
        if (values := look_inside(recording, hop)) is None:
            raise UsageError("--inside runs the op again, which a recording cannot do. Give the script instead.")
        found[id(hop)] = [(one, _text_of(recording, op, one.line)) for one in values]
    if not found:
        raise UsageError(f"--inside: within op {op.index}, the chain passes through no SFPU function in C++.")
    return found


def execute(args: argparse.Namespace) -> int:
    request = options.request_from(args)
    options.refuse_overwriting(request, args.json)
    if twice := [fork for fork, times in Counter(fork for fork, _ in args.take).items() if times > 1]:
        raise UsageError(f"--take names fork {twice[0]} twice, and a chain follows one operand of each.")
    recording = load_with_progress(request)
    op = choose_op(recording, args.op, args.on_chip)
    findings = [finding for finding in recording.findings if finding.op == op.index]
    answer = {"op": op.index, "name": op.name, "findings": [finding.as_json() for finding in findings]}
    if op.error and findings and args.at is None:
        if given := [f"--{name}" for name in ("all", "tree", "take", "inside") if getattr(args, name)]:
            raise UsageError(f"{op_title(op)} did not finish, so {given[0]} has no chain. Name an element with --at.")
        if args.json:
            options.write_json(args.json, answer | dict.fromkeys(("index", "value", "golden")) | {"hops": []})
        # It never finished, so the finding is the answer.
        print(*(finding_text(recording, finding) for finding in findings), sep="\n", end="")
        return 0
    output, index = picking.pick_element(recording, op, args.at)
    replay = Replay(recording)
    hops = why_output(replay, op, output, index)
    for choice in sorted(args.take):
        hops = _taking(replay, hops, *choice)
    insides = _insides(recording, op, hops) if args.inside else {}
    beside, golden, cell = "", None, output.spec.cell_of(index)
    if op.golden is not None and op.golden.values is not None and output.spec.is_logical(*cell):
        at = output.spec.page_of(*cell)
        is_wrong = op.golden.wrong is not None and op.golden.wrong[at]
        golden = op.golden.values[at].item()
        beside = f", {'not' if is_wrong else f'and {op.golden.source} gives'} {number_text(golden)}"
    elif op.golden is not None and op.golden.exact and output.spec.is_logical(*cell):
        golden = hops[0].value
    if args.json:
        answer |= {"index": list(map(int, index)), "value": number(hops[0].value), "golden": golden and number(golden)}
        options.write_json(
            args.json,
            answer | {"hops": [hop_answer(hop, [one for one, _ in insides.get(id(hop), ())]) for hop in hops]},
        )
    kinds = f" ({', '.join(finding.kind for finding in findings)})" if findings else ""
    print(
        plain(f"{index_text(index)} of op {op.index}, {op.describe()}, is {number_text(hops[0].value)}{beside}{kinds}")
    )
    branches = (lambda operand: branch(replay, operand.cursor)) if args.tree else None
    inside = (lambda hop: insides.get(id(hop), [])) if insides else None
    print(*chain_lines(hops[1:] or hops, args.all, branches, inside), sep="\n")
    return 0
