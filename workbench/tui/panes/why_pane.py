"""The why pane."""

from views.terminal.navigation.explanations import refolded
from views.terminal.panes.why import OperandPick, why_sheet
from views.terminal.sheet import Sheet
from workbench.tui.controls.bundle import Controls
from workbench.tui.panes.pane import Pane


class WhyPane(Pane):
    NAME = "why"
    ABOUT = (
        "The answer to w, H or d. A why-chain goes from a value back to where it began, one hop under another; where "
        "operands meet, it follows ┣ and can take any ├. A history lists the writes to a cell, oldest first. A tensor "
        "has its statistics, its producer and its consumers. At a deadlock, each entry is a kernel and its wait."
    )
    OWN_KEYS = (
        ("↑↓", "hop", "Go to the moment of another entry"),
        ("h l", "operand", "Follow another operand, at this hop or the next that has several"),
        ("z", "copies", "Unfold or fold the copies"),
        ("enter", "", "Go to this entry's moment again"),
    )

    def hints(self) -> list[tuple[str, str]]:
        is_chain = self.debugger.explanation is not None and self.debugger.explanation.hops
        return super().hints() if is_chain else [("↑↓", "visit")]

    def sheet(self, width: int, height: int) -> Sheet:
        return why_sheet(self.debugger.explanation, width, self.scheme)

    def picked(self, number: int | OperandPick) -> None:
        if isinstance(number, OperandPick):
            self.post_message(self.Picked(lambda controls: controls.explanations.take_operand(*number)))
        elif (explanation := self.debugger.explanation) and explanation.entries:
            explanation.chosen = number
            self.debugger.hold(explanation.entries[number].visit(self.scene))

    def sideways(self, direction: int, controls: Controls) -> None:
        controls.explanations.other_operand(direction)

    def fold(self) -> None:
        if (explanation := self.debugger.explanation) and explanation.hops:
            self.debugger.explanation = refolded(explanation)
        else:
            super().fold()

    def enter(self, controls: Controls) -> None:
        if self.debugger.explanation:
            self.picked(max(self.debugger.explanation.chosen, 0))
