"""What the panes have in common."""

from collections.abc import Callable
from typing import ClassVar

from textual.message import Message

from views.terminal.navigation.scene import Scene
from workbench.tui.controls.bundle import Controls
from workbench.tui.debugger import Debugger
from workbench.tui.widgets import SheetView


class Pane(SheetView):
    NAME: ClassVar[str]
    ABOUT: ClassVar[str]
    # The keys that mean something of their own here: the keys, a word for the bottom line, and a line for the help.
    OWN_KEYS: ClassVar[tuple[tuple[str, str, str], ...]] = ()
    IS_GRID: ClassVar[bool] = False  # ← and → move in it, where elsewhere they step.

    class Clicked(Message):
        def __init__(self, pane: str) -> None:
            super().__init__()
            self.pane = pane

    class Picked(Message):
        """A click that takes the controls to answer, which a pane is only lent."""

        def __init__(self, answer: Callable[[Controls], object]) -> None:
            super().__init__()
            self.answer = answer

    def __init__(self, debugger: Debugger, label: str) -> None:
        super().__init__(label)
        self.debugger = debugger

    @property
    def scene(self) -> Scene:
        return self.debugger.scene

    def hints(self) -> list[tuple[str, str]]:
        """For the bottom line."""
        return [(keys, hint) for keys, hint, _ in self.OWN_KEYS if hint]

    def on_click(self) -> None:
        self.post_message(self.Clicked(self.NAME))

    def sideways(self, direction: int, controls: Controls) -> None:
        self.move(0, direction)

    def fold(self) -> None:
        self.debugger.say("Nothing folds here: z folds the ops, a why-chain's copies and the stack's API call.")

    def enter(self, controls: Controls) -> None:
        self.debugger.panes.activate("tiles")

    def set_breakpoint(self, controls: Controls) -> None:
        controls.breakpoints.watch_cell()
