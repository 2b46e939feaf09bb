"""A core's L1 at this moment, and the tensors in DRAM."""

from engine.placement.allocator import Buffer
from engine.recording.states import CircularBuffer
from views import palette
from views.data.placement import Span, l1_map
from views.terminal.ink import Ink
from views.terminal.navigation.cursor import CbSlot, Tensor
from views.terminal.navigation.linking import live_buffers
from views.terminal.navigation.scene import Scene
from views.terminal.sheet import Row, Sheet, flowed, paragraph

_MOST_LISTED = 200


def _bar(spans: list[Span], width: int, ink: Ink) -> Row:
    """To scale, except that what is in use always gets a column."""
    total, columns = max(span.end for span in spans), [spans[0]] * width
    for span in sorted(spans, key=lambda span: (span.use != "free", span.use == "clash")):
        first = min(span.start * width // total, width - 1)
        last = max(span.end * width // total, first + 1)
        columns[first:last] = [span] * (last - first)
    row = Row()
    for span in columns:
        look = palette.L1_USES[span.use]
        row.add(look.glyph, ink.border if span.use == "free" else ink.of(look.colour), span.holder)
    return row


def _is_at_cursor(scene: Scene, holder: Buffer | CircularBuffer | None) -> bool:
    if isinstance(holder, CircularBuffer):
        return isinstance(scene.target, CbSlot) and scene.target.cb == holder.index
    return holder is not None and isinstance(scene.target, Tensor) and scene.target.snapshot.buffer is holder


def memory_sheet(scene: Scene, width: int, ink: Ink) -> Sheet:
    op = scene.op
    key = ("l1", op.index, scene.launch, scene.core, scene.step == op.last_step)
    spans = scene.remembered(key, lambda: l1_map(scene.recording, op, scene.step, scene.core))
    in_dram = sorted((buffer for buffer in live_buffers(scene) if buffer.pages.in_dram), key=lambda b: b.address)
    uses = [look for use, look in palette.L1_USES.items() if any(span.use == use for span in spans)]
    rows, footer = list[Row](), [_bar(spans, width, ink), *flowed(map(ink.key_to, uses), width, " ")]
    choices: list[Buffer | CircularBuffer] = []
    anchor, chosen = range(0), -1

    def add(listed: list[Span]) -> None:
        nonlocal anchor, chosen
        for span in listed[:_MOST_LISTED]:
            look, is_here = palette.L1_USES[span.use], _is_at_cursor(scene, span.holder)
            style = ink.error if span.use == "clash" else ink.text if span.holder else ink.dim
            row = Row("▸" if is_here else " ", ink.accent, span.holder).add(look.glyph, ink.of(look.colour))
            row.add(f" {span.start:#08x} {span.end - span.start:>9,} ", ink.dim)
            fits = row.width + len(span.label) <= width
            entry = (
                [row.add(span.label, style)] if fits else [row, *paragraph(span.label, width, style, 3, span.holder)]
            )
            if is_here:
                anchor, chosen = range(len(rows), len(rows) + len(entry)), len(choices)
            choices.extend([span.holder] if span.holder else [])
            rows.extend(part.fitted(width, ink.selected) if is_here else part for part in entry)
        rows.extend([Row(f"   and {len(listed) - _MOST_LISTED:,} more", ink.dim)] * (len(listed) > _MOST_LISTED))

    add(spans)
    rows.append(Row("DRAM, in each bank" if in_dram else "DRAM holds no tensor", ink.bold if in_dram else ink.dim))
    add([Span(buffer.address, buffer.end, "tensor", buffer.describe(), buffer) for buffer in in_dram])
    free = sum(span.end - span.start for span in spans if span.use == "free")
    return Sheet(rows, f"L1 of core {scene.core}", f"{free:,} B free", anchor, footer, choices, chosen)
