"""The kernels pane."""

from engine.placement.allocator import Line
from views.terminal.highlight import highlighted
from views.terminal.navigation.cursor import SCRIPT, Cursor
from views.terminal.navigation.line_breaks import LineBreak
from views.terminal.navigation.stack import shown_level, shown_role
from views.terminal.panes.kernels import KernelsView, can_stop_at
from views.terminal.panes.source import SourcePick
from views.terminal.sheet import Sheet
from workbench.tui.controls.bundle import Controls
from workbench.tui.debugger import Debugger
from workbench.tui.panes.pane import Pane


class KernelsPane(Pane):
    NAME = "kernels"
    ABOUT = (
        "The reader, compute and writer kernels of one core; a C++ compute kernel is three threads. ▶ is the call that "
        "a kernel has just made, or the one that it waits in. Under the source are that call with its values, and the "
        "kernel's locals or runtime arguments. Lines with a bright number can hold a breakpoint (●, or ◆ with a "
        "condition). Where there is little room, another thread is its letter with ✓ done, ┄ waiting or ✗ stuck."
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
    def line(self) -> Line:
        return self._browsed or shown_level(self.scene).line

    def sheet(self, width: int, height: int) -> Sheet:
        debugger = self.debugger
        view = KernelsView(self.scene, debugger.breakpoints, self._browsed, self._tops, self.scheme, debugger.edited)
        return view.sheet(width, height)

    def picked(self, pick: SourcePick) -> None:
        is_shown = pick.role == (SCRIPT if shown_level(self.scene).in_script else shown_role(self.scene))
        scene = self.scene if is_shown else self.scene.but(role=pick.role, frame=0)
        self._browsing = (scene.cursor, pick.line) if pick.line else None
        self.debugger.show(scene)
        if pick.in_gutter:
            self.post_message(self.Picked(self.set_breakpoint))

    def move(self, down: int, across: int = 0) -> None:
        self.scroll_rows(down)

    def sideways(self, direction: int, controls: Controls) -> None:
        controls.display.other_thread(direction)

    def scroll_rows(self, rows: int) -> None:
        file, number = self.line
        last = len(highlighted(file, self.scene.source(file)))
        self._browsing = self.scene.cursor, Line(file, max(min(number + rows, last), 1))
        self.redraw()

    def _stoppable(self) -> LineBreak | None:
        lines = [one.line for one in self.debugger.breakpoints if isinstance(one, LineBreak)]
        if self.line in lines or can_stop_at(self.scene, self.line):
            return LineBreak(self.line)
        self.debugger.say(f"{self.line} makes no kernel call in this op. Lines that do have a bright number.")
        return None

    def enter(self, controls: Controls) -> None:
        if line := self._stoppable():
            controls.movement.run_to(line)

    def set_breakpoint(self, controls: Controls) -> None:
        if line := self._stoppable():
            controls.breakpoints.toggle_line(line)
