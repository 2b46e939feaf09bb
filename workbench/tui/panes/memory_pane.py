"""The memory pane."""

from engine.events.states import CircularBuffer
from engine.placement.allocator import Buffer
from views.terminal.navigation import locations
from views.terminal.navigation.cursor import CbSlot
from views.terminal.panes.memory import memory_sheet
from views.terminal.sheet import Sheet
from workbench.tui.panes.pane import Pane


class MemoryPane(Pane):
    NAME = "memory"
    ABOUT = (
        "The core's L1 at this moment, by address and size in bytes: CBs from the bottom, tensors from the top, and "
        "✗ where they clash. Below it are the tensors in DRAM."
    )
    OWN_KEYS = (("↑↓", "open", "Open a CB or a tensor in the tiles pane"),)

    def sheet(self, width: int, height: int) -> Sheet:
        return memory_sheet(self.scene, width, height, self.scheme)

    def picked(self, holder: Buffer | CircularBuffer) -> None:
        if isinstance(holder, CircularBuffer):
            self.debugger.hold(self.scene.but(target=CbSlot(holder.index, 0), cell=(0, 0)))
        elif there := locations.at_buffer(self.scene, holder):
            self.debugger.hold(there)
