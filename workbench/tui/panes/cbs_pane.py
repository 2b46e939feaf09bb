"""The cbs pane."""

from dataclasses import replace

from views.terminal.navigation.breakpoints import CbBreak
from views.terminal.navigation.cursor import CbSlot, DstSlot
from views.terminal.panes.cbs import cbs_sheet
from views.terminal.sheet import Sheet
from workbench.tui.controls.bundle import Controls
from workbench.tui.panes.pane import Pane


class CbsPane(Pane):
    NAME = "cbs"
    ABOUT = (
        "Each circular buffer of the core as a ring of slots: □ free, ▨ reserved, ■ filled, ▣ being read. With it are "
        "its producer and consumer, its format, the slots at its write and read pointers, and its counters. "
        "Below are the DST slots (· is not acquired) and the sticky unpacker and packer settings."
    )
    OWN_KEYS = (
        ("↑↓", "CB", "Open another CB, or DST, in the tiles pane"),
        ("h l", "slot", "Open another slot"),
        ("b", "break", "Break on a push, pop, reserve or wait of the CB"),
    )

    def sheet(self, width: int, height: int) -> Sheet:
        watched = {breakpoint.cb for breakpoint in self.debugger.breakpoints if isinstance(breakpoint, CbBreak)}
        return cbs_sheet(self.scene, watched, width, height, self.scheme)

    def picked(self, slot: CbSlot | DstSlot) -> None:
        there = self.scene.but(target=slot, cell=self.scene.cell if self.scene.tensor != self.scene.target else (0, 0))
        if there.target == slot:
            self.debugger.hold(there)

    def move(self, down: int, across: int = 0) -> None:
        target = self.scene.target
        if across and isinstance(target, CbSlot | DstSlot):
            self.picked(replace(target, slot=target.slot + across))
        else:
            super().move(down or 1)

    def set_breakpoint(self, controls: Controls) -> None:
        if isinstance(self.scene.target, CbSlot):
            controls.breakpoints.choose_cb_event(self.scene.target.cb)
        else:
            self.debugger.say("Choose a CB first, with ↑ and ↓.")
