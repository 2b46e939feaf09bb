"""What the controls have in common."""

from views.terminal.navigation.scene import Scene
from workbench.tui.background import Background
from workbench.tui.debugger import Debugger
from workbench.tui.keyed_screen import KeyedScreen


class Control:
    def __init__(self, screen: KeyedScreen, debugger: Debugger, background: Background) -> None:
        self.screen, self.debugger, self.background = screen, debugger, background

    @property
    def scene(self) -> Scene:
        return self.debugger.scene
