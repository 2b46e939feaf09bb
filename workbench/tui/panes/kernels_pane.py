"""The kernels pane."""

from engine.placement.allocator import Line
from views.terminal.highlight import highlighted
from views.terminal.navigation.breakpoints import LineBreak
from views.terminal.navigation.cursor import SCRIPT, Cursor
from views.terminal.panes import kernels
from views.terminal.panes.kernels import KernelsView, SourcePick
from views.terminal.sheet import Sheet
from workbench.tui.controls.bundle import Controls
from workbench.tui.debugger import Debugger
from workbench.tui.panes.pane import Pane


class KernelsPane(Pane):
    NAME = "kernels"
    ABOUT = (
        "The reader, compute and writer kernels of one core. ▶ is the call that a kernel has just made, or the one "
        "that it waits in. Under the source are that call with its values, and the kernel's runtime arguments. "
        "Lines with a bright number make a call, so they can hold a breakpoint (●)."
    )
    OWN_KEYS = (
        ("h l", "kernel", "Show another kernel, or the script"),
        ("↑↓", "", "Move through the source"),
        ("b", "break", "Break at the line; a click on its number does the same"),
        ("enter", "", "Run to the line"),
    )

    def __init__(self, debugger: Debugger, label: str) -> None:
        super().__init__(debugger, label)
        self._tops: dict[str, int] = {}
        self._browsing: tuple[Cursor, Line] | None = None

    @property
    def _browsed(self) -> Line | None:
        """It lasts until the cursor moves."""
        return self._browsing[1] if self._browsing and self._browsing[0] == self.scene.cursor else None

    @property
    def _line(self) -> Line:
        return self._browsed or kernels.current_line(self.scene, kernels.shown_role(self.scene))

    def sheet(self, width: int, height: int) -> Sheet:
        view = KernelsView(self.scene, self.debugger.breakpoints, self._browsed, self._tops, self.scheme)
        return view.sheet(width, height)

    def picked(self, pick: SourcePick) -> None:
        scene = self.scene.but(role=pick.role)
        self._browsing = (scene.cursor, pick.line) if pick.line else None
        if pick.line and pick.in_gutter and self._can_toggle(pick.line):
            self.debugger.toggle(LineBreak(pick.line))
        self.debugger.show(scene)

    def move(self, down: int, across: int = 0) -> None:
        roles = [*self.scene.threads, SCRIPT]
        if across:
            self.picked(SourcePick(roles[(roles.index(kernels.shown_role(self.scene)) + across) % len(roles)]))
        else:
            self.scroll_rows(down)

    def scroll_rows(self, rows: int) -> None:
        file, number = self._line
        last = len(highlighted(self.scene.recording.sources.get(file, "")))
        self._browsing = self.scene.cursor, Line(file, max(min(number + rows, last), 1))
        self.redraw()

    def _can_toggle(self, line: Line) -> bool:
        return LineBreak(line) in self.debugger.breakpoints or kernels.can_stop_at(self.scene, line)

    def _stoppable(self) -> LineBreak | None:
        if self._can_toggle(self._line):
            return LineBreak(self._line)
        self.debugger.say(f"{self._line} makes no kernel call in this op. Lines that do have a bright number.")
        return None

    def enter(self, controls: Controls) -> None:
        if line := self._stoppable():
            controls.movement.run_to(line)

    def set_breakpoint(self, controls: Controls) -> None:
        if line := self._stoppable():
            controls.breakpoints.toggle(line)
