"""The lines above and below the panes."""

from pathlib import Path

from textual import events

from views import palette
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.locations import names_of_cell
from views.terminal.navigation.scene import Scene
from views.terminal.sheet import Row, wrap
from views.text import count, plain
from workbench.tui.keymap import hints_row
from workbench.tui.panes.pane import Pane
from workbench.tui.widgets import Bar
from workbench.tui.workspace import Workspace

_LEAST_TITLE = 20  # The title keeps this many columns, whatever else is left out.
_MANY_OPS = 20


class Scrubber(Bar):
    """A bar that can be dragged along."""

    def on_mouse_move(self, event: events.MouseMove) -> None:
        self.pick_under(event)


def heading_row(workspace: Workspace, width: int, scheme: ColourScheme) -> Row:
    """The run and how it went, and the panes that are out of sight."""
    recording = workspace.debugger.scene.recording
    errors, warnings = len(recording.errors), len(recording.findings) - len(recording.errors)
    outcome = Row(pick="findings")
    for number, look in zip((errors, warnings), palette.SEVERITIES.values(), strict=True):
        outcome.add(f"{look.glyph} {count(number, look.label)} " if number else "", scheme.of(look.colour, True))
    if not errors and (recording.failure or recording.status):
        outcome = Row("✗ failed ", scheme.error, "output").join(outcome)
    outcome = outcome if outcome.width else Row("✓ clean ", scheme.of(palette.GREEN), "findings")
    title = Row(f" {recording.title} ", scheme.bold)
    host = Row(" builtin ttnn" if recording.ttnn == "builtin" else f" ttnn {recording.ttnn}", scheme.dim)
    device = f" · {recording.chip.name} {recording.chip.grid.x}×{recording.chip.grid.y}"
    if (scene := workspace.debugger.scene).op.parts:
        host = Row(f" chip {scene.core.chip} ·", scheme.bold, "cores").join(host)
    hidden = [pane for name, pane in workspace.panes.items() if name not in workspace.debugger.panes.in_sight]
    tabs = _tabs(hidden, True, scheme)
    if title.width + outcome.width + host.width + len(device) + tabs.width + 2 < width:
        host.add(device, scheme.dim)
    elif title.width + outcome.width + host.width + tabs.width >= width:
        outcome = Row(outcome.text[0], outcome.segments[0].style or scheme.text, outcome.pick_at(0))
    while hidden and min(title.width, _LEAST_TITLE) + outcome.width + host.width + tabs.width + 1 >= width:
        hidden.pop(0)
        tabs = _tabs(hidden, False, scheme)
    row = title.fitted(min(title.width, width - tabs.width - outcome.width - host.width - 1)).join(outcome).join(host)
    return row.fitted(width - tabs.width - 1).join(tabs)


def _tabs(panes: list[Pane], are_all: bool, scheme: ColourScheme) -> Row:
    tabs = Row("" if are_all else " …", scheme.dim)
    for pane in panes:
        key, name = pane.label.split()
        tabs.add(f" {key}", scheme.accent, pane.NAME).add(f" {name}", scheme.dim, pane.NAME)
    return tabs


def note_rows(heading: str, text: str, keys: str, width: int, scheme: ColourScheme) -> list[Row]:
    rows = []
    for number, line in enumerate(wrap(f"{heading} {text}".strip(), width - 3) if text else ()):
        lead = "" if number else heading
        rows.append(Row("▌ ", scheme.accent).add(lead, scheme.accent).add(line[len(lead) :]))
    if rows and rows[-1].width + len(keys) + 3 <= width:
        rows[-1].add(f"  {keys}", scheme.dim)
    return [row.fitted(width, scheme.selected if scheme.coloured else None) for row in rows]


def status_rows(workspace: Workspace, scheme: ColourScheme) -> list[Row]:
    """What goes on beside the debugger: edits to the run's files, and a shrink."""
    rows, names = [], sorted(Path(file).name for file in workspace.debugger.edited)
    if names:
        named = plain(" and ".join(names)) if len(names) <= 2 else count(len(names), "file")
        changed = f" ✎ {named} {'has' if len(names) == 1 else 'have'} changed. "
        rows.append(Row(changed, scheme.of(palette.ORANGE, True)).add("r runs again, and comes back to this place."))
    if status := workspace.controls.shrinking.status:
        rows.append(Row(f" ◐ {plain(status)}", scheme.accent))
    return rows


def address_row(scene: Scene, width: int, scheme: ColourScheme) -> Row:
    first, *rest = names_of_cell(scene) or [""]
    if len(" = ".join((first, *rest))) >= width:
        first = first.partition(" of ")[0]
    row = Row(f" {first}", scheme.bold)
    for name in rest:
        row.add(" = ", scheme.dim).add(name)
    return row


def bottom_row(workspace: Workspace, width: int, scheme: ColourScheme) -> Row:
    controls, pane, debugger = workspace.controls, workspace.pane, workspace.debugger
    if controls.background.is_busy:
        return Row(" Working…", scheme.accent)
    if debugger.message:
        return Row(f" {debugger.message}", scheme.bold)
    if controls.movement.is_playing:
        return Row(" ▶ Playing. Any key pauses.", scheme.accent)
    hints = [("n p" if pane.IS_GRID else "←→", "step")]
    hints += [("t", "tour" if not debugger.note.heading else "next stop")] if controls.tour.stops else []
    own = pane.hints()
    shared = ([("f", "finding")] if debugger.scene.recording.findings else []) + [("w", "why")]
    own += [("Z", "shrink")] if pane.NAME == "findings" and debugger.scene.recording.findings else []
    shared += [("M", "chip")] if len(debugger.scene.op.parts) > 1 else []
    if (launch := debugger.scene.launch) and len(launch.events.frames):
        shared += [("N P", "line"), ("K", "stack")]
    shared += [("/", "search")] if len(debugger.scene.ops) > _MANY_OPS and pane.NAME != "ops" else []
    shared += [("v", f"bug/{scenario.cure}")] if (scenario := controls.runs.scenario) else [("r", "rerun")]
    shared += [("[ ]", "op"), ("c", "continue")]
    hints += shared + own if pane.NAME == "kernels" else own + shared
    hints += [
        ("s", f"by {debugger.scope.value}"),
        ("g", "go to"),
        ("d", "tensor"),
        ("H", "history"),
        ("m", "maximise"),
        ("e", "export"),
    ]
    return hints_row([*hints, ("tab", "pane"), (":", "commands")], [("?", "help"), ("q", "quit")], width, scheme)
