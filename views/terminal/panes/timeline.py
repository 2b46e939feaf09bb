"""The run and the op as bars that can be clicked, and under them what each kernel of the core does when."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from views import palette
from views.data.activity import tracks_of
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.scene import Scene
from views.terminal.panes.ops import severities
from views.terminal.sheet import Row

_KERNELS = ("reader", "compute", "writer")


class Tracks(NamedTuple):
    axis: np.ndarray
    by_role: dict[str, str]


class When(NamedTuple):
    op: int
    step: int | None = None  # None stands for wherever the op is best begun.


def _column(position: Any, count: int, width: int) -> Any:
    return position * (width - 1) // max(count - 1, 1)


def _bar(count: int, here: int, marks: dict[int, str], width: int, scheme: ColourScheme, op: int | None = None) -> Row:
    """Over the steps of `op`, or else over the ops. `marks` gives the severity at a position."""
    row, cursor = Row(), _column(here, count, width)
    marked = {_column(at, count, width): (at, severity) for at, severity in sorted(marks.items(), key=_errors_last)}
    for column in range(width):
        position = round(column * (count - 1) / max(width - 1, 1))
        text = "●" if column == cursor else "━" if column < cursor else "─"
        style = scheme.accent if column <= cursor else scheme.border
        if column in marked:
            position, severity = marked[column]
            text, style = palette.SEVERITIES[severity].glyph, scheme.of(palette.SEVERITIES[severity].colour, True)
            style += scheme.cursor if column == cursor else scheme.text
        row.add(text, style, When(position) if op is None else When(op, position))
    return row


def _errors_last(mark: tuple[int, str]) -> bool:
    return mark[1] == "error"


def timeline_rows(
    scene: Scene, width: int, height: int, scheme: ColourScheme, tracks_for: Callable[[Scene, int], Tracks | None]
) -> list[Row]:
    """`tracks_for` gives the `core_tracks` of a width, or None while they are not ready."""
    op, last_op = scene.op, len(scene.ops) - 1
    row = Row(" op ", scheme.dim).add(f"{op.index:>{len(str(last_op))}}", scheme.bold).add(f"/{last_op} ", scheme.dim)
    row.join(_bar(len(scene.ops), op.index, severities(scene), min(2 * last_op + 1, width // 5), scheme))
    row.add("  step ", scheme.dim).add(f"{scene.step:>{len(str(op.last_step))}}", scheme.bold)
    row.add(f"/{op.last_step} ", scheme.dim)
    indent, room = row.width, max(width - row.width - 1, 1)
    marks = {finding.step: finding.severity for finding in scene.recording.findings if finding.op == op.index}
    rows = [row.join(_bar(op.steps, scene.step, marks, room, scheme, op.index))]
    if height > 1 and (ready := tracks_for(scene, room)):
        axis, tracks = ready
        cursor = int(_columns_on(axis, scene.step, room))
        for role, track in tracks.items():
            style = scheme.of(palette.ROLES[role].colour)
            label = f" the calls of core {scene.core}" if role == _KERNELS[0] and len(axis) else ""
            row = Row(label if len(label) + len(role) + 2 <= indent else "", scheme.dim)
            row.add(f"{role if track.strip() else ''} ".rjust(indent - row.width), style).add(track[:cursor], style)
            rows.append(row.add(track[cursor].replace(" ", "│"), scheme.bold).add(track[cursor + 1 :], style))
    return rows


def _columns_on(axis: np.ndarray, steps: Any, width: int) -> Any:
    return _column(axis.searchsorted(steps, side="right"), len(axis) + 1, width)


def core_tracks(scene: Scene, width: int) -> Tracks:
    """▪ where a kernel makes a call, and ┄ where it waits. A compute kernel's threads share a track.

    The axis is the steps of this core's calls alone, since a core may do all its work in a small part of an op.
    """
    found = [
        (launch.events.threads[track.thread].role, track)
        for launch in scene.op.launches
        for track in tracks_of(scene.replay, launch, scene.core).values()
    ]
    axis = np.sort(np.concatenate([np.zeros(0, np.int64), *(track.steps for _, track in found)]))
    called, stalled = ({role: np.zeros(width, np.int64) for role in _KERNELS} for _ in range(2))
    for role, (_, steps, stalls) in found:
        called[role][_columns_on(axis, steps, width)] = 1
        for edges, change in ((stalls.since, 1), (stalls.until, -1)):
            np.add.at(stalled[role], _columns_on(axis, edges, width), change)
    glyphs = {role: np.select([called[role] > 0, stalled[role].cumsum() > 0], ["▪", "┄"], " ") for role in _KERNELS}
    return Tracks(axis, {role: "".join(track) for role, track in glyphs.items()})
