"""The memory view: one core's L1 over the ops of the run, and what it holds at one step."""

import re

import numpy as np
from matplotlib.figure import Figure

from engine.events.states import CircularBuffer
from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Buffer, Event
from engine.recording.model import Op, Recording
from views import palette
from views.data.placement import Span, l1_buffers, l1_map, program_number
from views.figures import lettering
from views.figures.axis import round_ticks
from views.figures.sheet import BODY, INK, LEFT, MUTED, PAPER, RIGHT, SMALL, TINY, Box, Sheet, Stroke, fill_of, mix
from views.figures.subject import Subject, severity_ink
from views.text import count

_HEIGHT, _CHART_WIDTH, _ADDRESS_MARGIN = 340.0, 450.0, 46.0
_RESERVED_HEIGHT, _GAP_HEIGHT, _LEAST_HEIGHT = 18.0, 120.0, 40.0
_LISTED, _NAMED_OPS, _LABELLED_BLOCKS = 12, 44, 300
_FRAME = Stroke("", MUTED, 0.6)
_CHOSEN = Stroke("listed to the right", INK, 1.2, (0, (4, 2)))
_END_OF_L1 = Stroke("end of L1", INK, 1.6)
_ELSEWHERE = palette.Look("tensor on other cores; its addresses are taken here too", palette.BLUE, "", "....")


class _Scale:
    """Addresses to heights. The reserved part, and a wide gap that nothing ever uses, are squeezed."""

    def __init__(self, chip: Chip, box: Box, cb_top: int, lowest_tensor: int) -> None:
        top, height = max(chip.l1_size, cb_top), box.height - _RESERVED_HEIGHT
        below, above = cb_top - chip.l1_base, top - lowest_tensor
        self.gap = (cb_top, lowest_tensor) if lowest_tensor - cb_top > below + above else None
        self._addresses, heights = [0, chip.l1_base, top], [_RESERVED_HEIGHT, height]
        if self.gap:
            shared = (height - _GAP_HEIGHT - _LEAST_HEIGHT * np.count_nonzero([below, above])) / max(below + above, 1)
            lower, upper = (size * shared + _LEAST_HEIGHT if size else 0 for size in (below, above))
            self._addresses[2:2] = self.gap
            heights[1:] = lower, height - lower - upper, upper
        self._ys = box.bottom - np.cumsum([0, *heights])

    def y(self, address: int) -> float:
        return float(np.interp(address, self._addresses, self._ys))

    def box(self, left: float, right: float, start: int, end: int) -> Box:
        return Box(left, self.y(end), right - left, self.y(start) - self.y(end))


def draw(subject: Subject) -> Figure:
    recording, op = subject.recording, subject.op
    step, core = subject.moment()
    if op.refused_cbs and subject.step is None:
        step = op.last_step
    sheet = subject.sheet(f"L1 of core {core} over {count(len(recording.ops), 'op')}", core.chip)
    sheet.paragraph(
        "CBs rise from the base for as long as a program runs. Tensors descend from the top until they are freed."
    )
    if any(other.dropped for other in recording.ops):
        sheet.paragraph(" ".join(recording.notes), MUTED)
    chart = Box(LEFT + _ADDRESS_MARGIN, sheet.y + 26, _CHART_WIDTH, _HEIGHT)
    _draw_history(sheet, recording, core, chart)
    pitch, slot = chart.width / len(recording.ops), program_number(op, step)
    chosen = chart._replace(x=chart.x + (op.index + slot / _slots(op)) * pitch, width=pitch / _slots(op))
    sheet.box(chosen.at_least(3), edge=_CHOSEN, name="chosen-op")
    left = chart.right + 24
    sheet.text(left, chart.y - 10, f"At op {op.index}, step {step:,}, from the top down", BODY, bold=True)
    listed = _list_spans(sheet, l1_map(recording, op, step, core), Box(left, chart.y + 4, RIGHT - left, _HEIGHT))
    sheet.y = max(_name_ops(sheet, recording.ops, chart), listed)
    sheet.legend()
    return sheet.finish()


