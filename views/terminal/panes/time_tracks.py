"""The timeline in estimated time: what each thread of the core does, what it waits for, and the critical path."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

import numpy as np

from engine.events.tables import NONE
from engine.timing import tasks as kinds
from engine.timing.estimates import Account
from engine.timing.spans import is_stall, span_name, spans_of
from views import palette
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.times import account_at
from views.terminal.panes.timeline import When
from views.terminal.sheet import Row
from views.timing.wording import BOUND_NAMES, THREADS, duration

ROWS = 1 + len(THREADS)
_LABEL_WIDTH, _NOTE_WIDTH = 8, 33
_GLYPHS = {(False, False): "▪", (False, True): "█", (True, False): "┄", (True, True): "═"}  # Stalled, and critical.
_LEGEND = "▪ works ┄ stalls █═ critical path"


class TimeTrack(NamedTuple):
    glyphs: str
    steps: list[int]  # Of each column, or NONE.
    note: str


class TimeTracks(NamedTuple):
    heading: str
    ns: float
    call_ends: np.ndarray
    by_label: dict[str, TimeTrack]


def _room(width: int) -> int:
    return max(width - _LABEL_WIDTH - _NOTE_WIDTH, 1)


def time_tracks(scene: Scene, width: int) -> TimeTracks | str:
    """Or why there are none."""
    if isinstance(account := account_at(scene), str):
        return account
    events, time = account.launch.events, account.time
    tracks = {events.threads[n].label: _track(account, n, _room(width)) for n in events.threads_on.get(scene.core, [])}
    heading = f"of about {duration(time.ns)}, an estimate; bound by {BOUND_NAMES[time.bound_by]}"
    return TimeTracks(heading, time.ns, account.schedule.call_ends, tracks)


def _covered(spans: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How much of each column these spans take. They may overlap."""
    starts, ends = np.sort(spans["start"]), np.sort(spans["end"])

    def before(times: np.ndarray) -> np.ndarray:
        counts = times.searchsorted(edges)
        return counts * edges - np.append(0, times.cumsum())[counts]

    return np.diff(before(starts) - before(ends))


def _track(account: Account, thread: int, room: int) -> TimeTrack:
    schedule, edges = account.schedule, np.linspace(0, account.time.ns, room + 1)
    spans = spans_of(schedule, [thread])
    stalled, half = is_stall(spans["kind"]), edges[1] / 2
    stalls = spans[stalled]
    details = np.where(stalls["kind"] <= kinds.FOR_ROOM, schedule.tasks["detail"][stalls["task"]], 0)
    _, firsts, cause_of = np.unique(details << 8 | stalls["kind"], return_index=True, return_inverse=True)
    causes = [span_name(schedule, stalls[first]).removeprefix("waits for ") for first in firsts]
    by_cause = np.array([np.zeros(room), *(_covered(stalls[cause_of == n], edges) for n in range(len(causes)))])
    # While a unit works for a thread, its processor may well be waiting for the next pages.
    working = _covered(spans[~stalled], edges)
    is_stalled = (working < half) & (by_cause.sum(axis=0) > working)
    is_critical = _covered(spans[spans["is_critical"]], edges) > half
    glyphs = [_GLYPHS[key] for key in zip(is_stalled.tolist(), is_critical.tolist(), strict=True)]
    glyphs[int(np.ceil(spans["end"].max(initial=0) / edges[1])) :] = " " * room
    column = 0
    for cause, run in groupby((by_cause.argmax(axis=0) * is_stalled).tolist()):
        length, name = len(list(run)), causes[cause - 1] if cause else ""
        if name and length >= len(name) + 2:
            glyphs[column + 1 : column + 1 + len(name)] = name
        column += length
    totals = Counter(dict(zip(causes, by_cause[1:].sum(axis=1).tolist(), strict=True))).most_common(1)
    note = "".join(f"{ns / account.time.ns:4.0%} for {cause}" for cause, ns in totals)
    return TimeTrack("".join(glyphs[:room]), _steps(account, spans, edges[:-1] + half, is_stalled), note)


def _steps(account: Account, spans: np.ndarray, middles: np.ndarray, is_stalled: np.ndarray) -> list[int]:
    steps, spans = np.full(len(middles), NONE), spans[spans["call"] != NONE]
    for stalled in (False, True):
        own = spans[is_stall(spans["kind"]) == stalled]
        if len(own):
            own = own[np.argsort(own["start"])]
            calls = own["call"][(own["start"].searchsorted(middles) - 1).clip(0)]
            steps = np.where(is_stalled == stalled, account.launch.step_of_call(calls), steps)
    return steps.tolist()


def time_rows(scene: Scene, tracks: TimeTracks | str | None, width: int, scheme: ColourScheme) -> list[Row]:
    if not isinstance(tracks, TimeTracks):
        return [Row(f" {tracks or 'Working out the time…'}", scheme.dim)]
    now, room = 0 if scene.call is None else float(tracks.call_ends[scene.call]), _room(width)
    heading = Row(f" {duration(now)} ", scheme.bold).add(f"{tracks.heading}  ", scheme.dim)
    rows = [heading.add(_LEGEND.rjust(width - heading.width - 1), scheme.dim)]
    cursor = min(int(now / tracks.ns * room), room - 1)
    for label in THREADS:
        track, style = tracks.by_label.get(label), scheme.of(palette.ROLES[label].colour)
        row = Row(f"{label} ".rjust(_LABEL_WIDTH), style if track else scheme.dim)
        for column, (glyph, step) in enumerate(zip(track.glyphs, track.steps, strict=True) if track else ()):
            pick = None if step == NONE else When(scene.op.index, step)
            row.add(glyph, style + scheme.cursor if column == cursor else style, pick)
        rows.append(row.add(f" {track.note}" if track else f"no kernel on core {scene.core}", scheme.dim))
    return rows
