"""The output pane."""

from views.terminal.panes.output import output_sheet
from views.terminal.sheet import Sheet
from workbench.tui.panes.pane import Pane


class OutputPane(Pane):
    NAME = "output"
    ABOUT = "What the script and its kernels printed, and the traceback if it failed."
    OWN_KEYS = (("↑↓", "scroll", "Scroll"),)

    def sheet(self, width: int, height: int) -> Sheet:
        return output_sheet(self.scene, width, self.scheme)
