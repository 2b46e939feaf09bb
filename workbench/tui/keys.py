"""The debugger's keys."""

from engine.hardware.tiles import TILE
from views.terminal.navigation.source_lines import Stride
from workbench.tui.export_prompts import save_recording
from workbench.tui.keymap import Key, KeyTable
from workbench.tui.panes.catalog import PANES
from workbench.tui.workspace import Workspace

PLAY = "space"

_TIME: list[Key[Workspace]] = [
    Key("right", "Step forwards; in a grid, move right", lambda w: w.sideways(1)),
    Key("left", "Step back; in a grid, move left", lambda w: w.sideways(-1)),
    Key("n .", "Step forwards, in any pane", lambda w: w.controls.movement.step(1)),
    Key("p ,", "Step back, in any pane", lambda w: w.controls.movement.step(-1)),
    Key("s", "Step by core, by kernel or over all cores", lambda w: w.controls.movement.switch_scope()),
    Key("]", "Next op", lambda w: w.controls.movement.other_op(1)),
    Key("[", "Previous op", lambda w: w.controls.movement.other_op(-1)),
    Key("home 0", "Start of the op", lambda w: w.controls.movement.to_edge(False)),
    Key("end G", "End of the op", lambda w: w.controls.movement.to_edge(True)),
    Key("c", "Continue to the next breakpoint or finding", lambda w: w.controls.movement.resume(1)),
    Key("C", "Continue backwards", lambda w: w.controls.movement.resume(-1)),
    Key(PLAY, "Play or pause", lambda w: w.controls.movement.play_or_pause()),
    Key("g", "Go to a step, op, line, element, page, core or address", lambda w: w.controls.movement.ask_where()),
    Key("u backspace", "Undo the last jump", lambda w: w.controls.movement.go_back()),
]


def _line_key(keys: str, does: str, stride: Stride, direction: int) -> Key[Workspace]:
    return Key(keys, does, lambda w: w.controls.movement.step_line(stride, direction))


