"""The cbs view: each circular buffer of one core as a ring, beside what its slots hold, at one step."""

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Wedge

from engine.events.states import CircularBuffer
from engine.explain import moments
from engine.explain.moments import CoreState
from engine.hardware.addresses import ceil_div
from engine.hardware.cores import CoreCoord
from engine.recording.launches import Launch
from engine.recording.replay import Replay
from views import palette
from views.data.choices import (
    findings_of,
    idle_core,
    kernel_launches,
    no_kernel_at,
    op_title,
    require_kernels,
)
from views.data.surfaces import Cells, cb_surface
from views.errors import NotApplicable
from views.figures import heat
from views.figures.sheet import (
    BODY,
    FAINT,
    FILL,
    INK,
    LEFT,
    MUTED,
    PAPER,
    RIGHT,
    ROOM,
    SMALL,
    TINY,
    Box,
    Sheet,
    Stroke,
    fill_of,
)
from views.figures.subject import Subject, severity_ink
from views.text import count

_CARD_HEIGHT, _CARD_GAP = 150.0, 12.0
_RADIUS, _THICKNESS = 36.0, 13.0
_SLOT_SIDE, _SLOT_PITCH = 66.0, 76.0
_SLOTS_SHOWN, _SLOTS_READ = 4, 48  # The first limit is for one CB, and the second for all together.
_SEPARATE_SLOTS = 48  # A ring of more has no line between them.
_MOST_CELLS = 64  # A slot's picture has no more along a side.
_CARD = Stroke("", FAINT, 0.8)
_BLAMED = Stroke("named by a finding", palette.SEVERITIES["error"].colour, 1.6)
_LOOKS = palette.SLOT_STATES | {
    moments.FREE: palette.SLOT_STATES[moments.FREE]._replace(colour=palette.L1_USES["free"].colour)
}


@dataclass(frozen=True)
class _Scene:
    replay: Replay
    launch: Launch
    step: int
    core: CoreCoord
    state: CoreState


