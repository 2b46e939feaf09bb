"""Estimated device time."""

from views.terminal.navigation.scene import Scene
from views.terminal.navigation.times import other_stall
from workbench.tui.controls.control import Control


class TimingControl(Control):
    is_shown = False

    def switch(self) -> None:
        self.is_shown = not self.is_shown
        self.debugger.say("J and U go from stall to stall, and L hides the time." if self.is_shown else "")

    def other_stall(self, direction: int) -> None:
        self.is_shown = True
        self.background.ask(lambda scene: other_stall(scene, direction), self._land)

    def _land(self, answer: tuple[Scene | None, str]) -> None:
        there, message = answer
        if there is not None:
            self.debugger.jump(there)
        self.debugger.say(message)
