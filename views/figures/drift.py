"""Error along a model: each op's own, and what has accumulated against the script's torch reference."""

import math

from matplotlib.figure import Figure

from engine.recording.agreement import error_text
from engine.recording.model import Op, Recording
from views import palette
from views.comparison_report import conclusion_text, is_computed, was_compared
from views.data.op_outline import outline_of
from views.errors import NotApplicable
from views.figures import lettering
from views.figures.axis import round_ticks
from views.figures.sheet import FAINT, LEFT, MARKS, MUTED, PAPER, RIGHT, SMALL, TINY, Box, Sheet, Stroke
from views.figures.subject import Subject, severity_ink
from views.palette import Look

_HEIGHT, _AXIS_ROOM = 230.0, 44.0
_MOST_TICKS = 17
_LOWEST_DECADE = -4  # Smaller errors are drawn at the foot.
_OWN = Look("own error, against torch on the op's own inputs", palette.SKY, "")
_ACCUMULATED = Stroke("accumulated error, against the reference", palette.BLUE, 1.4)
_DEPARTED = Stroke("carries the departure", palette.VERMILION, 2.0)
_FIRST = Stroke("first op to depart", palette.VERMILION, 0.9, (0, (4, 2)))
_GRID = Stroke("", FAINT, 0.5)


class _Axes:
    """Ops go across, and error goes up by decades."""

    def __init__(self, box: Box, ops: int, largest: float) -> None:
        self.box, self.pitch = box, box.width / ops
        self.decades = range(_LOWEST_DECADE, max(math.floor(math.log10(max(largest, 1e-9))) + 1, -1) + 1)

    def x(self, op: float) -> float:
        return self.box.x + (op + 0.5) * self.pitch

    def y(self, error: float) -> float:
        share = (math.log10(max(error, 10.0**_LOWEST_DECADE)) - _LOWEST_DECADE) / (len(self.decades) - 1)
        return self.box.bottom - share * self.box.height


def draw(subject: Subject) -> Figure:
    recording, comparison = subject.recording, subject.recording.comparison
    if comparison is None:
        raise NotApplicable(
            f"{recording.title} was not compared with a torch reference; `tilescope compare` does that."
        )
    if not was_compared(recording):
        raise NotApplicable(conclusion_text(recording))
    sheet = Sheet()
    sheet.heading("Error along the model")
    sheet.paragraph(f"{recording.title}  ·  {recording.chip.name}  ·  {conclusion_text(recording)}", MUTED)
    if comparison.what:
        sheet.paragraph(f"✗ {comparison.what}", severity_ink("error"))
    ops = [op for op in recording.ops if is_computed(op) or op.index == comparison.first]
    errors = [error for op in ops if op.agreement for error in (op.agreement.error, op.agreement.own) if error]
    box = Box(LEFT + _AXIS_ROOM, sheet.y + 36, RIGHT - LEFT - _AXIS_ROOM, _HEIGHT)
    axes = _Axes(box, len(recording.ops), max(errors, default=0))
    _draw_groups(sheet, axes, recording)
    _draw_axes(sheet, axes, len(recording.ops))
    _draw_errors(sheet, axes, ops)
    if comparison.first is not None:
        _mark(sheet, axes, recording.ops[comparison.first])
    sheet.y = box.bottom + 28
    sheet.legend()
    return sheet.finish()


def _draw_axes(sheet: Sheet, axes: _Axes, ops: int) -> None:
    box = axes.box
    for error in (10.0**decade for decade in axes.decades):
        sheet.lines([[(box.x, axes.y(error)), (box.right, axes.y(error))]], _GRID)
        sheet.text(box.x - 5, axes.y(error), f"{error * 100:,g}%", align="right", colour=MUTED)
    for op in round_ticks(0, ops - 1, _MOST_TICKS):
        sheet.lines([[(axes.x(op), box.bottom), (axes.x(op), box.bottom + 3)]], _GRID)
        sheet.text(axes.x(op), box.bottom + 10, f"{op:,}", align="center", colour=MUTED)
    sheet.text(box.centre[0], box.bottom + 23, "op", align="center", colour=MUTED)


def _draw_groups(sheet: Sheet, axes: _Axes, recording: Recording) -> None:
    """The outermost loop rounds or calls that divide the model, such as its layers."""
    around = outline_of(recording.ops).around
    for depth in range(max(map(len, around))):
        groups = list(dict.fromkeys(own[depth] for own in around if len(own) > depth))
        if max(len(group.ops) for group in groups) > 0.6 * len(recording.ops):
            continue
        for group in groups:
            band = Box(axes.x(group.ops[0] - 0.5), axes.box.y - 30, len(group.ops) * axes.pitch, 13)
            if band.width > 3:
                sheet.box(band._replace(x=band.x + 0.5, width=band.width - 1), "#ECECEC")
                sheet.label(band, group.label, group.label.rpartition(" ")[2], size=TINY, colour=MUTED)
        return


def _draw_errors(sheet: Sheet, axes: _Axes, ops: list[Op]) -> None:
    width, bars, points = min(max(axes.pitch * 0.7, 0.6), 14), [], []
    for op in ops:
        assert op.agreement is not None
        if op.agreement.own:
            top = axes.y(op.agreement.own)
            bars.append(Box(axes.x(op.index) - width / 2, top, width, axes.box.bottom - top))
        if op.agreement.error is not None:
            points.append(((axes.x(op.index), axes.y(op.agreement.error)), op.agreement.departed))
    sheet.areas(bars, _OWN, "own")
    side = min(max(axes.pitch * 0.5, 1), 4)
    for stroke, departed, name in ((_ACCUMULATED, False, "accumulated"), (_DEPARTED, True, "departed")):
        steps = zip(points, points[1:], strict=False)
        sheet.lines([(start, end) for (start, _), (end, state) in steps if state is departed], stroke, name)
        dots = [Box(*point, 0, 0).at_least(side) for point, state in points if state is departed]
        sheet.boxes(dots, facecolor=stroke.colour, zorder=MARKS)


def _mark(sheet: Sheet, axes: _Axes, op: Op) -> None:
    x, box = axes.x(op.index), axes.box
    sheet.lines([[(x, box.y - 3), (x, box.bottom)]], _FIRST, "first")
    error = error_text(op.agreement.error if op.agreement else None)
    text = f"op {op.index}, {op.describe()}{f': {error}' if error else ''}"
    half = min(lettering.width(text, SMALL), box.width - 8) / 2 + 3
    middle = min(max(x, box.x + half), box.right - half)
    label = Box(middle - half, box.y - 15, 2 * half, 12)
    sheet.label(label, text, f"op {op.index}", size=SMALL, colour=severity_ink("error"), backing=PAPER)
