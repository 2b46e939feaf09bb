"""The debugger's screen: it lays out the panes, and hands each key to a control."""

from typing import Any

from textual.geometry import Region

from engine.recording.launches import Launch
from engine.recording.model import Recording
from views.data.choices import choose_op
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stepping import op_start
from views.terminal.panes import time_tracks
from views.terminal.panes.timeline import Tracks, core_tracks, timeline_rows
from views.terminal.sheet import Row
from workbench.sources import Request, is_script
from workbench.tui import bars, keys
from workbench.tui.controls.bundle import Controls
from workbench.tui.controls.edits import LOOK_SECONDS
from workbench.tui.debugger import Debugger
from workbench.tui.keyed_screen import KeyedScreen
from workbench.tui.keymap import Key
from workbench.tui.layout import arrange
from workbench.tui.panes.findings_pane import FindingsPane
from workbench.tui.panes.pane import Pane
from workbench.tui.scene_thread import SceneThread
from workbench.tui.screens.side_by_side_screen import SideBySideScreen
from workbench.tui.themes import scheme_of
from workbench.tui.widgets import Bar, RowsView
from workbench.tui.workspace import Workspace

_ROWS_FOR_TRACKS = 42


class DebugScreen(KeyedScreen):
    KEYS = keys.KEYS

    def __init__(self, request: Request, recording: Recording) -> None:
        super().__init__()
        first = choose_op(recording, None).index if recording.ops else 0
        debugger = self.debugger = Debugger(op_start(Scene.of(recording), first), self.redraw)
        self.controls = Controls(self, debugger, request, SideBySideScreen)
        workspace = self.workspace = Workspace(self, debugger, self.controls)
        self.panes = workspace.panes
        self._heading = Bar(
            lambda width, _: [bars.heading_row(workspace, width, scheme_of(self.app))], debugger.panes.activate
        )
        self._note = Bar(lambda width, _: self._note_rows(width))
        self._status = Bar(lambda width, _: bars.status_rows(workspace, scheme_of(self.app)))
        self._address = Bar(lambda width, _: [bars.address_row(debugger.scene, width, scheme_of(self.app))])
        self._timeline = bars.Scrubber(self._timeline_rows, self.controls.movement.seek_clicked)
        self._time_thread = SceneThread[time_tracks.TimeTracks | str](self._timeline)
        self._timed: Launch | None = None
        self._tracks_thread = SceneThread[Tracks](self._timeline)
        self._bottom = Bar(lambda width, _: [bars.bottom_row(workspace, width, scheme_of(self.app))])
        lines = self._heading, self._status, self._note, self._address, self._timeline, self._bottom
        self.views = [*self.panes.values(), *lines]
        # A saved recording cannot run again, and its files may be those of another computer.
        self._watches_files = is_script(request)

    @property
    def key_target(self) -> Workspace:
        return self.workspace

    def on_mount(self) -> None:
        recording = self.debugger.scene.recording
        if not recording.findings and (recording.failure or not recording.ops):
            self.debugger.panes.activate("output")
        self.controls.runs.greet()
        if self._watches_files:
            self.set_interval(LOOK_SECONDS, self.controls.edits.look)

    def on_unmount(self) -> None:
        self.controls.shrinking.close()

    def on_screen_suspend(self) -> None:
        self.controls.movement.pause()

    def on_mouse_down(self) -> None:
        self.controls.movement.pause()
        self.debugger.say("")

    def on_pane_clicked(self, event: Pane.Clicked) -> None:
        self.debugger.panes.activate(event.pane)

    def on_pane_picked(self, event: Pane.Picked) -> None:
        event.answer(self.controls)

    async def perform(self, key: Key[Any]) -> None:
        self.debugger.message = ""
        if key.keys != keys.PLAY:
            self.controls.movement.pause()
        await super().perform(key)
        await self.controls.background.wait_briefly()

    def _timeline_rows(self, width: int, height: int) -> list[Row]:
        scene, scheme = self.debugger.scene, scheme_of(self.app)
        if not self.controls.timing.is_shown:
            return timeline_rows(scene, width, height, scheme, self._tracks)
        subject = (scene.op.index, scene.launch, scene.core, width)
        is_new, self._timed = scene.launch is not self._timed, scene.launch
        tracks = self._time_thread.part(scene, subject, lambda own: time_tracks.time_tracks(own, width), is_slow=is_new)
        steps = timeline_rows(scene, width, 1, scheme, self._tracks)
        return steps + time_tracks.time_rows(scene, tracks, width, scheme)

    def _tracks(self, scene: Scene, width: int) -> Tracks | None:
        return self._tracks_thread.part(scene, (scene.op.index, scene.core, width), lambda own: core_tracks(own, width))

    def _note_rows(self, width: int) -> list[Row]:
        text, heading = self.debugger.note
        hint = "t next · T back · esc leaves" if heading else "esc closes"
        return bars.note_rows(heading, text, hint, width, scheme_of(self.app))

    def regions(self, area: Region) -> dict[RowsView, Region]:
        regions: dict[RowsView, Region] = {}
        regions[self._heading], area = area.split_horizontal(1)
        note = min(len(self._note_rows(area.width)), area.height // 3)
        timeline = 4 if area.height >= _ROWS_FOR_TRACKS else 1
        if self.controls.timing.is_shown:
            timeline = 1 + time_tracks.ROWS
        status = len(bars.status_rows(self.workspace, scheme_of(self.app)))
        heights = {self._bottom: 1, self._timeline: timeline, self._address: 1, self._status: status, self._note: note}
        for view, height in heights.items():
            if 0 < height < area.height:
                area, regions[view] = area.split_horizontal(-height)
        order = self.debugger.panes
        findings = self.panes["findings"]
        assert isinstance(findings, FindingsPane)
        arranged = arrange(area, order, findings.rows_needed, self.debugger.scene.chip.count > 1)
        placed = {name: region for name, region in arranged.items() if region.area}
        order.in_sight = set(placed)
        for name, pane in self.panes.items():
            pane.is_lit = name == order.active
        return regions | {self.panes[name]: region for name, region in placed.items()}
