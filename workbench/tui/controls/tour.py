"""The note above the bottom lines: a greeting that says where to start, and then the stops of a scenario's tour."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from engine.hardware.cores import CoreCoord
from scenarios.model import Spot, Stop
from views.terminal.navigation.cursor import CbSlot, DstSlot, Target, tensor_named
from views.terminal.navigation.landing import at_moment, at_root_wait
from views.terminal.navigation.scene import Scene
from views.text import count
from workbench.tui.controls.control import Control

if TYPE_CHECKING:
    from workbench.tui.screens.debugging import DebugScreen


def at_spot(scene: Scene, spot: Spot) -> Scene:
    scene = at_moment(scene, spot.op, spot.step, CoreCoord(*spot.core) if spot.core else None)
    target: Target | None = tensor_named(scene.op, *spot.tensor)
    if spot.dst or spot.cb is not None:
        target = DstSlot(spot.slot) if spot.cb is None else CbSlot(spot.cb, spot.slot)
    return scene.but(target=target, cell=spot.cell, core=CoreCoord(*spot.core) if spot.core else scene.core)


class Tour(Control):
    def __init__(self, screen: DebugScreen) -> None:
        super().__init__(screen)
        self.heading, self.text = "", ""
        self._stop, self._is_touring = -1, False

    @property
    def stops(self) -> tuple[Stop, ...]:
        scenario = self.screen.versions.scenario
        return scenario.tour if scenario else ()

    def greet(self) -> None:
        recording, scenario = self.scene.recording, self.screen.versions.scenario
        findings, parts = recording.findings, []
        if scenario and recording.scenario and recording.scenario[1] == "bug":
            parts.append(scenario.symptom)
        if findings:
            kinds = ", ".join(dict.fromkeys(finding.kind for finding in findings))
            parts.append(f"{count(len(findings), 'finding')} ({kinds}): f goes to the cause.")
        elif recording.failure:
            parts.append(f"The script ended with {recording.failure.strip().splitlines()[-1][:160]} (9 shows more).")
        elif not recording.ops:
            parts.append("The script ran no op, so there is nothing to step through. After an edit, r runs it again.")
        parts += ["t starts a guided tour."] * bool(self.stops) + recording.notes
        self.note(" ".join(parts))

    def note(self, text: str, heading: str = "") -> None:
        self.heading, self.text, self._is_touring = heading, text, bool(heading)
        self.screen.redraw()

    def dismiss(self) -> None:
        """The next `t` comes back to the same stop."""
        self._stop -= self._is_touring
        self.note("")

    def dismiss_greeting(self) -> None:
        if not self._is_touring:
            self.dismiss()

    def go_on(self, direction: int) -> None:
        number = max(self._stop + direction, 0)
        if not self.stops:
            self.screen.say("Only a scenario has a tour.")
        elif number >= len(self.stops):
            self.note("")
            self._stop = -1
            self.screen.say("That was the last stop. V shows the bug beside the fix; o opens another scenario.")
        else:
            self.screen.versions.show_variant(self.stops[number].variant, partial(self._find, number))

    def _find(self, number: int) -> None:
        self._stop, stop = number, self.stops[number]
        self.screen.thinking.ask(
            lambda scene: at_spot(scene, stop.find(scene.recording)), partial(self._arrive, number)
        )

    def _arrive(self, number: int, there: Scene) -> None:
        stop, debugger = self.stops[number], self.debugger
        debugger.lens.reset()
        debugger.hold(at_root_wait(there) if stop.pane == "findings" else there)
        self.screen.restore_panes()
        self.note(stop.text, f"Tour {number + 1}/{len(self.stops)}")
        if stop.pane == "why":
            self.screen.explaining.why()
            return
        if stop.pane == "findings":
            here = {n: f.step for n, f in enumerate(there.recording.findings) if f.op == there.op.index}
            debugger.finding = min(here, key=lambda n: abs(here[n] - there.step), default=-1)
        self.screen.activate(stop.pane)
