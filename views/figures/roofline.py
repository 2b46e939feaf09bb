"""Each op's rate of arithmetic against its arithmetic for each byte of DRAM, under the chip's two limits."""

import math

from matplotlib.figure import Figure

from engine.timing.costs import COSTS
from engine.timing.estimates import time_of
from views import palette
from views.data.choices import op_title
from views.errors import NotApplicable
from views.figures import lettering
from views.figures.sheet import FAINT, INK, LEFT, MUTED, RIGHT, SMALL, Box, Point, Sheet, Stroke
from views.figures.subject import Subject
from views.palette import Look
from views.text import count
from views.timing import wording

_HEIGHT, _AXIS_ROOM, _MOST_NAMED = 340.0, 52.0, 10
_GRID, _ROOF = Stroke("", FAINT, 0.5), Stroke("the most that DRAM and the cores allow", INK, 1.4)
_CHOSEN = Stroke("the chosen op", INK, 0.9)
_MEMORY, _UNIT = Look("bound by DRAM or the NoC", palette.BLUE, ""), Look("bound by a unit", palette.ORANGE, "", "////")
_OTHER = Look("bound by a processor or by latency", palette.PURPLE, "", "xxxx")
_LOOKS = {"dram": _MEMORY, "noc": _MEMORY, "processor": _OTHER, "latency": _OTHER}


def draw(subject: Subject) -> Figure:
    recording, chip = subject.recording, subject.recording.chip
    times = [time_of(recording, op) for op in recording.ops]
    points = []
    for time in sorted(times, key=lambda time: (time.op.index != subject.op.index, -(time.ns or 0))):
        if time.ns and (done := sum(launch.arithmetic for launch in time.launches)):
            moved = sum(launch.dram_bytes for launch in time.launches) / 1024
            points.append((time, done / moved if moved else math.inf, done / time.ns))
    if not points:
        raise NotApplicable(next((time.reason for time in times if time.reason), "No op does any arithmetic."))
    if subject.is_op_named and points[0][0].op.index != subject.op.index:
        reason = times[subject.op.index].reason or "It does no arithmetic."
        raise NotApplicable(f"{op_title(subject.op)} has no point to mark. {reason}")
    costs, total = COSTS[chip.name], sum(time.ns or 0 for time in times)
    peak = chip.count * len(chip.cores) * costs.cycles_a_ns / costs.instruction
    slope = chip.count * chip.dram_banks * costs.bank_bytes * costs.cycles_a_ns / 1024
    xs = _decades([peak / slope / 3, 3 * peak / slope, *(x for _, x, _ in points if x < math.inf)])
    ys = _decades([peak * 1.2, slope * 10.0 ** xs[0], *(y for *_, y in points)])
    sheet = Sheet()
    sheet.heading("Roofline")
    sheet.paragraph(f"{recording.title}  ·  {wording.card_text(recording)}  ·  {wording.ESTIMATE}", MUTED)
    sheet.paragraph(
        f"{count(len(points), 'op')} with arithmetic. An instruction is a phase or a sum of the FPU, or a pass of the "
        "SFPU, and a core does about one a cycle. A larger mark is a longer op, and one with no DRAM is at the right."
    )
    box = Box(LEFT + _AXIS_ROOM, sheet.y + 10, RIGHT - LEFT - _AXIS_ROOM - 10, _HEIGHT)

    def at(x: float, y: float) -> Point:
        across, up = min((math.log10(x) - xs[0]) / (len(xs) - 1), 1), (math.log10(y) - ys[0]) / (len(ys) - 1)
        return box.x + across * box.width, box.bottom - up * box.height

    for decade in xs:
        x = at(10.0**decade, 1)[0]
        sheet.lines([[(x, box.y), (x, box.bottom)]], _GRID)
        sheet.text(x, box.bottom + 9, f"{10.0**decade:,g}", align="center", colour=MUTED)
    for decade in ys:
        y = at(1, 10.0**decade)[1]
        sheet.lines([[(box.x, y), (box.right, y)]], _GRID)
        sheet.text(box.x - 5, y, f"{10.0**decade:,g}", align="right", colour=MUTED)
    sheet.text(box.centre[0], box.bottom + 23, "instructions for each KiB of DRAM", align="center", colour=MUTED)
    sheet.text(LEFT + 4, box.centre[1], "estimated instructions a ns", align="center", colour=MUTED, upright=True)
    sheet.lines([[at(10.0 ** xs[0], slope * 10.0 ** xs[0]), at(peak / slope, peak), at(math.inf, peak)]], _ROOF, "roof")
    named: list[Box] = []
    for time, x, y in points:
        mark = Box(*at(x, y), 0, 0).at_least(5 + 12 * math.sqrt((time.ns or 0) / total))
        sheet.areas([mark], _LOOKS.get(time.bound_by or "", _UNIT), f"op-{time.op.index}")
        if time.op.index == subject.op.index:
            sheet.box(mark.grown(2), edge=_CHOSEN)
        if len(named) < _MOST_NAMED:
            _name(sheet, f"{time.op.index} {time.op.name}, {wording.duration(time.ns or 0)}", mark, named)
    sheet.y = box.bottom + 28
    sheet.legend()
    return sheet.finish()


def _decades(values: list[float]) -> range:
    return range(math.floor(math.log10(min(values))), math.ceil(math.log10(max(values))) + 1)


def _name(sheet: Sheet, text: str, mark: Box, taken: list[Box]) -> None:
    """Unless another name is in the way."""
    width = lettering.width(text, SMALL) + 4
    box = Box(mark.right + 3 if mark.right + width < RIGHT else mark.x - width - 3, mark.centre[1] - 6, width, 12)
    if not any(box.x < one.right and one.x < box.right and abs(box.y - one.y) < box.height for one in taken):
        taken.append(box)
        sheet.label(box, text, size=SMALL)
