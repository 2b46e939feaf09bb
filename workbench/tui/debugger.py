"""The state of one debugging session on one recording. It knows no widget: it only says when it has changed."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from views.terminal.navigation.breakpoints import Breakpoint, FindingBreak
from views.terminal.navigation.cursor import Cursor
from views.terminal.navigation.explanations import Explanation
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stepping import Scope, arrive, next_moment
from views.terminal.panes.ops import OpsListing
from views.terminal.panes.tiles import Lens
from workbench.tui.layout import PaneOrder

_TRAIL = 200


class Note(NamedTuple):
    """The text above the bottom lines. Only a stop of a tour has a heading."""

    text: str = ""
    heading: str = ""


class Debugger:
    def __init__(self, scene: Scene, changed: Callable[[], None]) -> None:
        self.changed = changed
        self.scope, self.lens = Scope.CORE, Lens()
        self.following = True  # The tiles pane goes to the data of each step.
        self.breakpoints: list[Breakpoint] = [FindingBreak()]
        self.message = ""
        self.note = Note()
        self.panes = PaneOrder(changed)
        self.begin(scene)

    def say(self, message: str) -> None:
        """On the bottom line, until the next key."""
        self.message = message
        self.changed()

    def show_note(self, text: str, heading: str = "") -> None:
        self.note = Note(text, heading)
        self.changed()

    def dismiss_greeting(self) -> None:
        if not self.note.heading:
            self.show_note("")

    def begin(self, scene: Scene) -> None:
        """On another recording; how the user steps and looks stays as it is."""
        self.scene = scene
        self.explanation: Explanation | None = None
        self.finding = -1
        self.edited: set[str] = set()  # The files that have been saved with another text since the run.
        self.listing = OpsListing()
        self._trail: deque[Cursor] = deque(maxlen=_TRAIL)

    def show(self, scene: Scene) -> None:
        self.following |= scene.ops[scene.op.index] is not self.scene.ops[self.scene.op.index]
        self.scene = scene if scene.replay is self.scene.replay else self.scene.at(scene.cursor)
        self.changed()

    def jump(self, scene: Scene) -> None:
        """A move that `go_back` can undo."""
        if scene.cursor != self.scene.cursor:
            self._trail.append(self.scene.cursor)
        self.show(scene)

    def hold(self, scene: Scene) -> None:
        """Jump to something chosen, and keep it in view while the user steps."""
        self._trail.append(self.scene.cursor)
        self.scene, self.following = self.scene.at(scene.cursor), False
        self.changed()

    def go_back(self) -> bool:
        if not self._trail:
            return False
        self.show(self.scene.at(self._trail.pop()))
        return True

    def step(self, direction: int) -> bool:
        """False at either end of the run."""
        moment = next_moment(self.scene, self.scope, direction)
        if moment is not None:
            self.show(arrive(self.scene, *moment, self.scope, self.following))
        return moment is not None

    def toggle(self, breakpoint: Breakpoint) -> bool:
        """Whether it is now set."""
        is_new = breakpoint not in self.breakpoints
        (self.breakpoints.append if is_new else self.breakpoints.remove)(breakpoint)
        self.changed()
        return is_new
