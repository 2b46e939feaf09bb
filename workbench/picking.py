"""Which element a command is about, whether or not the user names it."""

import argparse

from engine.explain.places import index_text
from engine.recording.model import Op, Recording
from engine.recording.snapshots import Snapshot
from views.data.choices import op_title, output_of, require_detail
from workbench import options
from workbench.errors import UsageError


def add_element_options(parser: argparse.ArgumentParser) -> None:
    options.add_op_option(parser)
    options.add_on_chip_option(parser)
    parser.add_argument("--at", type=options.integers, metavar="I,J,…", help="default: the first wrong element")


def pick_element(recording: Recording, op: Op, at: tuple[int, ...] | None) -> tuple[Snapshot, tuple[int, ...]]:
    output = output_of(op)
    require_detail(recording, op)
    if output is None or not output.spec.volume:
        raise UsageError(f"{op_title(op)} has no output element. {op.error or ''}".strip())
    spec = output.spec
    if at is None:
        if op.golden is not None and op.golden.wrong is not None:
            return output, spec.first_index(op.golden.wrong)
        shown = (
            finding.index for finding in recording.findings if finding.op == op.index and finding.index is not None
        )
        at = next(shown, (0,) * len(spec.shape))
    index = spec.from_the_start(at)
    try:
        spec.cell_of(index)
    except IndexError:
        raise UsageError(
            f"{index_text(at)} is not an element of op {op.index}'s output, which is {spec.describe()}."
        ) from None
    return output, index
