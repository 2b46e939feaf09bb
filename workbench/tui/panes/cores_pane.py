"""The cores pane."""

from engine.hardware.cores import CoreCoord
from views.terminal.navigation import locations
from views.terminal.panes.cores import cores_sheet
from views.terminal.panes.mesh import ChipPick
from views.terminal.sheet import Sheet
from workbench.tui.panes.pane import Pane


class CoresPane(Pane):
    NAME = "cores"
    ABOUT = (
        "The worker cores and the DRAM banks, coloured by what they hold of the tensor at the cursor. A number is a "
        "shard, and * marks an uneven one. Otherwise a core is ○ not begun, ● working, ✓ done, ✗ at fault or · idle. "
        "Click a core or a bank to go to its first page. On a mesh, a map of the chips follows: chips with the same "
        "shard number hold the same values."
    )
    OWN_KEYS = (("←↑↓→", "core", "Go to another core"),)
    IS_GRID = True

    def sheet(self, width: int, height: int) -> Sheet:
        return cores_sheet(self.scene, width, self.scheme)

    def picked(self, pick: int | ChipPick) -> None:
        if isinstance(pick, ChipPick):
            self.debugger.show(locations.at_chip(self.scene, pick.chip))
        else:
            self.debugger.show(locations.at_node(self.scene, pick))

    def move(self, down: int, across: int = 0) -> None:
        (x, y), grid = self.scene.core[:2], self.scene.chip.grid
        core = CoreCoord(max(min(x + across, grid.x - 1), 0), max(min(y + down, grid.y - 1), 0))
        self.debugger.show(locations.at_core(self.scene, core.on_chip(self.scene.core.chip)))
