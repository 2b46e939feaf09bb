"""What the controls have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING

from views.terminal.navigation.scene import Scene

if TYPE_CHECKING:
    from workbench.tui.screens.debugging import DebugScreen


class Control:
    def __init__(self, screen: DebugScreen) -> None:
        self.screen, self.debugger = screen, screen.debugger

    @property
    def scene(self) -> Scene:
        return self.debugger.scene