def _slots(op: Op) -> int:
    """An op's column is shared by its launches, and by the one that was refused."""
    return len(op.launches) + 1 if op.refused_cbs else max(len(op.launches), 1)


def _cbs_over_time(recording: Recording, core: CoreCoord) -> list[tuple[float, float, list[CircularBuffer]]]:
    """From when to when, in ops, each program has its CBs."""
    found = []
    for op in recording.ops:
        programs = [list(launch.cbs_on(core).values()) for launch in op.launches]
        for slot, cbs in enumerate([*programs, op.refused_cbs]):
            if static := [cb for cb in cbs if not cb.aliased]:
                found.append((op.index + slot / _slots(op), op.index + (slot + 1) / _slots(op), static))
    return found


def _lifetime(ops: list[Op], buffer: Buffer) -> tuple[float, float]:
    def when(event: Event | None) -> float:
        if event is None or event.op >= len(ops):
            return len(ops)
        return event.op + min(event.launch / _slots(ops[event.op]), 1) if event.op >= 0 else 0

    return when(buffer.allocated), when(buffer.freed)


def _draw_history(sheet: Sheet, recording: Recording, core: CoreCoord, chart: Box) -> None:
    chip, ops, looks = recording.chip, recording.ops, palette.L1_USES
    programs = _cbs_over_time(recording, core)
    tensors = l1_buffers(recording, core)
    cb_top = max((cb.end for _, _, cbs in programs for cb in cbs), default=chip.l1_base)
    lowest = min((buffer.address for buffer in tensors), default=chip.l1_size)
    scale, pitch = _Scale(chip, chart, cb_top, lowest), chart.width / len(ops)

    def block(since: float, until: float, start: int, end: int) -> Box:
        return scale.box(chart.x + since * pitch, chart.x + until * pitch, start, end)

    sheet.areas([block(0, len(ops), 0, chip.l1_base)], looks["reserved"], "reserved")
    here, elsewhere, cbs = list[tuple[Box, str]](), list[tuple[Box, str]](), list[tuple[Box, str]]()
    for buffer in tensors:
        side = here if chip.node_of[core] in buffer.pages.nodes else elsewhere
        side.append((block(*_lifetime(ops, buffer), buffer.address, buffer.end), buffer.label))
    for since, until, program in programs:
        if pitch < 3:  # Single CBs cannot be told apart.
            cbs.append((block(since, until, chip.l1_base, max(cb.end for cb in program)), ""))
        else:
            distinct = {cb.address: cb for cb in reversed(program)}.values()
            cbs += [(block(since, until, cb.address, cb.end), str(cb)) for cb in distinct]
    clashes = [
        block(op.index + 1 - 1 / _slots(op), op.index + 1, span.start, span.end).at_least(4)
        for op in ops
        if op.refused_cbs
        for span in l1_map(recording, op, op.last_step, core)
        if span.use == "clash"
    ]
    for blocks, look, name in (
        (here, looks["tensor"], "tensors"),
        (elsewhere, _ELSEWHERE, "elsewhere"),
        (cbs, looks["cb"], "cbs"),
    ):
        sheet.areas([box for box, _ in blocks], look, name)
        if len(blocks) <= _LABELLED_BLOCKS:
            sheet.boxes([box for box, _ in blocks if min(box[2:]) > 2], fill=False, edgecolor=PAPER, linewidth=0.6)
            for box, label in blocks:
                ink, backing = (PAPER, look.colour) if blocks is here else (INK, fill_of(look))
                sheet.label(_clear_of(clashes, box), label, *re.findall(r"\[.*\]", label), colour=ink, backing=backing)
    sheet.areas(clashes, looks["clash"], "clash")
    sheet.boxes(clashes, fill=False, edgecolor=looks["clash"].colour, linewidth=1.5)
    if scale.gap:
        gap = block(0, len(ops), *scale.gap)
        pale = mix(looks["free"].colour, PAPER, 0.7)
        sheet.box(gap, pale)
        sheet.label(
            gap,
            f"{scale.gap[1] - scale.gap[0]:,} B that nothing uses, not to scale",
            size=SMALL,
            colour=MUTED,
            backing=pale,
        )
    sheet.box(chart, edge=_FRAME)
    sheet.lines([[(chart.x, scale.y(chip.l1_size)), (chart.right, scale.y(chip.l1_size))]], _END_OF_L1)
    placed: list[float] = []
    for address in (chip.l1_size, chip.l1_base, cb_top, lowest, 0):
        if all(abs(scale.y(address) - y) > 10 for y in placed):
            placed.append(scale.y(address))
            sheet.text(chart.x - 4, placed[-1], f"{address:#x}", TINY, align="right", colour=MUTED)
    marked = -np.inf
    for x in (chart.x + (op.index + 0.5) * pitch for op in ops if op.error or op.faulty):
        if x - marked >= 10:
            marked = x
            sheet.text(
                x, chart.y - 8, palette.SEVERITIES["error"].glyph, BODY, align="center", colour=severity_ink("error")
            )


