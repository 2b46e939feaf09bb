"""The findings pane."""

from textual.message import Message

from views.terminal.navigation.breakpoints import FindingBreak
from views.terminal.panes.findings import findings_sheet
from views.terminal.sheet import Sheet
from workbench.tui.controls.bundle import Controls
from workbench.tui.panes.pane import Pane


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
        return findings_sheet(self.scene, self.debugger.finding, self.debugger.breakpoints, width, self.scheme)

    def picked(self, number: int) -> None:
        self.debugger.finding = number
        self.post_message(self.Chosen(number))

    def enter(self, controls: Controls) -> None:
        controls.explanations.visit_finding(max(self.debugger.finding, 0))

    def set_breakpoint(self, controls: Controls) -> None:
        findings = self.scene.recording.findings
        controls.breakpoints.toggle(FindingBreak(findings[max(self.debugger.finding, 0)].kind if findings else None))
