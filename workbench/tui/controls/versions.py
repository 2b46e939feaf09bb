"""Other runs of the same source: after an edit, as another variant, or side by side."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from engine.explain.difference import Difference, first_difference
from engine.recording.model import Recording
from scenarios.catalog import all_scenarios
from scenarios.model import Scenario
from views.terminal.navigation.breakpoints import carried_over
from views.terminal.navigation.landing import same_place
from views.terminal.navigation.scene import Scene
from workbench.sources import Request
from workbench.tui.controls.control import Control
from workbench.tui.screens.comparing import CompareScreen

if TYPE_CHECKING:
    from workbench.tui.screens.debugging import DebugScreen


class Versions(Control):
    def __init__(self, screen: DebugScreen, request: Request) -> None:
        super().__init__(screen)
        self._request = self._opened = request
        self._opened_variant = self._variant
        self._previous: Recording | None = None
        self._place, self._landed, self._whole = self.scene, self.scene.cursor, self.scene.recording

    @property
    def scenario(self) -> Scenario | None:
        named = self.scene.recording.scenario
        return all_scenarios().get(named[0]) if named else None

    @property
    def _variant(self) -> str | None:
        named = self.scene.recording.scenario
        return named[1] if named else None

    def _request_for(self, variant: str) -> Request:
        """A saved recording of a scenario has variants too."""
        assert self.scenario is not None
        if variant == self._opened_variant:
            return self._opened
        chip = self.scene.chip
        if self._opened.path.is_file():
            return Request(self.scenario.id, variant, chip.name, (chip.grid.x, chip.grid.y))
        return replace(self._opened, variant=variant)

    def _others(self) -> list[str]:
        """The variants after this one, in the order bug, fix, and then the rest."""
        names = sorted(self.scenario.variants if self.scenario else (), key=lambda name: (name != "bug", name != "fix"))
        position = names.index(self._variant) if self._variant in names else -1
        return names[position + 1 :] + names[: max(position, 0)]

    def rerun(self) -> None:
        self.screen.app.forget(self._request)
        self.screen.app.obtain(self._request, partial(self._adopt, self._request, self._announce_rerun))

    def _announce_rerun(self) -> None:
        self.screen.tour.greet()
        self.screen.say("Ran it again, and kept the place." + " V compares the two runs." * (not self.scenario))

    def switch_variant(self) -> None:
        if others := self._others():
            self.show_variant(others[0], self._announce_variant)
        else:
            self.screen.say("Only a scenario has variants. After an edit, r runs again and V compares the two runs.")

    def _announce_variant(self) -> None:
        assert self.scenario is not None and self._variant is not None
        self.screen.tour.dismiss()
        note = self.scenario.fix if self._variant == "fix" else self.scenario.variants[self._variant].note
        self.screen.tour.note(f"The same place in the {self._variant}. {note}")

    def show_variant(self, variant: str, then: Callable[[], None]) -> None:
        if variant == self._variant:
            then()
        else:
            request = self._request_for(variant)
            self.screen.app.obtain(request, partial(self._adopt, request, then))

    def _adopt(self, request: Request, then: Callable[[], None], recording: Recording) -> None:
        # The place is the last that the user chose, so that it does not drift from one run to the next.
        if self.scene.recording is self._whole and self.scene.cursor != self._landed:
            self._place = self.scene
        old, cursor, debugger = self._place.recording, self._place.cursor, self.debugger

        def begin(there: Scene) -> None:
            self._request, self._previous, self._landed = request, self._whole, there.cursor
            # A run that stops short, as at a syntax error, must not lose the place and the breakpoints.
            if recording.scenario or not recording.failure or len(recording.ops) > cursor.op:
                debugger.breakpoints[:] = [carried_over(one, self._whole, recording) for one in debugger.breakpoints]
                self._whole = recording
            debugger.begin(there)
            if self.screen.is_in_sight(self.screen.panes["why"]):
                self.screen.restore_panes()
            then()

        self.screen.thinking.ask(lambda _: same_place(Scene.of(old, cursor), recording), begin)

    def compare(self) -> None:
        current = self.scene.recording
        if others := self._others():
            is_bug = self._variant == "bug"
            self.screen.app.obtain(
                self._request_for(others[0] if is_bug else "bug"),
                lambda other: self._compare(*((current, other) if is_bug else (other, current))),
            )
        elif self._previous is not None:
            self._compare(self._previous, current)
        else:
            self.screen.say("There is only one run. Edit the script and press r; V then shows what changed.")

    def _compare(self, first: Recording, second: Recording) -> None:
        def present(difference: Difference | None) -> None:
            if difference is None:
                self.screen.say("The two runs make the same calls and give the same results.")
            else:
                self.screen.app.push_screen(CompareScreen(first, second, difference))

        self.screen.thinking.ask(lambda scene: first_difference(first, second), present)
