"""The findings, with the chosen one in full."""

from engine.explain.stalls import deadlock_waits
from engine.placement.allocator import Line
from engine.recording.findings import Finding
from views import palette
from views.report import stack_text
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.breakpoints import Breakpoint, FindingBreak
from views.terminal.navigation.explanations import sides_of, wait_edge
from views.terminal.navigation.scene import Scene
from views.terminal.sheet import Row, Sheet, paragraph
from views.text import count

_MOST_WAITS = 12


def findings_sheet(scene: Scene, chosen: int, breakpoints: list[Breakpoint], width: int, scheme: ColourScheme) -> Sheet:
    recording, rows, anchor = scene.recording, list[Row](), range(0)
    for number, finding in enumerate(recording.findings):
        look, is_chosen = palette.SEVERITIES[finding.severity], number == chosen
        row = Row("▸" if is_chosen else " ", scheme.accent, number)
        row.add(f"{look.glyph} {finding.kind} ", scheme.of(look.colour, True))
        row.add("● " if FindingBreak(finding.kind) in breakpoints else "", scheme.error)
        for part in () if finding.op is None else (f"op {finding.op}", f" step {finding.step}"):
            row.add(part if row.width + len(part) <= width else "", scheme.dim)
        entry = [row.fitted(width, scheme.selected) if is_chosen else row]
        entry += _in_full(scene, finding, number, width, scheme) if number == max(chosen, 0) else []
        anchor = range(len(rows), len(rows) + len(entry)) if is_chosen else anchor
        rows += entry
    if not rows:
        failed = "No findings, but the script failed: its traceback is in the output pane (9)."
        rows = (
            paragraph(failed, width, scheme.error)
            if recording.failure
            else [Row("✓ No findings.", scheme.of(palette.GREEN))]
        )
    rows += [row for note in recording.notes for row in paragraph(note, width, scheme.dim)]
    return Sheet(rows, "", "", anchor, [], range(len(recording.findings)), chosen)


def _in_full(scene: Scene, finding: Finding, pick: int, width: int, scheme: ColourScheme) -> list[Row]:
    rows = paragraph(finding.what, width, scheme.text, 1, pick)
    launch = None if finding.op is None else scene.ops[finding.op].launch_at(finding.step)
    if finding.kind == "deadlock" and launch is not None:
        for wait in deadlock_waits(launch)[:_MOST_WAITS]:
            rows += paragraph(wait_edge(launch, wait), width, scheme.error if wait.is_root else scheme.dim, 2, pick)
    for side in (sides := sides_of(scene, finding)):
        is_here = (side.op, side.step) == (scene.op.index, scene.step)
        rows += paragraph(f"{'▶' if is_here else '▷'} {side.head}", width, scheme.accent, 1, side)
        rows += paragraph(side.text, width, scheme.dim, 3, side)
    rows += paragraph(finding.advice, width, scheme.of(palette.GREEN), 1, pick)
    place = (
        [] if sides else [str(Line(finding.file, finding.line)), *([f"core {finding.core}"] if finding.core else [])]
    )
    place += [f"and in {count(finding.repeats - 1, 'later op')}"] if finding.repeats > 1 else []
    rows += paragraph(", ".join(place), width, scheme.dim, 1, pick)
    if not sides:
        rows += paragraph(
            scene.recording.source_line(finding.file, finding.line, finding.op), width, scheme.dim, 3, pick
        )
    return rows + paragraph(stack_text(scene.recording, finding), width, scheme.dim, 1, pick)
