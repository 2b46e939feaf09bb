"""The error view: an op's result, what it should be, and the difference; then the same of a second run."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from engine.explain.places import index_text, number_text
from engine.recording.model import Op, Recording
from views import palette
from views.data.choices import choose_op, op_title, ops_that, require_detail
from views.data.result_and_golden import ResultAndGolden, against_golden, counterpart, logical_rows
from views.errors import NotApplicable
from views.figures import heat
from views.figures.matrix import Matrix, index_margin, proportioned, window_around
from views.figures.sheet import BODY, FAINT, LEFT, MUTED, RIGHT, ROOM, SMALL, Box, Sheet, Stroke, enlargement
from views.figures.subject import Subject, write_origin

_HEIGHT, _GAP = 230.0, 18.0
_ALL_NUMBERS = 16  # A result of at most this many rows is written out whole.
_SOME_NUMBERS, _NUMBER_COLUMNS = 4, 6  # These are the rows and columns written out of a larger one.
_ENLARGED = enlargement("below")


@dataclass
class _Side:
    recording: Recording
    op: Op
    comparison: ResultAndGolden | None
    lender: Recording | None = None  # The run whose result stands in for a golden.

    @property
    def expected_name(self) -> str:
        if self.lender is not None:
            return f"Result of {self.lender.title}"
        return f"Golden ({self.op.golden.source})" if self.op.golden else "Golden"

    @property
    def is_compared(self) -> bool:
        return self.comparison is not None and self.comparison.expected is not None


def draw(subject: Subject) -> Figure:
    recording, op = subject.recording, subject.op
    require_detail(recording, op)
    sides = [_Side(recording, op, against_golden(op))]
    if subject.other is not None and subject.other.ops:
        twin = counterpart(recording, op, subject.other) or choose_op(subject.other, None)
        twin = twin.on_chip(op.chip)
        sides.append(_Side(subject.other, twin, against_golden(twin)))
        if _borrow_result(*sides) and sides[1].op.golden is None:
            sides.pop()  # It has nothing more to show.
    if not any(side.comparison and (side.is_compared or side.op.golden or len(sides) > 1) for side in sides):
        others = ops_that(recording, lambda op: op.golden and op.outputs[0].spec.volume, "have a golden")
        raise NotApplicable(f"{op_title(op)} {_why_not(sides[0])}. {others}")
    compared = [side.comparison for side in sides if side.comparison]
    expected = [one.expected for one in compared if one.expected is not None]
    # One scale for all, and that of what is expected, so that garbage in a result cannot wash out the rest.
    limit = max(map(heat.usual_reach, expected), default=0) or max(heat.usual_reach(one.result) for one in compared)
    worst = heat.reach(*(one.difference for one in compared if one.difference is not None))
    sheet = subject.sheet(f"Error of {op.name}" + (f", beside {subject.other.title}" if subject.other else ""))
    first = compared[0]
    focus = _focus(first)
    for side in sides:
        if side is not sides[0]:
            sheet.lines([[(LEFT, sheet.y + 8), (RIGHT, sheet.y + 8)]], Stroke("", FAINT, 0.8))
            sheet.y += 16
            write_origin(sheet, side.recording, side.op)
        if side.comparison is None:
            sheet.paragraph(f"It {_why_not(side)}.")
            continue
        sheet.paragraph(_summary(side, side.comparison))
        alike = side.comparison.result.shape == first.result.shape
        _draw_side(
            sheet,
            side,
            side.comparison,
            focus if alike else _focus(side.comparison),
            limit,
            worst,
            f"run-{sides.index(side)}",
        )
    sheet.legend()
    end = heat.draw_scale(sheet, LEFT, sheet.y + 6, "value", limit)
    if expected:
        heat.draw_scale(sheet, end + 30, sheet.y + 6, "size of the difference", worst, signed=False)
    sheet.y += 14
    return sheet.finish()


def _borrow_result(side: _Side, other: _Side) -> bool:
    """A user's own kernels have no golden, but the other run may have a result. There is no budget then."""
    mine, theirs = side.comparison, other.comparison
    if not mine or not theirs or side.op.golden or mine.output.spec.shape != theirs.output.spec.shape:
        return False
    mine.expected, side.lender = theirs.result, other.recording
    if mine.difference is not None and mine.difference.any():
        mine.wrong = mine.difference > 0
    return True


def _why_not(side: _Side) -> str:
    op = side.op
    if side.comparison is None:
        return "did not finish, so it has no result to compare" if op.error else "has no values to compare"
    if op.golden is None:
        return f"has no golden: {op.reason or 'nothing says what it should compute'}"
    if op.faulty:
        return "has no golden of this shape to compare with"
    return "agrees with its golden, whose values were too large to keep"