def _clear_of(clashes: list[Box], box: Box) -> Box:
    """The largest part of a box that no clash covers, for its label."""
    for clash in clashes:
        if box.x < clash.right and clash.x < box.right and box.y < clash.bottom and clash.y < box.bottom:
            parts = (
                box._replace(width=clash.x - box.x),
                box._replace(height=clash.y - box.y),
                box._replace(y=clash.bottom, height=box.bottom - clash.bottom),
            )
            box = max(parts, key=lambda part: part.width * part.height)
    return box


def _name_ops(sheet: Sheet, ops: list[Op], chart: Box) -> float:
    """Under the chart. Returns where they end."""
    pitch, y = chart.width / len(ops), chart.bottom + 9
    if len(ops) > _NAMED_OPS:
        for number in round_ticks(0, len(ops) - 1, 8):
            sheet.text(chart.x + (number + 0.5) * pitch, y, f"op {number:,}", TINY, align="center", colour=MUTED)
        return y + 6
    names = [f"{op.index} {op.name}" for op in ops]
    longest = min(max(lettering.width(name, TINY) for name in names) + 1, 110)
    upright = longest > pitch - 4
    for number, name in enumerate(names):
        x, align = chart.x + (number + 0.5) * pitch, "right" if upright else "center"
        sheet.text(x, y - 4 if upright else y, name, TINY, align=align, room=longest, upright=upright)
    return y + (longest if upright else 6)


def _list_spans(sheet: Sheet, spans: list[Span], room: Box) -> float:
    """The largest of them, if there are many. Returns where the list ends."""
    kept = sorted(spans, key=lambda span: (span.use != "clash", span.start - span.end))[:_LISTED]
    y = room.y
    for span in sorted(kept, key=lambda span: (-span.start, span.use != "clash")):
        look, is_clash = palette.L1_USES[span.use], span.use == "clash"
        sheet.areas([Box(room.x, y + 2, 10, 20)], look._replace(label="") if span.use == "free" else look)
        colour = severity_ink("error") if is_clash else INK
        label, extent = span.label, f"{span.end - span.start:,} B at {span.start:#x}"
        if isinstance(span.holder, Buffer):
            label, extent = span.holder.label, extent + span.label.removeprefix(span.holder.label)
        sheet.text(
            room.x + 16,
            y + 7,
            ("clash: " if is_clash else "") + label,
            colour=colour,
            bold=is_clash,
            room=room.width - 16,
        )
        sheet.text(room.x + 16, y + 18, extent, TINY, colour=MUTED, room=room.width - 16)
        y += 27
    if rest := [span for span in spans if span not in kept]:
        size = sum(span.end - span.start for span in rest)
        sheet.text(room.x + 16, y + 7, f"and {len(rest):,} more, {size:,} B in all", colour=MUTED)
        y += 14
    return y
