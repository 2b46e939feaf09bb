"""The panes about the machine: tiles, circular buffers, cores and memory."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from engine.events.states import CircularBuffer
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Buffer
from views.terminal.navigation import linking
from views.terminal.navigation.breakpoints import CbBreak
from views.terminal.navigation.cursor import CbSlot, DstSlot, Tensor
from views.terminal.panes.buffers import buffers_sheet
from views.terminal.panes.cores import cores_sheet
from views.terminal.panes.memory import memory_sheet
from views.terminal.panes.tiles import tiles_sheet
from views.terminal.sheet import Row, Sheet
from workbench.tui.debugger import Debugger
from workbench.tui.panes.pane import Pane
from workbench.tui.panes.patience import PatientDrawer

if TYPE_CHECKING:
    from workbench.tui.screens.debugging import DebugScreen


class TilesPane(Pane):
    NAME = "tiles"
    ABOUT = (
        "A tensor, a CB slot or a DST slot as it is at this step. ░ is padding, · never written, ~ stale, = a kernel's "
        "constant, ! spoiled by padding and ✗ wrong. Dotted lines part faces, thin lines tiles and thick lines shards. "
        "As you step, it follows the data of each call, until you choose something to hold in view."
    )
    OWN_KEYS = (
        ("←↑↓→", "cell", "Move the cursor; with shift, by a tile"),
        ("+ -", "zoom", "Zoom: a cell a tile, a heat map, numbers"),
        ("x", "mode", "Show the value, torch's golden value, the error or the raw bits"),
        ("i", "tensor", "Show the op's next input or output"),
        ("enter", "", "Ask why the cell has its value"),
        ("b", "", "Watch the cell"),
    )
    IS_GRID = True

    def __init__(self, debugger: Debugger, label: str) -> None:
        super().__init__(debugger, label)
        self._drawer = PatientDrawer(self)

    def sheet(self, width: int, height: int) -> Sheet:
        scene, lens, ink = self.scene, self.debugger.lens, self.ink
        is_fixed = isinstance(scene.target, Tensor) and scene.target.final
        remark = "" if self.debugger.following or is_fixed else "held (a follows)"
        draw = partial(tiles_sheet, lens=lens, remark=remark, width=width, height=height, ink=ink)
        if not isinstance(scene.target, CbSlot | DstSlot):
            return draw(scene)
        drawn = self._drawer.sheet(scene, (lens.zoom, lens.mode, remark, width, height, ink), draw)
        return drawn or Sheet([Row("Replaying the calls that filled it…", ink.dim)], str(scene.target))

    def picked(self, cell: tuple[int, int]) -> None:
        self.debugger.show(linking.at_cell(self.scene, cell))

    def move(self, down: int, across: int = 0) -> None:
        (row, column), (height, width) = self.scene.cell, self.debugger.lens.stride(self.scene)
        self.picked((row + down * height, column + across * width))

    def scroll_rows(self, rows: int) -> None:
        self.move(rows)

    def enter(self, screen: DebugScreen) -> None:
        screen.explaining.why()


class BuffersPane(Pane):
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
        return buffers_sheet(self.scene, watched, width, height, self.ink)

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

    def set_breakpoint(self, screen: DebugScreen) -> None:
        if isinstance(self.scene.target, CbSlot):
            screen.breaks.choose_cb_event(self.scene.target.cb)
        else:
            screen.say("Choose a CB first, with ↑ and ↓.")


class CoresPane(Pane):
    NAME = "cores"
    ABOUT = (
        "The worker cores and the DRAM banks, coloured by what they hold of the tensor at the cursor. A number is a "
        "shard, and * marks an uneven one. Otherwise a core is ○ not begun, ● working, ✓ done, ✗ at fault or · idle. "
        "Click a core or a bank to go to its first page."
    )
    OWN_KEYS = (("←↑↓→", "core", "Go to another core"),)
    IS_GRID = True

    def sheet(self, width: int, height: int) -> Sheet:
        return cores_sheet(self.scene, width, self.ink)

    def picked(self, node: int) -> None:
        self.debugger.show(linking.at_node(self.scene, node))

    def move(self, down: int, across: int = 0) -> None:
        (x, y), grid = self.scene.core, self.scene.chip.grid
        core = CoreCoord(max(min(x + across, grid.x - 1), 0), max(min(y + down, grid.y - 1), 0))
        self.debugger.show(linking.at_core(self.scene, core))


class MemoryPane(Pane):
    NAME = "memory"
    ABOUT = (
        "The core's L1 at this moment, by address and size in bytes: CBs from the bottom, tensors from the top, and "
        "✗ where they clash. Below it are the tensors in DRAM."
    )
    OWN_KEYS = (("↑↓", "open", "Open a CB or a tensor in the tiles pane"),)

    def sheet(self, width: int, height: int) -> Sheet:
        return memory_sheet(self.scene, width, self.ink)

    def picked(self, holder: Buffer | CircularBuffer) -> None:
        if isinstance(holder, CircularBuffer):
            self.debugger.hold(self.scene.but(target=CbSlot(holder.index, 0), cell=(0, 0)))
        elif there := linking.at_buffer(self.scene, holder):
            self.debugger.hold(there)
