"""The findings pane."""

from views.terminal.navigation.breakpoints import FindingBreak
from views.terminal.navigation.explanations import Entry, sides_of
from views.terminal.navigation.stepping import arrive
from views.terminal.panes.findings import findings_sheet
from views.terminal.sheet import Sheet
from workbench.tui.controls.bundle import Controls
from workbench.tui.panes.pane import Pane


class FindingsPane(Pane):
    NAME = "findings"
    ABOUT = (
        "One finding a root cause: what happened, and what to do. A deadlock comes with who waits for whom, "
        "and a race with both its sides."
    )
    OWN_KEYS = (
        ("↑↓", "others", "Go to the cause of another finding"),
        ("h l", "", "Go to the other side of a race"),
        ("enter", "", "Go to the cause again"),
        ("b", "", "Break on findings of this kind"),
    )

    def hints(self) -> list[tuple[str, str]]:
        return super().hints() + ([("h l", "other side")] if self._sides() else [])

    def _sides(self) -> list[Entry]:
        findings = self.scene.recording.findings
        return sides_of(self.scene, findings[max(self.debugger.finding, 0)]) if findings else []

    def sheet(self, width: int, height: int) -> Sheet:
        return findings_sheet(self.scene, self.debugger.finding, self.debugger.breakpoints, width, self.scheme)

    def picked(self, pick: int | Entry) -> None:
        if isinstance(pick, Entry):
            self.debugger.hold(arrive(pick.visit(self.scene), pick.op, pick.step, follow=True))
        else:
            self.debugger.finding = pick
            self.post_message(self.Picked(lambda controls: controls.explanations.visit_finding(pick)))

    def sideways(self, direction: int, controls: Controls) -> None:
        here = self.scene.op.index, self.scene.step
        if other := next((side for side in self._sides() if (side.op, side.step) != here), None):
            self.picked(other)
        else:
            self.debugger.say("Only a race has two sides.")

    def rows_needed(self, width: int) -> int:
        """To show the chosen finding whole, with the frame."""
        return len(self.sheet(width - 2, 0).anchor) + 2

    def enter(self, controls: Controls) -> None:
        controls.explanations.visit_finding(max(self.debugger.finding, 0))

    def set_breakpoint(self, controls: Controls) -> None:
        findings = self.scene.recording.findings
        controls.breakpoints.toggle(FindingBreak(findings[max(self.debugger.finding, 0)].kind if findings else None))