def draw(subject: Subject) -> Figure:
    recording, op = subject.recording, subject.op
    require_kernels(recording, op)
    step, core = subject.moment()
    launch, replay = op.launch_at(step), Replay(recording)
    if launch is None or not launch.events.cores:
        raise no_kernel_at(op, step, kernel_launches(op))
    if (state := moments.core_state(replay, launch, core, step)) is None:
        raise idle_core(op, [launch], core)
    if not state.cbs:
        raise NotApplicable(f"{op_title(op)} has no CB on core {core}. The timeline view shows its kernels.")
    scene = _Scene(replay, launch, step, core, state)
    sheet = subject.sheet(f"CBs of core {core} at step {step:,} of {op.last_step:,}, in {launch.name}", core.chip)
    _write_kernels(sheet, scene)
    blamed = {finding.cb for finding in findings_of(recording, op) if op.launch_at(finding.step) is launch}
    cbs, width = sorted(state.layout.items()), (ROOM - _CARD_GAP) / 2
    shown, top = max(min(_SLOTS_SHOWN, _SLOTS_READ // len(cbs)), 1), sheet.y + 6
    for position, (index, cb) in enumerate(cbs):
        row, column = divmod(position, 2)
        card = Box(LEFT + column * (width + _CARD_GAP), top + row * (_CARD_HEIGHT + _CARD_GAP), width, _CARD_HEIGHT)
        sheet.box(card, edge=_BLAMED if index in blamed else _CARD)
        _draw_card(sheet, scene, cb, card, shown)
        sheet.y = card.bottom
    sheet.legend()
    sheet.paragraph(
        "A ring runs clockwise from slot 0 at the top; R and W mark the read and write pointers. A free slot keeps "
        "its old bytes. Each slot's colours run from blue (negative) to orange (positive), over its own range.",
        MUTED,
        size=SMALL,
    )
    return sheet.finish()


def _write_kernels(sheet: Sheet, scene: _Scene) -> None:
    recording = scene.replay.recording
    sheet.y += 4
    for thread in scene.state.threads:
        role, y = thread.thread.label, sheet.y + 7
        status = "done" if thread.done else "running" if thread.made else "not started"
        if thread.blocked_on:
            status = f"waits on {thread.blocked_on}"
        sheet.box(Box(LEFT, y - 5, 10, 10), palette.ROLES[role].colour)
        sheet.text(LEFT + 15, y, role, bold=True)
        sheet.text(LEFT + 66, y, status, colour=severity_ink("warning") if thread.blocked_on else INK, room=220)
        source = f"{thread.line}   {recording.source_line(*thread.line, scene.state.launch.op)}"
        sheet.text(LEFT + 296, y, source, colour=MUTED, room=RIGHT - LEFT - 296)
        sheet.y += 14


def _draw_card(sheet: Sheet, scene: _Scene, cb: CircularBuffer, card: Box, shown: int) -> None:
    state, left, room = scene.state.cbs[cb.index], card.x + 10, card.width - 20
    users = moments.cb_users(scene.launch.events, scene.core, cb.index)
    flow = " → ".join(" and ".join(thread.label for thread in side) or "none so far" for side in users)
    sheet.text(left, card.y + 13, f"{cb} {cb.name}", BODY, bold=True, room=room / 2 - 30)
    sheet.text(card.right - 10, card.y + 13, flow, align="right", room=room / 2 + 20)
    facts = (
        f"{count(cb.capacity, 'page')} of {cb.page_size:,} B, {cb.dtype.label}, at {cb.address:#x}"
        f"{', over a tensor' if cb.aliased else ''}  ·  {state.received:,} pushed, {state.acked:,} popped"
    )
    sheet.text(left, card.y + 27, facts, TINY, colour=MUTED, room=room)
    slots = moments.slot_states(cb, state)
    reading, writing = cb.slot_at(state.read_pointer), cb.slot_at(state.write_pointer)
    centre = (left + _RADIUS + 9, card.y + 88)
    _draw_ring(sheet, cb, slots, centre, reading, writing)
    sheet.text(
        *centre, f"{state.received - state.acked}/{cb.capacity}", align="center", room=2 * (_RADIUS - _THICKNESS)
    )
    # The slots in use, oldest first; then those that were popped last; then those that were never filled.
    order = [(reading + offset) % cb.capacity for offset in range(cb.capacity)]
    used = [slot for slot in order if slots[slot] != moments.FREE]
    used += [slot for slot in order[::-1] if slots[slot] == moments.FREE and (slot < state.received or cb.aliased)]
    unused = sorted(set(order).difference(used))
    for position, slot in enumerate(sorted((used + unused)[:shown])):
        box = Box(card.right - 2 - (_SLOTS_SHOWN - position) * _SLOT_PITCH, card.y + 52, _SLOT_SIDE, _SLOT_SIDE)
        cells = _read(scene, cb, slot) if slot in used else None
        _draw_slot(sheet, box, f"cb-{cb.index}-contents-{slot}", slot, slots[slot], cells)


def _draw_ring(
    sheet: Sheet, cb: CircularBuffer, slots: list[str], centre: tuple[float, float], reading: int, writing: int
) -> None:
    def angle(slot: float) -> float:
        return 360 * slot / cb.capacity - 90  # y points down, so this runs clockwise.

    def point(slot: float, radius: float) -> tuple[float, float]:
        turn = math.radians(angle(slot))
        return centre[0] + radius * math.cos(turn), centre[1] + radius * math.sin(turn)

    for state, group in groupby(range(cb.capacity), slots.__getitem__):
        run, look = list(group), _LOOKS[state]
        gid = f"cb-{cb.index}-slots-{run[0]}-{run[-1]}-{state.replace(' ', '-')}"
        wedge = Wedge(centre, _RADIUS, angle(run[0]), angle(run[-1] + 1), width=_THICKNESS, zorder=FILL, gid=gid)
        wedge.set(facecolor=fill_of(look), edgecolor=look.colour, hatch=look.hatch or None, linewidth=0)
        sheet.add(wedge)
        sheet.key(look)
    if 1 < cb.capacity <= _SEPARATE_SLOTS:
        spokes = [[point(slot, _RADIUS - _THICKNESS), point(slot, _RADIUS)] for slot in range(cb.capacity)]
        sheet.lines(spokes, Stroke("", PAPER, 1))
    apart = abs((angle(reading) - angle(writing) + 180) % 360 - 180)
    for label, slot in (("R", reading), ("W", writing)) if apart > 18 else (("RW", reading),):
        sheet.text(*point(slot + 0.5, _RADIUS + 9), label, TINY, align="center", bold=True)


def _read(scene: _Scene, cb: CircularBuffer, slot: int) -> Cells:
    surface = cb_surface(scene.replay, scene.launch, scene.step, scene.core, cb, slot)
    return surface.window(*map(range, surface.spec.matrix_shape))


def _draw_slot(sheet: Sheet, box: Box, name: str, slot: int, state: str, cells: Cells | None) -> None:
    above, below = (Box(box.x - 5, y, _SLOT_PITCH, 12) for y in (box.y - 14, box.bottom + 3))
    sheet.label(above, f"slot {slot}, {state}", f"{slot}, {state}", str(slot))
    sheet.box(box.grown(1), edge=Stroke("", _LOOKS[state].colour, 2))
    if cells is None:
        sheet.label(box, "not used yet", colour=MUTED)
        return
    sampled = tuple(slice(None, None, ceil_div(size, _MOST_CELLS)) for size in cells.values.shape)
    values, is_padding = heat.as_floats(cells.values), cells.states == palette.PADDING
    data = values[~is_padding & (cells.states != palette.NEVER_WRITTEN)]
    limit = heat.reach(data) or heat.reach(values[is_padding])
    heat.paint(sheet, box, values[sampled], cells.states[sampled], limit, name)
    sheet.label(below, *_ranges(data), colour=MUTED)
    padding = [f"{word} {text}" for text in _ranges(values[is_padding]) for word in ("padding", "pad")]
    sheet.label(below._replace(y=below.y + 10) if data.size else below, *padding, colour=MUTED)


def _ranges(values: np.ndarray) -> list[str]:
    """Wordings, from the most digits to the fewest."""
    if not (numbers := values[~np.isnan(values)]).size:
        return ["all NaN"] if values.size else []
    low, high = numbers.min(), numbers.max()
    return [f"all {low:.{n}g}" if low == high else f"{low:.{n}g} to {high:.{n}g}" for n in (3, 2, 1)]
