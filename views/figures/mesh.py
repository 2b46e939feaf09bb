"""The mesh view: each chip's part of a tensor, in the chip's place, with its verdict and its packets."""

import numpy as np
from matplotlib.figure import Figure

from engine.hardware.addresses import ceil_div
from engine.recording.model import DIFFERS, Part
from engine.recording.snapshots import Snapshot
from views import palette
from views.data.choices import choose_tensor, op_title, ops_that, outputs_and_inputs, require_detail
from views.data.mesh import Packets, mesh_shape, packets_of, shard_names, shard_numbers
from views.errors import NotApplicable
from views.figures import heat
from views.figures.sheet import BODY, FAINT, INK, LEFT, MUTED, ROOM, SMALL, Box, Sheet, Stroke, tint
from views.figures.subject import Subject, severity_ink
from views.text import count

_MOST_COLUMNS, _GAP, _BAND, _TALLEST, _MOST_CELLS = 4, 14.0, 18.0, 190.0, 128


def draw(subject: Subject) -> Figure:
    recording, op = subject.recording, subject.op
    if len(op.parts) < 2:
        others = ops_that(recording, lambda one: len(one.parts) > 1, "are on a mesh")
        raise NotApplicable(f"{op_title(op)} is on one chip. {others}")
    require_detail(recording, op)
    name, shown = choose_tensor(recording, op, subject.tensor, lambda one: one.spec.volume > 0)
    if not shown.spec.volume:
        raise NotApplicable(f"{op_title(op)} has nothing to draw: its {name} is empty.")
    side, number = name.split()
    shards = [outputs_and_inputs(op.on_chip(part.chip)).get((side, int(number))) for part in op.parts]
    numbers, packets = shard_numbers(shards), packets_of(op)
    sheet = subject.sheet("{}'s {} across a mesh of {}×{}".format(op.name, name, *mesh_shape(op)))
    traffic = f"{count(len(packets.sizes), 'packet')} carry {int(packets.sizes.sum()):,} B between the chips."
    sheet.paragraph(f"Each chip has {shown.describe()}. {traffic if len(packets.sizes) else 'It sends no packet.'}")
    cells = [_cells(part, one, side == "output" and number == "0") for part, one in zip(op.parts, shards, strict=True)]
    limit = max((heat.usual_reach(one[0]) for one in cells if one), default=0)
    columns = min(mesh_shape(op)[1], _MOST_COLUMNS)
    width, (rows, across) = (ROOM - _GAP * (columns - 1)) / columns, shown.spec.matrix_shape
    height, top = min(max(width * rows / across, 40), _TALLEST), sheet.y + 6
    for position, (part, label) in enumerate(zip(op.parts, shard_names(numbers), strict=True)):
        row, column = divmod(position, columns)
        band = Box(LEFT + column * (width + _GAP), top + row * (height + 2 * _BAND + _GAP), width, _BAND)
        _draw_heading(sheet, band, part, label, numbers[position])
        box = Box(band.x, band.bottom, width, height)
        if (own := cells[position]) is None:
            sheet.label(box, "no values", size=SMALL, colour=MUTED)
        else:
            heat.paint(sheet, box, *own, limit, f"chip-{part.chip}")
        sheet.box(box, edge=Stroke("", FAINT, 0.6))
        sheet.text(box.x, box.bottom + _BAND / 2, _traffic(packets, part.chip), colour=MUTED, room=width)
        sheet.y = box.bottom + _BAND + 12
    heat.draw_scale(sheet, LEFT, sheet.y, "value", limit)
    sheet.legend()
    sheet.paragraph("Chips with the same shard number hold the same bytes.", MUTED, size=SMALL)
    return sheet.finish()


def _cells(part: Part, shard: Snapshot | None, has_golden: bool) -> tuple[np.ndarray, np.ndarray] | None:
    """Values and states. Of a large shard, each cell stands for a block, and is wrong if any of that is."""
    if shard is None or shard.pages is None or shard.unset is True:
        return None
    spec = shard.spec
    values = spec.padded_values(shard.raw).reshape(spec.matrix_shape)
    states = np.where(spec.arrange(spec.logical_elements(np.arange(spec.page_count))), palette.DATA, palette.PADDING)
    starts = [np.arange(0, size, ceil_div(size, _MOST_CELLS)) for size in spec.matrix_shape]
    values, states = values[np.ix_(*starts)], states.reshape(spec.matrix_shape)[np.ix_(*starts)]
    if has_golden and part.golden and part.golden.wrong is not None:
        wrong = spec.arrange(part.golden.wrong).reshape(spec.matrix_shape)
        states[np.logical_or.reduceat(np.logical_or.reduceat(wrong, starts[0], 0), starts[1], 1)] = palette.WRONG
    return heat.as_floats(values), states


def _draw_heading(sheet: Sheet, band: Box, part: Part, label: str, number: int | None) -> None:
    sheet.box(band, FAINT if number is None else tint(palette.owner_colour(number)), name=f"heading-{part.chip}")
    title = "  ·  ".join(filter(None, ("chip {} at ({},{})".format(part.chip, *part.place), label)))
    sheet.text(band.x + 4, band.centre[1], title, BODY, bold=True, room=band.width - 52)
    ink = severity_ink("error") if part.verdict == DIFFERS else INK
    sheet.text(band.right - 4, band.centre[1], part.verdict or "", align="right", colour=ink)


def _traffic(packets: Packets, chip: int) -> str:
    if not len(packets.sizes):
        return ""
    receivers = ", ".join(map(str, np.unique(packets.receivers[packets.senders == chip])))
    taken, sent = int((packets.receivers == chip).sum()), int((packets.senders == chip).sum())
    return f"packets: {taken:,} in; {sent:,} out, to {receivers}" if sent else f"packets: {taken:,} in"
