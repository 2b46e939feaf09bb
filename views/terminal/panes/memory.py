"""A core's L1 at this moment, and the tensors in DRAM."""

from engine.events.states import CircularBuffer
from engine.placement.allocator import Buffer
from views import palette
from views.data.placement import Span, l1_map
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.cursor import CbSlot, OpTensor
from views.terminal.navigation.locations import live_buffers
from views.terminal.navigation.scene import Scene
from views.terminal.sheet import Row, Sheet, flowed, paragraph, window_start
from views.text import count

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
    return holder is not None and isinstance(scene.target, OpTensor) and scene.target.snapshot.buffer is holder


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


def memory_sheet(scene: Scene, width: int, height: int, scheme: ColourScheme) -> Sheet:
    op, is_end = scene.op, scene.step == scene.op.last_step
    key = ("l1", op.index, scene.launch, scene.core, is_end)
    spans = scene.remembered(key, lambda: l1_map(scene.recording, op, scene.step, scene.core))
    uses = [look for use, look in palette.L1_USES.items() if any(span.use == use for span in spans)]
    footer = [_bar(spans, width, scheme), *flowed(map(scheme.key_to, uses), width, " ")]
    in_dram = sorted((buffer for buffer in live_buffers(scene) if buffer.pages.in_dram), key=lambda b: b.address)
    choices = [*(span.holder for span in spans if span.holder), *in_dram]
    chosen = next((number for number, holder in enumerate(choices) if _is_at_cursor(scene, holder)), -1)
    rows, anchor = list[Row](), range(0)
    for span in spans[:_MOST_LISTED]:
        entry = _entry(span, _is_at_cursor(scene, span.holder), width, scheme)
        if span.use == "clash" or _is_at_cursor(scene, span.holder):
            anchor = range(len(rows), len(rows) + len(entry))
        rows += entry
    rows += [Row(f"   and {len(spans) - _MOST_LISTED:,} more", scheme.dim)] if spans[_MOST_LISTED:] else []
    if op.refused_cbs and is_end:
        # The CBs never existed, so they cannot be opened.
        choices = []
    # DRAM never scrolls L1 out of sight: it has the rows that L1 leaves, and at least a third of them.
    room = height - len(footer)
    dram = _dram_rows(scene, in_dram, width, max(room - len(rows), room // 3, 2), scheme)
    free = sum(span.end - span.start for span in spans if span.use == "free")
    return Sheet(rows, f"L1 of core {scene.core}", f"{free:,} B of L1 free", anchor, footer + dram, choices, chosen)


def _dram_rows(scene: Scene, buffers: list[Buffer], width: int, room: int, scheme: ColourScheme) -> list[Row]:
    """Those around the tensor at the cursor."""
    here = next((number for number, buffer in enumerate(buffers) if _is_at_cursor(scene, buffer)), None)
    heading = f"DRAM, in each bank: {count(len(buffers), 'tensor')}" if buffers else "DRAM holds no tensor"
    first = window_start(
        (here or 0) - (room - 3) // 2, max(room - 3, 1), len(buffers), range(here or 0, (here or 0) + 1)
    )
    rows = [Row(heading, scheme.bold)]
    for number, buffer in enumerate(buffers[first : first + room], first):
        span = Span(buffer.address, buffer.end, "tensor", buffer.describe(), buffer)
        rows += _entry(span, number == here, width, scheme)
    return rows[:room]
