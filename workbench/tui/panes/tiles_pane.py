"""The tiles pane."""

from functools import partial

from views.terminal.navigation import locations
from views.terminal.navigation.cursor import OpTensor
from views.terminal.panes.tiles import tiles_sheet
from views.terminal.sheet import Row, Sheet
from workbench.tui.controls.bundle import Controls
from workbench.tui.debugger import Debugger
from workbench.tui.panes.pane import Pane
from workbench.tui.scene_thread import SceneThread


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
        ("x", "mode", "Show the value, the golden value, the error or the raw bits"),
        ("i", "tensor", "Show the op's next input or output"),
        ("enter", "", "Ask why the cell has its value"),
        ("b", "", "Watch the cell"),
    )
    IS_GRID = True

    def __init__(self, debugger: Debugger, label: str) -> None:
        super().__init__(debugger, label)
        self._thread = SceneThread[Sheet](self)

    def sheet(self, width: int, height: int) -> Sheet:
        scene, lens, scheme = self.scene, self.debugger.lens, self.scheme
        is_fixed = isinstance(scene.target, OpTensor) and scene.target.final
        remark = "" if self.debugger.following or is_fixed else "held (a follows)"
        draw = partial(tiles_sheet, lens=lens, remark=remark, width=width, height=height, scheme=scheme)
        if isinstance(scene.target, OpTensor | None) and (scene.surface is None or scene.surface.finished):
            return draw(scene)
        drawn = self._thread.part(scene, (scene.cursor, lens.zoom, lens.mode, remark, width, height, scheme), draw)
        return drawn or Sheet([Row("Replaying the calls that filled it…", scheme.dim)], scene.target_name)

    def picked(self, cell: tuple[int, int]) -> None:
        self.debugger.show(locations.at_cell(self.scene, cell))

    def move(self, down: int, across: int = 0) -> None:
        (row, column), (height, width) = self.scene.cell, self.debugger.lens.stride(self.scene)
        self.picked((row + down * height, column + across * width))

    def scroll_rows(self, rows: int) -> None:
        self.move(rows)

    def enter(self, controls: Controls) -> None:
        controls.explanations.why()
