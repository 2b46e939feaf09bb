"""The timeline view: what one core's kernels do over the steps of an op, and how full its CBs are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.figure import Figure

from engine.explain.stalls import deadlock_waits, resource_of
from engine.hardware.cores import CoreCoord
from engine.recording.findings import Finding
from engine.recording.launches import Launch
from engine.recording.model import Op
from engine.recording.replay import Replay
from views import palette
from views.data.activity import Fill, Track, fills_of, tracks_of
from views.data.choices import findings_of, idle_core, kernel_launches, require_kernels
from views.figures.axis import round_ticks
from views.figures.matrix import covering
from views.figures.sheet import (
    BODY,
    FAINT,
    INK,
    LEFT,
    MUTED,
    PAPER,
    RIGHT,
    TINY,
    Box,
    Sheet,
    Stroke,
    enlargement,
    fill_of,
)
from views.figures.subject import Subject, severity_ink
from views.text import count

_CHART_LEFT, _CHART_RIGHT = LEFT + 104, RIGHT - 64
_LANE, _LANE_GAP = 20.0, 5.0
_BINS = 1500  # The chart is cut into this many, each narrower than a pixel.
_CLEAR_CALLS = 500  # A core with more gets a second chart, which enlarges a part.
_ENLARGED_CALLS = 120
_SEPARATE_CALLS = 1 / 200  # Calls that take more of the chart's width have a line between them.
_LABELLED_STALL = 24  # The least width, in points, of a stall that says what it waits on.
_BASELINE = Stroke("", FAINT, 0.5)
_CURSOR = Stroke("the chosen step", INK, 1.0, (0, (4, 2)))
_NEXT_PROGRAM = Stroke("next program", MUTED, 0.7, (0, (1, 2)))
_ENLARGED = enlargement("below")
_STALLED = palette.Look("stalled", palette.GREY, "", "////")
_STUCK = palette.Look("stuck for good", palette.SEVERITIES["error"].colour, "", "xxxx")
_FILLED = palette.SLOT_STATES["filled"]._replace(label="filled pages, up to the CB's capacity")


@dataclass(frozen=True)
class _Span:
    """Steps from `first` up to `end`, across the chart."""

    first: int
    end: int

    def x(self, step: float) -> float:
        share = (min(max(step, self.first), self.end) - self.first) / (self.end - self.first)
        return _CHART_LEFT + share * (_CHART_RIGHT - _CHART_LEFT)

    def box(self, lane: Box, since: float, until: float) -> Box:
        return lane._replace(x=self.x(since), width=self.x(until) - self.x(since))

    def highest(self, since: np.ndarray, until: np.ndarray, levels: np.ndarray | int = 1) -> np.ndarray:
        """In each bin, the highest level of the stretches that touch it. This keeps a long op's figure small."""
        scale, found = _BINS / (self.end - self.first), np.zeros(_BINS, np.int64)
        starts = np.floor((since - self.first) * scale).clip(0, _BINS).astype(int)
        ends = np.ceil((until - self.first) * scale).clip(0, _BINS).astype(int)
        for start, end, level in np.unique(np.stack(np.broadcast_arrays(starts, ends, levels), 1), axis=0).tolist():
            found[start:end] = np.maximum(found[start:end], level)
        return found


@dataclass(frozen=True)
class _Program:
    launch: Launch
    tracks: dict[str, Track]
    fills: dict[int, Fill]

    @cached_property
    def steps(self) -> np.ndarray:
        """Those of all the core's calls."""
        return np.sort(np.concatenate([np.zeros(0, np.int64), *(track.steps for track in self.tracks.values())]))

    def ends(self, steps: np.ndarray) -> np.ndarray:
        """A call is drawn up to its core's next one, but no wider than one call by every core."""
        following = np.append(self.steps, self.launch.last_step + 1)[self.steps.searchsorted(steps, side="right")]
        return np.minimum(following, steps + len(self.launch.events.cores))


@dataclass(frozen=True)
class _Scene:
    core: CoreCoord
    programs: list[_Program]
    findings: list[Finding]
    cursor: int | None


