"""Other runs of the same source: after an edit, as another variant, or side by side."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from engine.explain.difference import Difference, doubt, first_difference
from engine.recording.model import Recording
from scenarios.catalog import all_scenarios
from scenarios.model import Scenario
from views.terminal.navigation.breakpoints import carried_over
from views.terminal.navigation.destinations import same_place
from views.terminal.navigation.scene import Scene
from views.text import count
from workbench.chips import name_of
from workbench.sources import Request, kind_of
from workbench.tui.background import Background
from workbench.tui.controls.control import Control
from workbench.tui.debugger import Debugger
from workbench.tui.keyed_screen import KeyedScreen

_KEPT_AROUND = 32
# It makes the screen that shows two runs side by side.
SideBySide = Callable[[Recording, Recording, Difference], KeyedScreen]


class RunControl(Control):
    def __init__(
        self,
        screen: KeyedScreen,
        debugger: Debugger,
        background: Background,
        request: Request,
        side_by_side: SideBySide,
    ) -> None:
        super().__init__(screen, debugger, background)
        self._side_by_side = side_by_side
        self.request = self._opened = request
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
            return Request(self.scenario.id, variant, name_of(chip), (chip.grid.x, chip.grid.y))
        return replace(self._opened, variant=variant)

    def _others(self) -> list[str]:
        """The variants after this one, in the order bug, fix, and then the rest."""
        names = sorted(self.scenario.variants if self.scenario else (), key=lambda name: (name != "bug", name != "fix"))
        position = names.index(self._variant) if self._variant in names else -1
        return names[position + 1 :] + names[: max(position, 0)]

    def greet(self) -> None:
        recording, scenario = self.scene.recording, self.scenario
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
        parts += (["t starts a guided tour."] if scenario and scenario.tour else []) + recording.notes
        self.debugger.show_note(" ".join(parts))

    def rerun(self) -> None:
        """At an op that was dropped to save memory, the new run keeps it and its neighbours."""
        request, op = self.request, self.scene.op
        if op.dropped:
            if kind_of(request) == "recording":
                self.debugger.say(f"A saved recording cannot run again. Debug its script with --keep {op.index}.")
                return
            # If the ops before it have crowded it out once, it comes first.
            was_chosen = request.keep is not None and request.keep[0] <= op.index <= request.keep[1]
            first = op.index if was_chosen else max(op.index - _KEPT_AROUND, 0)
            request = replace(request, keep=(first, op.index + _KEPT_AROUND))
        self.screen.app.forget(self.request)
        self.screen.app.forget(request)
        self.screen.app.obtain(request, partial(self._adopt, request, self._announce_rerun))

    def _announce_rerun(self) -> None:
        self.greet()
        if self.scene.recording is not self._whole:
            self.debugger.say("It stopped short of the place. After another edit, r comes back there.")
        else:
            self.debugger.say("Ran it again, and kept the place." + " V compares the two runs." * (not self.scenario))

    def switch_variant(self) -> None:
        if others := self._others():
            self.show_variant(others[0], self._announce_variant)
        else:
            self.debugger.say("Only a scenario has variants. After an edit, r runs again and V compares the two runs.")

    def _announce_variant(self) -> None:
        assert self.scenario is not None and self._variant is not None
        note = self.scenario.fix if self._variant == "fix" else self.scenario.variants[self._variant].note
        self.debugger.show_note(f"The same place in the {self._variant}. {note}")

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
            self.request, self._previous, self._landed = request, self._whole, there.cursor
            # A run that stops short, as at a typo in the script or a kernel, must not lose the place and breakpoints.
            reaches = len(recording.ops) > cursor.op and (recording.ops[cursor.op].last_step or not cursor.step)
            if recording.scenario or not recording.failure or reaches:
                debugger.breakpoints[:] = [carried_over(one, self._whole, recording) for one in debugger.breakpoints]
                self._whole = recording
            debugger.begin(there)
            if "why" in debugger.panes.in_sight:
                self.debugger.panes.restore()
            then()

        self.background.ask(lambda _: same_place(Scene.of(old, cursor), recording), begin)

    def show_difference(self) -> None:
        current = self.scene.recording
        if others := self._others():
            is_bug = self._variant == "bug"
            self.screen.app.obtain(
                self._request_for(others[0] if is_bug else "bug"),
                lambda other: self._show_both(*((current, other) if is_bug else (other, current))),
            )
        elif self._previous is not None:
            self._show_both(self._previous, current)
        else:
            self.debugger.say("There is only one run. Edit the script and press r; V then shows what changed.")

    def _show_both(self, first: Recording, second: Recording) -> None:
        def present(difference: Difference | None) -> None:
            if difference is None:
                self.debugger.say(doubt(first, second) or "The two runs make the same calls and give the same results.")
            else:
                self.screen.app.push_screen(self._side_by_side(first, second, difference))

        self.background.ask(lambda scene: first_difference(first, second), present)
