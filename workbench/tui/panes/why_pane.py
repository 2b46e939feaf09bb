"""The why pane."""

from views.terminal.panes.why import why_sheet
from views.terminal.sheet import Sheet
from workbench.tui.controls.bundle import Controls
from workbench.tui.panes.pane import Pane


class WhyPane(Pane):
    NAME = "why"
    ABOUT = (
        "The answer to w or H. A why-chain goes from a value back to where it began, one hop under another. A history "
        "lists the writes to a cell, oldest first. At a deadlock, each entry is a kernel and what it waits for."
    )
    OWN_KEYS = (("↑↓", "hop", "Go to the moment of another entry"), ("enter", "", "Go to this entry's moment again"))

    def sheet(self, width: int, height: int) -> Sheet:
        return why_sheet(self.debugger.explanation, width, self.scheme)

    def picked(self, number: int) -> None:
        if (explanation := self.debugger.explanation) and explanation.entries:
            explanation.chosen = number
            self.debugger.hold(explanation.entries[number].visit(self.scene))

    def enter(self, controls: Controls) -> None:
        if self.debugger.explanation:
            self.picked(max(self.debugger.explanation.chosen, 0))
