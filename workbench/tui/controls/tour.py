"""The stops of a scenario's tour."""

from __future__ import annotations

from functools import partial

from engine.hardware.cores import CoreCoord
from scenarios.model import Spot, Stop
from views.terminal.navigation.cursor import CbSlot, DstSlot, Target, tensor_named
from views.terminal.navigation.destinations import at_moment, at_root_wait
from views.terminal.navigation.scene import Scene
from workbench.hosts import BUILTIN
from workbench.tui.controls.control import Control
from workbench.tui.controls.explanations import ExplanationControl
from workbench.tui.controls.runs import RunControl


def at_spot(scene: Scene, spot: Spot) -> Scene:
    core = CoreCoord(*spot.core[:2]).on_chip(spot.chip) if spot.core else None
    scene = at_moment(scene.but(core=scene.core.on_chip(spot.chip)), spot.op, spot.step, core)
    target: Target | None = tensor_named(scene.op, *spot.tensor)
    if spot.dst or spot.cb is not None:
        target = DstSlot(spot.slot) if spot.cb is None else CbSlot(spot.cb, spot.slot)
    return scene.but(target=target, cell=spot.cell, core=core or scene.core)


class TourControl(Control):
    def __init__(self, runs: RunControl, explanations: ExplanationControl) -> None:
        super().__init__(runs.screen, runs.debugger, runs.background)
        self._runs, self._explanations = runs, explanations
        self._stop = -1

    @property
    def stops(self) -> tuple[Stop, ...]:
        scenario = self._runs.scenario
        return scenario.tour if scenario else ()

    def go_on(self, direction: int) -> None:
        """After the user has left the tour, it goes on at the same stop."""
        shown = self._stop if self.debugger.note.heading or self._stop < 0 else self._stop - 1
        number = max(shown + direction, 0)
        scenario = self._runs.scenario
        if not scenario or not self.stops:
            self.debugger.say("Only a scenario has a tour.")
        elif self.scene.recording.ttnn != BUILTIN and not scenario.is_live:
            self.debugger.say("The tour follows the built-in ttnn's kernels. Open the scenario without --ttnn.")
        elif number >= len(self.stops):
            self.debugger.show_note("")
            self._stop = -1
            self.debugger.say(
                f"That was the last stop. V shows the bug beside the {scenario.cure}; o opens another scenario."
            )
        else:
            self._runs.show_variant(self.stops[number].variant, partial(self._find, number))

    def _find(self, number: int) -> None:
        self._stop, stop = number, self.stops[number]
        self.background.ask(lambda scene: at_spot(scene, stop.find(scene.recording)), partial(self._arrive, number))

    def _arrive(self, number: int, there: Scene) -> None:
        stop, debugger = self.stops[number], self.debugger
        debugger.lens.reset()
        debugger.hold(at_root_wait(there) if stop.pane == "findings" else there)
        self.debugger.panes.restore()
        self.debugger.show_note(stop.text, f"Tour {number + 1}/{len(self.stops)}")
        if stop.pane == "why":
            self._explanations.why()
            return
        if stop.pane == "findings":
            here = {n: f.step for n, f in enumerate(there.recording.findings) if f.op == there.op.index}
            debugger.finding = min(here, key=lambda n: abs(here[n] - there.step), default=-1)
        self.debugger.panes.activate(stop.pane)
