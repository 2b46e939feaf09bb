"""Two runs side by side, at the first place where they differ."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import ClassVar, NamedTuple

from textual.geometry import Region

from engine.explain.difference import Difference
from engine.recording.model import Recording
from views.terminal.navigation.cursor import tensor_named
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stepping import Scope, arrive
from views.terminal.sheet import Row
from workbench.tui import bars
from workbench.tui.debugger import Debugger
from workbench.tui.export_prompts import export_figure
from workbench.tui.keyed_screen import KeyedScreen
from workbench.tui.keymap import Key, KeyTable, hints_row
from workbench.tui.panes.kernels_pane import KernelsPane
from workbench.tui.panes.tiles_pane import TilesPane
from workbench.tui.themes import scheme_of
from workbench.tui.widgets import Bar, RowsView

_ABOUT = (
    "Above, each run's kernel at the first call in which they differ. Below, the op's output as each run left it, "
    "at the first element that differs. Both sides step and move together."
)
_SIDE_BY_SIDE_KEYS: list[Key[SideBySideScreen]] = [
    Key("n .", "Step both forwards", lambda screen: screen.step(1)),
    Key("p ,", "Step both back", lambda screen: screen.step(-1)),
    Key("right l", "Move right", lambda screen: screen.move(0, 1)),
    Key("left h", "Move left", lambda screen: screen.move(0, -1)),
    Key("down j", "Move down", lambda screen: screen.move(1, 0)),
    Key("up k", "Move up", lambda screen: screen.move(-1, 0)),
    Key("+ =", "Zoom in", lambda screen: screen.zoom(1)),
    Key("-", "Zoom out", lambda screen: screen.zoom(-1)),
    Key("x", "Show value, golden, error or bits", lambda screen: screen.switch_mode()),
    Key("e", "Export both as one figure", lambda screen: screen.export()),
    Key("?", "Help", lambda screen: screen.show_help("two runs", _ABOUT)),
    Key("escape V q", "Back to the debugger", lambda screen: screen.app.pop_screen()),
]


class _Side(NamedTuple):
    debugger: Debugger
    kernels: KernelsPane
    tiles: TilesPane


def _at_difference(recording: Recording, op: int, step: int, index: tuple[int, ...] | None) -> Scene:
    scene = arrive(Scene.of(recording), op, step)
    if (output := tensor_named(scene.op, "output", 0)) is None:
        return scene
    cell = (0, 0)
    with contextlib.suppress(IndexError):  # The index is of a later output.
        cell = output.snapshot.spec.cell_of(index or ())
    return scene.but(target=replace(output, final=True), cell=cell)


class SideBySideScreen(KeyedScreen):
    KEYS: ClassVar[KeyTable] = {"Side by side": _SIDE_BY_SIDE_KEYS}

    def __init__(self, first: Recording, second: Recording, difference: Difference) -> None:
        super().__init__()
        self._text = f"{difference.text} {difference.calls}"
        names = [first.scenario[1], second.scenario[1]] if first.scenario and second.scenario else ["before", "after"]
        self._sides: list[_Side] = []
        for name, recording, op, step in zip(names, (first, second), difference.ops, difference.steps, strict=True):
            side = Debugger(_at_difference(recording, op, step, difference.index), self._moved)
            side.scope, side.following = Scope.KERNEL, False
            self._sides.append(_Side(side, KernelsPane(side, name), TilesPane(side, name)))
        self._cells = [side.scene.cell for side, _, _ in self._sides]
        self._note, self._hints = Bar(lambda width, _: self._note_rows(width)), Bar(self._hint_rows)
        self.views = [self._note, *(pane for _, *panes in self._sides for pane in panes), self._hints]

    def _note_rows(self, width: int) -> list[Row]:
        return bars.note_rows("First difference", self._text, "", width, scheme_of(self.app))

    def _hint_rows(self, width: int, height: int) -> list[Row]:
        hints = [("n p", "step"), ("←↑↓→", "cell"), ("+ -", "zoom"), ("x", "mode"), ("e", "export")]
        return [hints_row(hints, [("?", "help"), ("esc", "back")], width, scheme_of(self.app))]

    def regions(self, area: Region) -> dict[RowsView, Region]:
        note, area = area.split_horizontal(min(len(self._note_rows(area.width)), area.height // 3))
        area, hints = area.split_horizontal(-1)
        panes = [
            part for half in area.split_vertical(area.width // 2) for part in half.split_horizontal(half.height // 2)
        ]
        return dict(zip(self.views, (note, *panes, hints), strict=True))

    def _moved(self) -> None:
        """A cell picked on one side is picked on both."""
        sides = [side for side, _, _ in self._sides]
        moved = [side.scene.cell for side, cell in zip(sides, self._cells, strict=True) if side.scene.cell != cell]
        for side in sides if moved else ():
            side.scene = side.scene.but(cell=moved[0])
        self._cells = [side.scene.cell for side in sides]
        self.redraw()

    def step(self, direction: int) -> None:
        """Within the op."""
        for side, _, _ in self._sides:
            if side.scene.step != (side.scene.op.last_step if direction > 0 else 0):
                side.step(direction)

    def move(self, down: int, across: int) -> None:
        self._sides[0].tiles.move(down, across)

    def zoom(self, direction: int) -> None:
        for side, _, _ in self._sides:
            side.lens.zoom_by(direction, side.scene)

    def switch_mode(self) -> None:
        for side, _, _ in self._sides:
            side.lens.switch_mode()

    def export(self) -> None:
        first, second = (side.scene for side, _, _ in self._sides)
        export_figure(self, first, "error", second.recording)
