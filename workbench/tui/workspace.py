"""What the debugger's keys act on: its state, its controls and its panes."""

from views.comparison_report import was_compared
from views.terminal.navigation.cursor import OpTensor
from views.terminal.panes.cells import Mode
from workbench.tui.controls.bundle import Controls
from workbench.tui.debugger import Debugger
from workbench.tui.export_prompts import export_figure
from workbench.tui.keyed_screen import KeyedScreen
from workbench.tui.panes.catalog import PANES
from workbench.tui.panes.kernels_pane import KernelsPane
from workbench.tui.panes.pane import Pane

_FIGURES = {"ops": "timeline", "kernels": "timeline", "cbs": "cbs", "cores": "shards", "memory": "memory"}


class Workspace:
    def __init__(self, screen: KeyedScreen, debugger: Debugger, controls: Controls) -> None:
        self.screen, self.debugger, self.controls = screen, debugger, controls
        self.panes = {kind.NAME: kind(debugger, f"{key} {kind.NAME}") for key, kind in PANES.items()}

    @property
    def pane(self) -> Pane:
        return self.panes[self.debugger.panes.active]

    def other_pane(self, direction: int) -> None:
        names = list(self.panes)
        self.debugger.panes.activate(names[(names.index(self.pane.NAME) + direction) % len(names)])

    def escape(self) -> None:
        debugger = self.debugger
        if debugger.panes.is_maximised:
            debugger.panes.switch_maximised()
        elif debugger.listing.query and self.pane.NAME == "ops":
            debugger.listing.query = ""
        elif debugger.note.text:
            debugger.show_note("")
        else:
            debugger.panes.restore()

    def sideways(self, direction: int) -> None:
        if self.pane.IS_GRID:
            self.pane.move(0, direction)
        else:
            self.controls.movement.step(direction)

    def ask_for_breakpoint(self) -> None:
        kernels = self.panes["kernels"]
        assert isinstance(kernels, KernelsPane)
        self.controls.breakpoints.ask_for_line(self.debugger.scene.op.line if self.pane.NAME == "ops" else kernels.line)

    def help(self) -> None:
        own = [(shown, does) for shown, _, does in self.pane.OWN_KEYS]
        self.screen.show_help(f"the {self.pane.NAME} pane", self.pane.ABOUT, own)

    def copy_pane(self) -> None:
        self.screen.app.copy_to_clipboard(self.pane.text())
        self.debugger.say(f"Sent the {self.pane.NAME} pane to the terminal's clipboard.")

    def export(self) -> None:
        scene = self.debugger.scene
        of_cells = "error" if self.debugger.lens.mode is Mode.ERROR else "tiles"
        view = _FIGURES.get(self.pane.NAME, of_cells if isinstance(scene.target, OpTensor) else "cbs")
        if self.pane.NAME in ("ops", "findings") and was_compared(scene.recording):
            view = "drift"
        export_figure(self.screen, scene, view)