_LINES: list[Key[Workspace]] = [
    _line_key("N f10", "Next line, over calls", Stride.OVER, 1),
    _line_key("P", "Previous line, over calls", Stride.OVER, -1),
    _line_key(") f11", "Next line, into calls", Stride.INTO, 1),
    _line_key("(", "Previous line, into calls", Stride.INTO, -1),
    _line_key("} shift+f11", "Out of the function", Stride.OUT, 1),
    _line_key("{", "Back out of the function, to its call", Stride.OUT, -1),
]
_TENSORS: list[Key[Workspace]] = [
    Key("/", "Search the ops by name, line or shape", lambda w: w.controls.display.ask_for_search()),
    Key(
        "d",
        "Describe the tensor: its statistics, producer and consumers",
        lambda w: w.controls.explanations.describe_tensor(),
    ),
    Key("^", "Go to the op that made the tensor", lambda w: w.controls.display.to_producer()),
    Key("$", "Go to the next op that uses the tensor", lambda w: w.controls.display.to_consumer()),
]
_BREAKS: list[Key[Workspace]] = [
    Key("b", "Set or clear a breakpoint on what the pane points at", lambda w: w.pane.set_breakpoint(w.controls)),
    Key("E", "Break at a line, on a condition", lambda w: w.ask_for_breakpoint()),
    Key("W", "Watch the cell at the cursor", lambda w: w.controls.breakpoints.watch_cell()),
    Key("B", "List the breakpoints, or watch an address", lambda w: w.controls.breakpoints.manage()),
]
_EXPLAINING: list[Key[Workspace]] = [
    Key("f", "Go to the cause of the next finding", lambda w: w.controls.explanations.other_finding(1)),
    Key("F", "Go to the cause of the previous finding", lambda w: w.controls.explanations.other_finding(-1)),
    Key("w", "Why has the cell this value, or why is it stuck", lambda w: w.controls.explanations.why()),
    Key("H", "History of the cell", lambda w: w.controls.explanations.history()),
    Key("X", "Go to the next wrong element", lambda w: w.controls.display.next_wrong()),
    Key(
        "Z",
        "Shrink the op's finding to a small script, or stop doing so",
        lambda w: w.controls.shrinking.start_or_stop(),
    ),
    Key("t", "Next stop of the tour", lambda w: w.controls.tour.go_on(1)),
    Key("T", "Previous stop of the tour", lambda w: w.controls.tour.go_on(-1)),
    Key("v", "Switch between bug, fix and workaround, at the same place", lambda w: w.controls.runs.switch_variant()),
    Key("V", "Compare bug and fix, or the last two runs, side by side", lambda w: w.controls.runs.show_difference()),
]
_TIMING: list[Key[Workspace]] = [
    Key("L", "Show the core's threads in estimated time, or hide them", lambda w: w.controls.timing.switch()),
    Key("J", "Go to the step of the core's next stall", lambda w: w.controls.timing.other_stall(1)),
    Key("U", "Go to the step of the core's previous stall", lambda w: w.controls.timing.other_stall(-1)),
]
_LOOKING: list[Key[Workspace]] = [
    Key("+ =", "Zoom in", lambda w: w.controls.display.zoom(1)),
    Key("-", "Zoom out", lambda w: w.controls.display.zoom(-1)),
    Key("x", "Show value, golden, error or bits", lambda w: w.controls.display.switch_mode()),
    Key("i", "Show the op's next tensor", lambda w: w.controls.display.other_tensor(1)),
    Key("I", "Show the op's previous tensor", lambda w: w.controls.display.other_tensor(-1)),
    Key("a", "Follow the data of each call, or hold what is in view", lambda w: w.controls.display.switch_following()),
    Key(">", "Next core", lambda w: w.controls.display.other_core(1)),
    Key("<", "Previous core", lambda w: w.controls.display.other_core(-1)),
    Key("M", "Next chip of the mesh", lambda w: w.controls.display.other_chip(1)),
    Key("O", "Previous chip of the mesh", lambda w: w.controls.display.other_chip(-1)),
]
_IN_A_PANE: list[Key[Workspace]] = [
    Key("down j", "Move down", lambda w: w.pane.move(1)),
    Key("up k", "Move up", lambda w: w.pane.move(-1)),
    Key("l", "Move right", lambda w: w.pane.sideways(1, w.controls)),
    Key("h", "Move left", lambda w: w.pane.sideways(-1, w.controls)),
    Key("shift+down", "Move a tile down", lambda w: w.panes["tiles"].move(TILE)),
    Key("shift+up", "Move a tile up", lambda w: w.panes["tiles"].move(-TILE)),
    Key("shift+right", "Move a tile right", lambda w: w.panes["tiles"].move(0, TILE)),
    Key("shift+left", "Move a tile left", lambda w: w.panes["tiles"].move(0, -TILE)),
    Key("pagedown ctrl+d", "Page down", lambda w: w.pane.turn_page(1)),
    Key("pageup ctrl+u", "Page up", lambda w: w.pane.turn_page(-1)),
    Key("z", "Fold or unfold", lambda w: w.pane.fold()),
    Key("enter", "Open what the pane points at", lambda w: w.pane.enter(w.controls)),
]


def _pane_key(key: str, name: str) -> Key[Workspace]:
    return Key(key, f"Go to the {name} pane", lambda w: w.debugger.panes.activate(name))


_PANES: list[Key[Workspace]] = [
    *(_pane_key(key, kind.NAME) for key, kind in PANES.items()),
    Key("tab", "Next pane", lambda w: w.other_pane(1)),
    Key("shift+tab", "Previous pane", lambda w: w.other_pane(-1)),
    Key("m", "Maximise the pane, or restore it", lambda w: w.debugger.panes.switch_maximised()),
    Key("escape", "Restore the panes, or close the note", lambda w: w.escape()),
]
_SESSION: list[Key[Workspace]] = [
    Key(
        "r", "Run the script again, and keep the place; it brings a dropped op back", lambda w: w.controls.runs.rerun()
    ),
    Key("e", "Export the pane as a figure", lambda w: w.export()),
    Key("y", "Copy the pane's text to the clipboard", lambda w: w.copy_pane()),
    Key("S", "Save the recording", lambda w: save_recording(w.screen, w.debugger.scene.recording)),
    Key("o", "Open another scenario, script or recording", lambda w: w.screen.app.show_picker()),
    Key("D", "Switch between the dark and the light theme", lambda w: w.screen.app.switch_theme()),
    Key(": ctrl+p", "Command palette", lambda w: w.screen.show_palette()),
    Key("?", "Help for the pane", lambda w: w.help()),
    Key("q", "Quit", lambda w: w.screen.app.exit()),
]
KEYS: KeyTable = {
    "Time": _TIME,
    "Lines of source": _LINES,
    "Ops and tensors": _TENSORS,
    "Explanations": _EXPLAINING,
    "Device time": _TIMING,
    "Breakpoints": _BREAKS,
    "Looking": _LOOKING,
    "In a pane": _IN_A_PANE,
    "Panes": _PANES,
    "Session": _SESSION,
}
