"""The debugger's screen: it lays out the panes, and hands each key to a control."""

from __future__ import annotations

from textual.geometry import Region

from engine.recording.model import Recording
from views.terminal.navigation.cursor import Tensor
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stepping import op_start
from views.terminal.panes.cells import Mode
from views.terminal.panes.timeline import timeline_rows
from views.terminal.sheet import Row
from workbench import picking
from workbench.sources import Request
from workbench.tui import bars, keys
from workbench.tui.controls.breaks import Breaks
from workbench.tui.controls.explaining import Explaining
from workbench.tui.controls.looking import Looking
from workbench.tui.controls.thinking import Thinking
from workbench.tui.controls.tour import Tour
from workbench.tui.controls.travel import Travel
from workbench.tui.controls.versions import Versions
from workbench.tui.debugger import Debugger
from workbench.tui.exporting import export_figure
from workbench.tui.keymap import Key
from workbench.tui.layout import arrange
from workbench.tui.panes.catalog import PANES
from workbench.tui.panes.pane import Pane
from workbench.tui.panes.reasons import FindingsPane
from workbench.tui.screens.keyed import KeyedScreen
from workbench.tui.themes import ink_of
from workbench.tui.widgets import Bar, RowsView

_ROWS_FOR_TRACKS = 42
_USUAL_PANES = ("kernels", "ops", "cores", "findings", "memory")  # the first of each place
_FIGURES = {"ops": "timeline", "kernels": "timeline", "cbs": "cbs", "cores": "shards", "memory": "memory"}


class DebugScreen(KeyedScreen):
    KEYS = keys.KEYS
    debugger: Debugger
    panes: dict[str, Pane]
    thinking: Thinking
    travel: Travel
    breaks: Breaks
    looking: Looking
    explaining: Explaining
    tour: Tour
    versions: Versions

    def __init__(self, request: Request, recording: Recording) -> None:
        super().__init__()
        first = picking.pick_op(recording, None).index if recording.ops else 0
        self.debugger = Debugger(op_start(Scene.of(recording), first), self.redraw)
        self.thinking, self.travel, self.breaks, self.looking = (
            Thinking(self),
            Travel(self),
            Breaks(self),
            Looking(self),
        )
        self.explaining, self.tour, self.versions = Explaining(self), Tour(self), Versions(self, request)
        self.panes = {kind.NAME: kind(self.debugger, f"{number} {kind.NAME}") for number, kind in PANES.items()}
        self.message = ""
        self._recent = list(dict.fromkeys([*_USUAL_PANES, *self.panes]))
        self._is_maximised = False
        self._heading = Bar(lambda width, _: [bars.heading_row(self, width)], self.activate)
        self._note = Bar(lambda width, _: self._note_rows(width))
        self._address = Bar(lambda width, _: [bars.address_row(self.debugger.scene, width, ink_of(self.app))])
        self._timeline = bars.Scrubber(
            lambda width, height: timeline_rows(self.debugger.scene, width, height, ink_of(self.app)),
            self.travel.seek_clicked,
        )
        self._bottom = Bar(lambda width, _: [bars.bottom_row(self, width)])
        self.views = [*self.panes.values(), self._heading, self._note, self._address, self._timeline, self._bottom]
        self.pane.is_lit = True

    def on_mount(self) -> None:
        recording = self.debugger.scene.recording
        if not recording.findings and (recording.failure or not recording.ops):
            self.activate("output")
        self.tour.greet()

    def on_screen_suspend(self) -> None:
        self.travel.pause()

    def on_mouse_down(self) -> None:
        self.travel.pause()
        self.say("")

    def on_pane_clicked(self, event: Pane.Clicked) -> None:
        self.activate(event.pane)

    def on_findings_pane_chosen(self, event: FindingsPane.Chosen) -> None:
        self.explaining.visit_finding(event.number)

    async def perform(self, key: Key[DebugScreen]) -> None:
        self.message = ""
        if key.keys != keys.PLAY:
            self.travel.pause()
        await super().perform(key)
        await self.thinking.wait_briefly()

    def _note_rows(self, width: int) -> list[Row]:
        hint = "t next · T back · esc leaves" if self.tour.heading else "esc closes"
        return bars.note_rows(self.tour.heading, self.tour.text, hint, width, ink_of(self.app))

    def regions(self, area: Region) -> dict[RowsView, Region]:
        regions: dict[RowsView, Region] = {}
        regions[self._heading], area = area.split_horizontal(1)
        note = min(len(self._note_rows(area.width)), area.height // 3)
        timeline = 4 if area.height >= _ROWS_FOR_TRACKS else 1
        for view, height in ((self._bottom, 1), (self._timeline, timeline), (self._address, 1), (self._note, note)):
            if 0 < height < area.height:
                area, regions[view] = area.split_horizontal(-height)
        panes = arrange(area, self._recent, self._is_maximised)
        return regions | {self.panes[name]: region for name, region in panes.items() if region.area}

    @property
    def pane(self) -> Pane:
        return self.panes[self._recent[0]]

    def activate(self, name: str) -> None:
        self.pane.is_lit = False
        self._recent.insert(0, self._recent.pop(self._recent.index(name)))
        self.pane.is_lit = True
        self.redraw()

    def reveal(self, name: str) -> None:
        """Activate a pane only if it is out of sight."""
        if not self.is_in_sight(self.panes[name]):
            self.activate(name)

    def other_pane(self, direction: int) -> None:
        names = list(self.panes)
        self.activate(names[(names.index(self._recent[0]) + direction) % len(names)])

    def switch_maximised(self) -> None:
        self._is_maximised = not self._is_maximised

    def escape(self) -> None:
        if self._is_maximised:
            self.switch_maximised()
        elif self.tour.text:
            self.tour.dismiss()
        else:
            self.restore_panes()

    def restore_panes(self) -> None:
        for name in reversed(_USUAL_PANES):
            self.activate(name)

    def sideways(self, direction: int) -> None:
        if self.pane.IS_GRID:
            self.pane.move(0, direction)
        else:
            self.travel.step(direction)

    def say(self, message: str) -> None:
        """On the bottom line, until the next key."""
        self.message = message
        self.redraw()

    def help(self) -> None:
        own = [(shown, does) for shown, _, does in self.pane.OWN_KEYS]
        self.show_help(f"the {self.pane.NAME} pane", self.pane.ABOUT, own)

    def copy_pane(self) -> None:
        self.app.copy_to_clipboard(self.pane.text())
        self.say(f"Sent the {self.pane.NAME} pane to the terminal's clipboard.")

    def export(self) -> None:
        scene = self.debugger.scene
        of_cells = "error" if self.debugger.lens.mode is Mode.ERROR else "tiles"
        view = _FIGURES.get(self.pane.NAME, of_cells if isinstance(scene.target, Tensor) else "cbs")
        export_figure(self, scene, view)
