"""The stack pane."""

from views.terminal.navigation.line_breaks import LineBreak
from views.terminal.navigation.stack import shown_level
from views.terminal.panes.stack import API, stack_sheet
from views.terminal.sheet import Sheet
from workbench.tui.controls.bundle import Controls
from workbench.tui.panes.pane import Pane


class StackPane(Pane):
    NAME = "stack"
    ABOUT = (
        "The call stack of the thread that the kernels pane shows, innermost first, and then that of the script. "
        "Below it are the locals of the chosen C++ frame; * marks one that the last step changed. A call to the "
        "vendor's API is one row until you unfold it into its arguments, transfers, waits and CB moves."
    )
    OWN_KEYS = (
        ("↑↓", "frame", "Show another frame, with its source and its locals"),
        ("h l", "thread", "Show another thread's stack"),
        ("z", "API", "Unfold or fold the API call"),
        ("b", "break", "Break at the frame's line"),
    )
    _is_unfolded = False

    def sheet(self, width: int, height: int) -> Sheet:
        return stack_sheet(self.scene, self._is_unfolded, width, self.scheme)

    def picked(self, frame: int) -> None:
        if frame == API:
            self.fold()
        else:
            self.debugger.show(self.scene.but(frame=frame))

    def sideways(self, direction: int, controls: Controls) -> None:
        controls.display.other_thread(direction)

    def fold(self) -> None:
        self._is_unfolded = not self._is_unfolded
        self.debugger.changed()

    def enter(self, controls: Controls) -> None:
        self.debugger.panes.activate("kernels")

    def set_breakpoint(self, controls: Controls) -> None:
        controls.breakpoints.toggle_line(LineBreak(shown_level(self.scene).line))
