"""The panes that explain: the findings, and the answer to the last question."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.message import Message

from views.terminal.navigation.breakpoints import FindingBreak
from views.terminal.panes.findings import findings_sheet
from views.terminal.panes.why import why_sheet
from views.terminal.sheet import Sheet
from workbench.tui.panes.pane import Pane

if TYPE_CHECKING:
    from workbench.tui.screens.debugging import DebugScreen


class FindingsPane(Pane):
    NAME = "findings"
    ABOUT = "One finding a root cause: what happened, and what to do. A deadlock comes with who waits for whom."
    OWN_KEYS = (
        ("↑↓", "others", "Go to the cause of another finding"),
        ("enter", "", "Go to the cause again"),
        ("b", "", "Break on findings of this kind"),
    )

    class Chosen(Message):
        def __init__(self, number: int) -> None:
            super().__init__()
            self.number = number

    def sheet(self, width: int, height: int) -> Sheet:
        return findings_sheet(self.scene, self.debugger.finding, self.debugger.breakpoints, width, self.ink)

    def picked(self, number: int) -> None:
        self.debugger.finding = number
        self.post_message(self.Chosen(number))

    def enter(self, screen: DebugScreen) -> None:
        screen.explaining.visit_finding(max(self.debugger.finding, 0))

    def set_breakpoint(self, screen: DebugScreen) -> None:
        findings = self.scene.recording.findings
        screen.breaks.toggle(FindingBreak(findings[max(self.debugger.finding, 0)].kind if findings else None))


class WhyPane(Pane):
    NAME = "why"
    ABOUT = (
        "The answer to w or H. A why-chain goes from a value back to where it began, one hop under another. A history "
        "lists the writes to a cell, oldest first. At a deadlock, each entry is a kernel and what it waits for."
    )
    OWN_KEYS = (("↑↓", "hop", "Go to the moment of another entry"), ("enter", "", "Go to this entry's moment again"))

    def sheet(self, width: int, height: int) -> Sheet:
        return why_sheet(self.debugger.explanation, width, self.ink)

    def picked(self, number: int) -> None:
        if (explanation := self.debugger.explanation) and explanation.entries:
            explanation.chosen = number
            self.debugger.hold(explanation.entries[number].visit(self.scene))

    def enter(self, screen: DebugScreen) -> None:
        if self.debugger.explanation:
            self.picked(max(self.debugger.explanation.chosen, 0))