def _summary(side: _Side, comparison: ResultAndGolden) -> str:
    described, sizes = f"{comparison.output.describe()}.", comparison.difference
    if sizes is None:
        return f"{described} It {_why_not(side)}."
    at = int(sizes.argmax())
    if not sizes.flat[at]:
        return f"{described} Every element is equal."
    index = tuple(map(int, np.unravel_index(at, comparison.output.spec.shape)))
    largest = f"The largest difference is {number_text(sizes.flat[at].item())}, at {index_text(index)}."
    if comparison.wrong is None:
        return f"{described} Every element is within tolerance. {largest}"
    return f"{described} Wrong: {np.count_nonzero(comparison.wrong):,} of {sizes.size:,} elements. {largest}"


def _focus(comparison: ResultAndGolden) -> tuple[int, int]:
    """The logical row and column of the first wrong element, or else of the largest difference."""
    flags = comparison.difference if comparison.wrong is None else comparison.wrong
    return (0, 0) if flags is None else divmod(int(flags.argmax()), flags.shape[1])


def _draw_side(
    sheet: Sheet,
    side: _Side,
    comparison: ResultAndGolden,
    focus: tuple[int, int],
    limit: float,
    worst: float,
    name: str,
) -> None:
    spec, (height, width) = comparison.output.spec, comparison.result.shape
    rows, margin, top = logical_rows(spec), index_margin(spec), sheet.y + 34
    room = (ROOM - margin - 2 * _GAP) / 3
    number_width = min(heat.NUMBER_WIDTH * 1.5, room / min(width, _NUMBER_COLUMNS))
    lettered = height <= _ALL_NUMBERS and width <= _NUMBER_COLUMNS
    near = window_around(range(height), focus[0], _SOME_NUMBERS), window_around(range(width), focus[1], _NUMBER_COLUMNS)
    panels = (
        ("result", "Result", comparison.result, limit),
        ("reference", side.expected_name, comparison.expected, limit),
        ("difference", "Difference", comparison.difference, worst),
    )
    for position, (kind, title, values, reach) in enumerate(panels):
        box = Box(LEFT + margin + position * (room + _GAP), top, room, _HEIGHT)
        if lettered:
            box = box._replace(width=width * number_width, height=height * heat.NUMBER_HEIGHT)
        else:
            box = proportioned(height, width, box)._replace(width=min(room, width * number_width))
        if values is None:
            sheet.text(box.x, top - 22, title, BODY, bold=True, colour=MUTED)
            sheet.box(box, edge=Stroke("", FAINT, 0.8))
            sheet.label(box, "not available", size=SMALL, colour=MUTED)
            continue
        matrix = Matrix(sheet, spec, box, rows, range(width))
        wrong = comparison.wrong if kind == "difference" else None
        if kind == "difference" and matrix.is_sampled:
            title += ", the largest in each block"
            shown, flags = _largest(values, matrix), None if wrong is None else _largest(wrong, matrix)
        else:
            title += ", sampled" if matrix.is_sampled else ""
            shown, flags = values[:: matrix.rows.stride, :: matrix.columns.stride], wrong
        sheet.text(box.x, top - 22, title, BODY, bold=True, room=room)
        _paint(matrix, shown, flags, reach, f"{name}-{kind}", position == 0)
        sheet.y = box.bottom + 4
        if not lettered:
            part = np.ix_(*near)
            sheet.box(matrix.part(rows[near[0]], near[1]).at_least(5), edge=_ENLARGED)
            box = Box(box.x, box.bottom + 22, len(near[1]) * number_width, len(near[0]) * heat.NUMBER_HEIGHT)
            enlarged = Matrix(sheet, spec, box, rows[near[0]], near[1])
            _paint(
                enlarged,
                values[part],
                None if wrong is None else wrong[part],
                reach,
                f"{name}-{kind}-values",
                position == 0,
            )
            sheet.y = box.bottom + 4


def _paint(matrix: Matrix, values: np.ndarray, wrong: np.ndarray | None, limit: float, name: str, first: bool) -> None:
    states = np.full(values.shape, palette.DATA) if wrong is None else np.where(wrong, palette.WRONG, palette.DATA)
    heat.paint(matrix.sheet, matrix.box, values, states, limit, name)
    matrix.draw_lines()
    matrix.draw_indices(rows=first)


def _largest(values: np.ndarray, matrix: Matrix) -> np.ndarray:
    """Of each block that a sample stands for, so that one wrong element among millions still shows."""
    for axis, ruler in ((1, matrix.columns), (0, matrix.rows)):
        values = np.maximum.reduceat(values, np.arange(0, values.shape[axis], ruler.stride), axis)
    return values
