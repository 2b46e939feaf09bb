"""The lines above and below the panes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual import events

from views import palette
from views.terminal.ink import Ink
from views.terminal.navigation.linking import names_of_cell
from views.terminal.navigation.scene import Scene
from views.terminal.sheet import Row, wrap
from views.text import count
from workbench.tui.keymap import hints_row
from workbench.tui.themes import ink_of
from workbench.tui.widgets import Bar

if TYPE_CHECKING:
    from workbench.tui.screens.debugging import DebugScreen

_LEAST_TITLE = 24  # columns


class Scrubber(Bar):
    """A bar that can be dragged along."""

    def on_mouse_move(self, event: events.MouseMove) -> None:
        self.pick_under(event)


def heading_row(screen: DebugScreen, width: int) -> Row:
    """The run and its verdict, and the panes that are out of sight."""
    ink, recording = ink_of(screen.app), screen.debugger.scene.recording
    errors, warnings = len(recording.errors), len(recording.findings) - len(recording.errors)
    verdict = Row(pick="findings")
    for number, look in zip((errors, warnings), palette.SEVERITIES.values(), strict=True):
        verdict.add(f"{look.glyph} {count(number, look.label)} " * bool(number), ink.of(look.colour, True))
    if not errors and (recording.failure or recording.status):
        verdict = Row("✗ failed ", ink.error, "output").join(verdict)
    verdict = verdict if verdict.width else Row("✓ clean ", ink.of(palette.GREEN), "findings")
    hidden, tabs = [pane for pane in screen.panes.values() if not screen.is_in_sight(pane)], Row()
    for pane in hidden:
        key, name = pane.label.split()
        tabs.add(f" {key}", ink.accent, pane.NAME).add(f" {name}", ink.dim, pane.NAME)
    title = Row(f" {recording.title} ", ink.bold)
    device = f" {recording.chip.name} {recording.chip.grid.x}×{recording.chip.grid.y}"
    if title.width + verdict.width + len(device) + tabs.width + 2 < width:
        verdict.add(device, ink.dim)
    elif title.width + verdict.width + tabs.width >= width:
        verdict = Row(verdict.text[0], verdict.segments[0].style or ink.text, verdict.pick_at(0))
    if min(title.width, _LEAST_TITLE) + verdict.width + tabs.width >= width:
        tabs = Row(" 1-9", ink.accent).add(" panes", ink.dim)
    row = title.fitted(min(title.width, width - tabs.width - verdict.width - 1)).join(verdict)
    return row.fitted(width - tabs.width - 1).join(tabs)


def note_rows(heading: str, text: str, keys: str, width: int, ink: Ink) -> list[Row]:
    rows = []
    for number, line in enumerate(wrap(f"{heading} {text}".strip(), width - 3) if text else ()):
        lead = "" if number else heading
        rows.append(Row("▌ ", ink.accent).add(lead, ink.accent).add(line[len(lead) :]))
    if rows and rows[-1].width + len(keys) + 3 <= width:
        rows[-1].add(f"  {keys}", ink.dim)
    return [row.fitted(width, ink.selected if ink.coloured else None) for row in rows]


def address_row(scene: Scene, width: int, ink: Ink) -> Row:
    first, *rest = names_of_cell(scene) or [""]
    if len(" = ".join((first, *rest))) >= width:
        first = first.partition(" of ")[0]
    row = Row(f" {first}", ink.bold)
    for name in rest:
        row.add(" = ", ink.dim).add(name)
    return row


def bottom_row(screen: DebugScreen, width: int) -> Row:
    ink, pane, debugger = ink_of(screen.app), screen.pane, screen.debugger
    if screen.thinking.is_busy:
        return Row(" Working…", ink.accent)
    if screen.message:
        return Row(f" {screen.message}", ink.bold)
    if screen.travel.is_playing:
        return Row(" ▶ Playing. Any key pauses.", ink.accent)
    hints = [("n p" if pane.IS_GRID else "←→", "step")]
    hints += [("t", "tour" if not screen.tour.heading else "next stop")] * bool(screen.tour.stops)
    own = [(keys, hint) for keys, hint, _ in pane.OWN_KEYS if hint]
    shared = [("f", "finding")] * bool(debugger.scene.recording.findings) + [("w", "why")]
    shared += [("v", "bug/fix")] if screen.versions.scenario else [("r", "rerun")]
    shared += [("[ ]", "op"), ("c", "continue")]
    hints += shared + own if pane.NAME == "kernels" else own + shared
    hints += [("s", f"by {debugger.scope.value}"), ("g", "go to"), ("H", "history"), ("m", "maximise"), ("e", "export")]
    return hints_row([*hints, ("tab", "pane"), (":", "commands")], [("?", "help"), ("q", "quit")], width, ink)
