"""The ops pane."""

from views.terminal.navigation.breakpoints import LineBreak
from views.terminal.navigation.cursor import SCRIPT
from views.terminal.navigation.stepping import op_start
from views.terminal.panes.ops import ops_sheet
from views.terminal.sheet import Sheet
from workbench.tui.controls.bundle import Controls
from workbench.tui.panes.pane import Pane


class OpsPane(Pane):
    NAME = "ops"
    ABOUT = "The ops that the script called, with their output shapes. ✗ marks an error and ⚠ a warning."
    OWN_KEYS = (
        ("↑↓", "op", "Go to another op"),
        ("enter", "script", "Show the script at this op's line"),
        ("b", "break", "Break at this op's line of the script"),
    )

    def sheet(self, width: int, height: int) -> Sheet:
        return ops_sheet(self.scene, self.debugger.breakpoints, width, height, self.scheme)

    def picked(self, op: int) -> None:
        self.debugger.show(op_start(self.scene, op))

    def turn_page(self, direction: int) -> None:
        self.move(direction * self.page_rows)

    def enter(self, controls: Controls) -> None:
        self.debugger.show(self.scene.but(role=SCRIPT))
        self.debugger.panes.activate("kernels")

    def set_breakpoint(self, controls: Controls) -> None:
        controls.breakpoints.toggle(LineBreak(self.scene.op.line))
