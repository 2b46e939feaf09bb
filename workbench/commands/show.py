"""tilescope show"""

import argparse

from engine.hardware.cores import CoreCoord
from views.data.choices import check_place, choose_op, core_at, require_detail
from views.terminal.navigation.cursor import Cursor
from views.terminal.navigation.scene import Scene
from views.terminal.state_report import state_at, state_text
from workbench import options
from workbench.progress import load_with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_options(parser)
    options.add_op_option(parser)
    options.add_on_chip_option(parser)
    parser.add_argument("--step", type=int, metavar="S", help="default: that of the op's finding, or else its last")
    parser.add_argument("--core", type=options.pair, metavar="X,Y", help="default: the one that makes that step")
    options.add_json_option(parser, "the state, with every value of the CBs and DST,")


def execute(args: argparse.Namespace) -> int:
    request = options.request_from(args)
    options.refuse_overwriting(request, args.json)
    recording = load_with_progress(request)
    op = choose_op(recording, args.op, args.on_chip)
    require_detail(recording, op)
    recording.gather_sources([op])
    finding = next((one for one in recording.findings if one.op == op.index and args.step is None), None)
    step = finding.step if finding else op.last_step if args.step is None else args.step
    check_place(recording, op, step, args.core and CoreCoord(*args.core))
    if args.core:
        core = CoreCoord(*args.core).on_chip(op.chip)
    elif finding and finding.core and args.on_chip in (None, finding.core.chip):
        core = finding.core
    else:
        core = core_at(op, step, args.on_chip)
    state = state_at(Scene.of(recording, Cursor(op.index, step, core)))
    if args.json:
        options.write_json(args.json, state)
    print(state_text(state), end="")
    return 0
