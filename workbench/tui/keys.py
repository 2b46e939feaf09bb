"""The debugger's keys."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.hardware.tiles import TILE
from workbench.tui.exporting import save_recording
from workbench.tui.keymap import Key, KeyTable
from workbench.tui.panes.catalog import PANES

if TYPE_CHECKING:
    from workbench.tui.screens.debugging import DebugScreen

PLAY = "space"

_TIME: list[Key[DebugScreen]] = [
    Key("right", "Step forwards; in a grid, move right", lambda s: s.sideways(1)),
    Key("left", "Step back; in a grid, move left", lambda s: s.sideways(-1)),
    Key("n .", "Step forwards, in any pane", lambda s: s.travel.step(1)),
    Key("p ,", "Step back, in any pane", lambda s: s.travel.step(-1)),
    Key("s", "Step by core, by kernel or over all cores", lambda s: s.travel.switch_scope()),
    Key("]", "Next op", lambda s: s.travel.other_op(1)),
    Key("[", "Previous op", lambda s: s.travel.other_op(-1)),
    Key("home 0", "Start of the op", lambda s: s.travel.to_edge(False)),
    Key("end G", "End of the op", lambda s: s.travel.to_edge(True)),
    Key("c", "Continue to the next breakpoint or finding", lambda s: s.travel.resume(1)),
    Key("C", "Continue backwards", lambda s: s.travel.resume(-1)),
    Key(PLAY, "Play or pause", lambda s: s.travel.play_or_pause()),
    Key("g", "Go to a step, op, element, page, core or address", lambda s: s.travel.ask_where()),
    Key("u backspace", "Undo the last jump", lambda s: s.travel.go_back()),
]
_BREAKS: list[Key[DebugScreen]] = [
    Key("b", "Set or clear a breakpoint on what the pane points at", lambda s: s.pane.set_breakpoint(s)),
    Key("W", "Watch the cell at the cursor", lambda s: s.breaks.watch_cell()),
    Key("B", "List the breakpoints, or watch an address", lambda s: s.breaks.manage()),
]
_EXPLAINING: list[Key[DebugScreen]] = [
    Key("f", "Go to the cause of the next finding", lambda s: s.explaining.other_finding(1)),
    Key("F", "Go to the cause of the previous finding", lambda s: s.explaining.other_finding(-1)),
    Key("w", "Why has the cell this value, or why is it stuck", lambda s: s.explaining.why()),
    Key("H", "History of the cell", lambda s: s.explaining.history()),
    Key("X", "Go to the next wrong element", lambda s: s.looking.next_wrong()),
    Key("t", "Next stop of the tour", lambda s: s.tour.go_on(1)),
    Key("T", "Previous stop of the tour", lambda s: s.tour.go_on(-1)),
    Key("v", "Switch between bug, fix and workaround, at the same place", lambda s: s.versions.switch_variant()),
    Key("V", "Compare bug and fix, or the last two runs, side by side", lambda s: s.versions.compare()),
]
_LOOKING: list[Key[DebugScreen]] = [
    Key("+ =", "Zoom in", lambda s: s.looking.zoom(1)),
    Key("-", "Zoom out", lambda s: s.looking.zoom(-1)),
    Key("x", "Show value, golden, error or bits", lambda s: s.looking.switch_mode()),
    Key("i", "Show the op's next tensor", lambda s: s.looking.other_tensor(1)),
    Key("I", "Show the op's previous tensor", lambda s: s.looking.other_tensor(-1)),
    Key("a", "Follow the data of each call, or hold what is in view", lambda s: s.looking.switch_following()),
    Key(">", "Next core", lambda s: s.looking.other_core(1)),
    Key("<", "Previous core", lambda s: s.looking.other_core(-1)),
]
_IN_A_PANE: list[Key[DebugScreen]] = [
    Key("down j", "Move down", lambda s: s.pane.move(1)),
    Key("up k", "Move up", lambda s: s.pane.move(-1)),
    Key("l", "Move right", lambda s: s.pane.move(0, 1)),
    Key("h", "Move left", lambda s: s.pane.move(0, -1)),
    Key("shift+down", "Move a tile down", lambda s: s.panes["tiles"].move(TILE)),
    Key("shift+up", "Move a tile up", lambda s: s.panes["tiles"].move(-TILE)),
    Key("shift+right", "Move a tile right", lambda s: s.panes["tiles"].move(0, TILE)),
    Key("shift+left", "Move a tile left", lambda s: s.panes["tiles"].move(0, -TILE)),
    Key("pagedown ctrl+d", "Page down", lambda s: s.pane.turn_page(1)),
    Key("pageup ctrl+u", "Page up", lambda s: s.pane.turn_page(-1)),
    Key("enter", "Open what the pane points at", lambda s: s.pane.enter(s)),
]


def _pane_key(number: int, name: str) -> Key[DebugScreen]:
    return Key(str(number), f"Go to the {name} pane", lambda s: s.activate(name))


_PANES: list[Key[DebugScreen]] = [
    *(_pane_key(number, kind.NAME) for number, kind in PANES.items()),
    Key("tab", "Next pane", lambda s: s.other_pane(1)),
    Key("shift+tab", "Previous pane", lambda s: s.other_pane(-1)),
    Key("m", "Maximise the pane, or restore it", lambda s: s.switch_maximised()),
    Key("escape", "Restore the panes, or close the note", lambda s: s.escape()),
]
_SESSION: list[Key[DebugScreen]] = [
    Key("r", "Run the script again, and keep the place", lambda s: s.versions.rerun()),
    Key("e", "Export the pane as a figure", lambda s: s.export()),
    Key("y", "Copy the pane's text to the clipboard", lambda s: s.copy_pane()),
    Key("S", "Save the recording", lambda s: save_recording(s, s.debugger.scene.recording)),
    Key("o", "Open another scenario, script or recording", lambda s: s.app.show_picker()),
    Key("D", "Switch between the dark and the light theme", lambda s: s.app.switch_theme()),
    Key(": ctrl+p", "Command palette", lambda s: s.show_palette()),
    Key("?", "Help for the pane", lambda s: s.help()),
    Key("q", "Quit", lambda s: s.app.exit()),
]
KEYS: KeyTable = {
    "Time": _TIME,
    "Explanations": _EXPLAINING,
    "Breakpoints": _BREAKS,
    "Looking": _LOOKING,
    "In a pane": _IN_A_PANE,
    "Panes": _PANES,
    "Session": _SESSION,
}
