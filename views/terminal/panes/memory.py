"""A core's L1 at this moment, and the tensors in DRAM."""

from engine.events.states import CircularBuffer
from engine.placement.allocator import Buffer
from views import palette
from views.data.placement import Span, l1_map
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.cursor import CbSlot, Tensor
from views.terminal.navigation.locations import live_buffers
from views.terminal.navigation.scene import Scene
from views.terminal.sheet import Row, Sheet, flowed, paragraph

_MOST_LISTED = 200
_NARROW = 48  # A pane of fewer columns shortens its sizes.


def _bar(spans: list[Span], width: int, scheme: ColourScheme) -> Row:
    """To scale, except that what is in use always gets a column."""
    total, columns = max(span.end for span in spans), [spans[0]] * width
    for span in sorted(spans, key=lambda span: (span.use != "free", span.use == "clash")):
        first = min(span.start * width // total, width - 1)
        last = max(span.end * width // total, first + 1)
        columns[first:last] = [span] * (last - first)
    row = Row()
    for span in columns:
        look = palette.L1_USES[span.use]
        row.add(look.glyph, scheme.border if span.use == "free" else scheme.of(look.colour), span.holder)
    return row


def _is_at_cursor(scene: Scene, holder: Buffer | CircularBuffer | None) -> bool:
    if isinstance(holder, CircularBuffer):
        return isinstance(scene.target, CbSlot) and scene.target.cb == holder.index
    return holder is not None and isinstance(scene.target, Tensor) and scene.target.snapshot.buffer is holder


def _size_text(size: int, is_narrow: bool) -> str:
    if not is_narrow:
        return f"{size:>9,}"
    return (
        f"{size / 2**20:.3g}M" if size >= 1000 << 10 else f"{size / 1024:.3g}K" if size >= 1024 else str(size)
    ).rjust(5)


def _entry(span: Span, is_here: bool, width: int, scheme: ColourScheme) -> list[Row]:
    """The label of the one at the cursor, or of a clash, is given in full."""
    look = palette.L1_USES[span.use]
    style = scheme.error if span.use == "clash" else scheme.text if span.holder else scheme.dim
    row = Row("▸" if is_here else " ", scheme.accent, span.holder).add(look.glyph, scheme.of(look.colour))
    row.add(f" {span.start:#08x} {_size_text(span.end - span.start, width < _NARROW)} ", scheme.dim)
    label = span.label.removeprefix("the ")
    if (is_here or span.use == "clash") and row.width + len(label) > width:
        rows = [row, *paragraph(label, width, style, 3, span.holder)]
    else:
        rows = [row.add(label, style)]
    return [row.fitted(width, scheme.selected if is_here else None) for row in rows]


def memory_sheet(scene: Scene, width: int, scheme: ColourScheme) -> Sheet:
    op, is_end = scene.op, scene.step == scene.op.last_step
    key = ("l1", op.index, scene.launch, scene.core, is_end)
    spans = scene.remembered(key, lambda: l1_map(scene.recording, op, scene.step, scene.core))
    in_dram = sorted((buffer for buffer in live_buffers(scene) if buffer.pages.in_dram), key=lambda b: b.address)
    dram_spans = [Span(buffer.address, buffer.end, "tensor", buffer.describe(), buffer) for buffer in in_dram]
    rows, choices, anchor, chosen = list[Row](), list[Buffer | CircularBuffer](), range(0), -1
    for heading, listed in (("", spans), ("DRAM, in each bank" if in_dram else "DRAM holds no tensor", dram_spans)):
        rows += paragraph(heading, width, scheme.bold)
        for span in listed[:_MOST_LISTED]:
            entry = _entry(span, _is_at_cursor(scene, span.holder), width, scheme)
            if _is_at_cursor(scene, span.holder):
                anchor, chosen = range(len(rows), len(rows) + len(entry)), len(choices)
            choices += [span.holder] if span.holder else []
            rows += entry
        rows += [Row(f"   and {len(listed) - _MOST_LISTED:,} more", scheme.dim)] if len(listed) > _MOST_LISTED else []
    if op.refused_cbs and is_end:
        # They never existed, so they cannot be opened; what matters is where they would have lain.
        anchor, choices = range(1), []
    uses = [look for use, look in palette.L1_USES.items() if any(span.use == use for span in spans)]
    footer = [_bar(spans, width, scheme), *flowed(map(scheme.key_to, uses), width, " ")]
    free = sum(span.end - span.start for span in spans if span.use == "free")
    return Sheet(rows, f"L1 of core {scene.core}", f"{free:,} B free", anchor, footer, choices, chosen)