def draw(subject: Subject) -> Figure:
    recording, op = subject.recording, subject.op
    require_kernels(recording, op)
    step, core = subject.moment()
    replay, launches = Replay(recording), [launch for launch in op.launches if core in launch.events.cores]
    programs = [_Program(launch, tracks_of(replay, launch, core), fills_of(launch, core)) for launch in launches]
    if not programs:
        raise idle_core(op, kernel_launches(op), core)
    scene = _Scene(core, programs, findings_of(recording, op), subject.step)
    calls = np.concatenate([program.steps for program in programs])
    sheet = subject.sheet(f"Timeline of core {core} in {op.name}", core.chip)
    sheet.paragraph(_caption(op, len(calls)))
    # A hang has no steps of its own, so it is given room after the last.
    whole = _Span(0, op.steps + (max(op.steps // 6, 1) if launches[-1].waits else 0))
    chart = _draw_chart(sheet, scene, whole, op.last_step)
    if part := _enlarged(calls, step, whole):
        sheet.box(whole.box(chart, part.first, part.end).at_least(3), edge=_ENLARGED)
        sheet.y += 8
        sheet.heading(f"Steps {part.first:,} to {part.end - 1:,}", BODY)
        _draw_chart(sheet, scene, part, part.end - 1)
    sheet.legend()
    return sheet.finish()


def _enlarged(calls: np.ndarray, step: int, whole: _Span) -> _Span | None:
    """The calls around the step if there are too many to tell apart, or all of them if they lie close together."""
    if len(calls) > _CLEAR_CALLS:
        first = min(max(int(calls.searchsorted(step)) - _ENLARGED_CALLS // 2, 0), len(calls) - _ENLARGED_CALLS)
        return _Span(int(calls[first]), int(calls[first + _ENLARGED_CALLS - 1]) + 1)
    is_brief = len(calls) > 1 and calls[-1] - calls[0] < (whole.end - whole.first) / 3
    return _Span(int(calls[0]), int(calls[-1]) + 1) if is_brief else None


def _caption(op: Op, calls: int) -> str:
    cores = len({core for launch in op.launches for core in launch.events.cores})
    return (
        f"This core makes {count(calls, 'call')}. The op takes {count(op.last_step, 'step')} on "
        f"{count(cores, 'core')}, in {count(len(kernel_launches(op)), 'program')}. "
        "A step is one call on one core, not a unit of time."
    )


def _draw_chart(sheet: Sheet, scene: _Scene, span: _Span, last_step: int) -> Box:
    top = y = sheet.y + 20
    lanes = [role for role in palette.ROLES if any(role in program.tracks for program in scene.programs)]
    for role in lanes:
        _draw_kernel(sheet, scene, span, role, Box(_CHART_LEFT, y, _CHART_RIGHT - _CHART_LEFT, _LANE))
        y += _LANE + _LANE_GAP
    y += _LANE_GAP
    for index in sorted({index for program in scene.programs for index in program.fills}):
        _draw_fill(sheet, scene, span, index, Box(_CHART_LEFT, y, _CHART_RIGHT - _CHART_LEFT, _LANE))
        y += _LANE + _LANE_GAP
    chart = Box(_CHART_LEFT, top - 2, _CHART_RIGHT - _CHART_LEFT, y - top)
    ticks = round_ticks(span.first, last_step, 10)
    sheet.lines(
        [[(span.x(tick), chart.bottom), (span.x(tick), chart.bottom + 3)] for tick in ticks], Stroke("", MUTED, 0.6)
    )
    for tick in ticks:
        sheet.text(span.x(tick), chart.bottom + 10, f"{tick:,}", TINY, align="center", colour=MUTED)
    sheet.text(LEFT, chart.bottom + 10, "step", TINY, colour=MUTED)
    sheet.y = chart.bottom + 16

    def mark(steps: list[int], stroke: Stroke, name: str | None = None) -> None:
        inside = [span.x(step) for step in steps if span.first <= step < span.end]
        sheet.lines([[(x, chart.y), (x, chart.bottom)] for x in inside], stroke, name)

    launches = [program.launch for program in scene.programs]
    mark([launch.first_step + 1 for launch in launches[1:]], _NEXT_PROGRAM)
    mark([] if scene.cursor is None else [scene.cursor], _CURSOR, "cursor")
    for launch in launches if len(launches) > 1 and not scene.findings else ():
        sheet.label(span.box(Box(0, top - 15, 0, 12), launch.first_step, launch.last_step), launch.name, colour=MUTED)
    taken: list[float] = []
    for number, finding in enumerate(scene.findings):
        look, x = palette.SEVERITIES[finding.severity], span.x(finding.step)
        mark([finding.step], Stroke(f"{look.label} finding", look.colour, 1.6), f"finding-{number}")
        if span.first <= finding.step < span.end and all(abs(x - other) > 180 for other in taken):
            taken.append(x)
            label = f"{look.glyph} {finding.kind}" + (
                f" on {finding.core}" if finding.core not in (None, scene.core) else ""
            )
            sheet.text(x, top - 10, label, align="center", colour=severity_ink(finding.severity), room=170)
    return chart


def _draw_kernel(sheet: Sheet, scene: _Scene, span: _Span, role: str, lane: Box) -> None:
    sheet.text(LEFT, lane.centre[1], role, bold=True)
    sheet.lines([[(lane.x, lane.bottom), (lane.right, lane.bottom)]], _BASELINE)
    stalled, busy, labels = np.zeros(_BINS, bool), np.zeros(_BINS, bool), list[tuple[Box, str]]()
    for program in (program for program in scene.programs if role in program.tracks):
        launch, (thread, calls, stalls) = program.launch, program.tracks[role]
        ends = program.ends(calls)
        busy |= span.highest(calls, ends) > 0
        is_separate = (ends - calls > _SEPARATE_CALLS * (span.end - span.first)) & (span.first < calls)
        edges = map(span.x, calls[is_separate & (calls < span.end)].tolist())
        sheet.lines([[(x, lane.y), (x, lane.bottom)] for x in edges], Stroke("", PAPER, 0.5))
        starts = np.where(stalls.since > launch.first_step, program.ends(stalls.since), launch.first_step + 1)
        is_stuck = (stalls.until > launch.last_step) & bool(launch.waits)
        for row in np.flatnonzero(is_stuck)[:1]:
            box, resource = span.box(lane, starts[row], span.end), resource_of(launch, thread, stalls.actions[row])
            root = launch.events.threads[deadlock_waits(launch)[0].thread]
            _draw_hang(sheet, box, role, resource, root.label == role)
        stalled |= span.highest(starts[~is_stuck], stalls.until[~is_stuck]) > 0
        shares = (stalls.until.clip(max=span.end) - starts.clip(min=span.first)) / (span.end - span.first)
        for row in np.flatnonzero(~is_stuck & (shares * lane.width > _LABELLED_STALL)):
            box = span.box(lane, starts[row], stalls.until[row])
            labels.append((box, resource_of(launch, thread, stalls.actions[row])))
    sheet.areas(covering(stalled[None], lane), _STALLED, f"{role}-stalls")
    sheet.areas(covering(busy[None], lane), palette.ROLES[role]._replace(label=f"{role} calls"), f"{role}-calls")
    for box, resource in labels:
        sheet.label(box, f"waits on {resource}", resource, backing=fill_of(_STALLED))


def _draw_hang(sheet: Sheet, box: Box, role: str, resource: str, is_root: bool) -> None:
    if box.width:
        sheet.areas([box], _STUCK, f"{role}-stuck")
        whole = f"{resource}, the cause" if is_root else resource
        sheet.label(box, f"stuck on {whole}", whole, resource, backing=PAPER)


def _draw_fill(sheet: Sheet, scene: _Scene, span: _Span, index: int, lane: Box) -> None:
    boxes, names, capacities = list[Box](), set[str](), set[int]()
    for program in scene.programs:
        if index in program.fills:
            launch = program.launch
            cb, (steps, filled) = launch.cbs_on(scene.core)[index], program.fills[index]
            names.add(cb.name)
            capacities.add(cb.capacity)
            until = np.append(steps[1:], span.end if launch.waits else launch.last_step + 1)
            levels = span.highest(steps, until, filled.clip(0, cb.capacity))
            for level in np.unique(levels[levels > 0]).tolist():
                height = lane.height * level / cb.capacity
                boxes += map(
                    Box._make, covering((levels == level)[None], lane._replace(y=lane.bottom - height, height=height))
                )
    sheet.box(lane, edge=_BASELINE)
    sheet.areas(boxes, _FILLED, f"cb-{index}-filled")
    sheet.text(LEFT, lane.centre[1], f"CB {index} {'/'.join(sorted(names - {''}))}", room=lane.x - LEFT - 6)
    capacity = count(min(capacities), "page") if len(capacities) == 1 else f"{min(capacities)}–{max(capacities)} pages"
    sheet.text(lane.right + 4, lane.centre[1], capacity, TINY, colour=MUTED, room=RIGHT - lane.right + 12)
