"""Which element a command is about, whether or not the user names it."""

import argparse

from engine.explain.places import index_text
from engine.recording.model import INEXACT, Op, Recording
from engine.recording.snapshots import Snapshot
from views.data.choices import findings_of, op_title, output_of, require_detail
from workbench import options
from workbench.errors import UsageError


def add_element_options(parser: argparse.ArgumentParser) -> None:
    options.add_op_option(parser)
    options.add_on_chip_option(parser)
    parser.add_argument(
        "--at",
        type=options.integers,
        metavar="I,J,…",
        help="default: the first wrong element, or the worst imprecise one",
    )


def pick_element(recording: Recording, op: Op, at: tuple[int, ...] | None) -> tuple[Snapshot, tuple[int, ...]]:
    output = output_of(op)
    require_detail(recording, op)
    if output is None or not output.spec.volume:
        raise UsageError(f"{op_title(op)} has no output element. {op.error or ''}".strip())
    spec = output.spec
    if at is None:
        quoted = (one.index for one in findings_of(recording, op) if one.index is not None and one.chip == op.chip)
        at = next(quoted, (0,) * len(spec.shape))
        # A loss of precision is told by its worst element, which its finding quotes.
        if op.golden is not None and op.golden.wrong is not None:
            is_quoted = op.verdict == INEXACT and op.golden.wrong[spec.page_of(*spec.cell_of(at))]
            at = at if is_quoted else spec.first_index(op.golden.wrong)
    index = spec.from_the_start(at)
    try:
        spec.cell_of(index)
    except IndexError:
        raise UsageError(
            f"{index_text(at)} is not an element of op {op.index}'s output, which is {spec.describe()}."
        ) from None
    return output, index
