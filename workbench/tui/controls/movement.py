"""Moving through time."""

from collections.abc import Callable
from functools import partial

from textual.timer import Timer

from views.terminal.navigation import goto
from views.terminal.navigation.breakpoints import FindingBreak, Hit, Watch, next_hit
from views.terminal.navigation.line_breaks import LineBreak, nearest_stop
from views.terminal.navigation.locations import at_address
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.source_lines import Stride, step_line
from views.terminal.navigation.stack import shown_level, shown_role
from views.terminal.navigation.stepping import Scope, arrive, op_start
from views.terminal.panes.timeline import When
from workbench.tui.controls.control import Control
from workbench.tui.controls.explanations import ExplanationControl
from workbench.tui.dialogs import Prompt

_PLAY_SECONDS = 0.125


class MovementControl(Control):
    def __init__(self, explanations: ExplanationControl) -> None:
        super().__init__(explanations.screen, explanations.debugger, explanations.background)
        self._explanations = explanations
        self._player: Timer | None = None
        self.is_playing = False

    def step(self, direction: int) -> None:
        if not self.debugger.step(direction):
            self.pause()
            self.debugger.say(f"This is the {'end' if direction > 0 else 'start'} of the run.")

    def step_line(self, stride: Stride, direction: int) -> None:
        if (there := step_line(self.scene, stride, direction, self.debugger.following)) is not None:
            self.debugger.show(there)
            return
        who = "script" if shown_level(self.scene).in_script else f"{shown_role(self.scene)} of this core"
        side, key = ("later", "]") if direction > 0 else ("earlier", "[")
        self.debugger.say(f"The {who} has no {side} line to stop at. {key} goes to another op.")

    def other_op(self, direction: int) -> None:
        number = self.scene.op.index + direction
        if 0 <= number < len(self.scene.ops):
            self.debugger.show(op_start(self.scene, number))
        else:
            self.debugger.say(f"This is the {'last' if direction > 0 else 'first'} op.")

    def to_edge(self, end: bool) -> None:
        self.seek(When(self.scene.op.index, self.scene.op.last_step if end else 0), Scope.CORE)

    def seek(self, when: When, scope: Scope | None = None) -> None:
        debugger = self.debugger
        if when.step is None:
            debugger.jump(op_start(self.scene, when.op))
        else:
            debugger.jump(arrive(self.scene, when.op, when.step, scope or debugger.scope, debugger.following))

    def seek_clicked(self, when: When) -> None:
        """A finding's mark leads to its core and its value as well."""
        marked = (n for n, finding in enumerate(self.scene.recording.findings) if (finding.op, finding.step) == when)
        if (number := next(marked, None)) is None:
            self.seek(when)
        else:
            self._explanations.visit_finding(number)

    def switch_scope(self) -> None:
        scopes = list(Scope)
        self.debugger.scope = scopes[(scopes.index(self.debugger.scope) + 1) % len(scopes)]
        self.debugger.say(f"Stepping through the calls of {self.debugger.scope.value}.")

    def go_back(self) -> None:
        if not self.debugger.go_back():
            self.debugger.say("There is no jump to undo.")

    def play_or_pause(self) -> None:
        """It plays until the next hit, which is looked for once rather than at every step."""
        if self.is_playing:
            self.pause()
        else:
            self.is_playing = True
            self._find_hit(1, self._start_playing)

    def _start_playing(self, hit: Hit | None) -> None:
        if self.is_playing and self._player is None:
            self._player = self.screen.set_interval(_PLAY_SECONDS, partial(self._play_on, hit))

    def _play_on(self, hit: Hit | None) -> None:
        self.step(1)
        if hit and (self.scene.op.index, self.scene.step) >= hit[:2]:
            self.pause()
            self._land(1, hit)

    def pause(self) -> None:
        if self._player is not None:
            self._player.stop()
        self._player, self.is_playing = None, False

    def _find_hit(self, direction: int, then: Callable[[Hit | None], None]) -> None:
        breakpoints, scope = list(self.debugger.breakpoints), self.debugger.scope
        self.background.ask(lambda scene: next_hit(scene, breakpoints, scope, direction), then)

    def resume(self, direction: int) -> None:
        self._find_hit(direction, partial(self._land, direction))

    def run_to(self, breakpoint: LineBreak) -> None:
        """Forwards, or else backwards."""
        scope = self.debugger.scope

        def find(scene: Scene) -> Hit | None:
            wanted = [LineBreak(nearest_stop(scene, breakpoint.line))]
            return next_hit(scene, wanted, scope, 1) or next_hit(scene, wanted, scope, -1)

        self.background.ask(
            find,
            lambda hit: self._land(1, hit) if hit else self.debugger.say(f"No other step reaches {breakpoint}."),
        )

    def _land(self, direction: int, hit: Hit | None) -> None:
        scene, debugger = self.scene, self.debugger
        if hit is None:
            op = scene.ops[-1 if direction > 0 else 0]
            self.seek(When(op.index, op.last_step if direction > 0 else 0), Scope.CORE)
            self.debugger.say(f"No breakpoint was hit: this is the {'end' if direction > 0 else 'start'} of the run.")
        elif isinstance(hit.breakpoint, FindingBreak):
            findings = enumerate(scene.recording.findings)
            there = (n for n, f in findings if (f.op, f.step) == hit[:2] and hit.breakpoint.kind in (None, f.kind))
            self._explanations.visit_finding(next(there))
        else:
            there_now = goto.at_hit(scene, hit, debugger.following)
            watched = at_address(there_now, hit.breakpoint.address) if isinstance(hit.breakpoint, Watch) else None
            if watched:
                debugger.hold(watched)
            else:
                debugger.jump(there_now)
            self.debugger.say(hit.problem or f"Stopped at {hit.breakpoint}.")

    def ask_where(self) -> None:
        self.screen.ask(Prompt("Go to", self._go_to, goto.PLACES))

    def _go_to(self, text: str) -> str | None:
        try:
            there = goto.go_to(self.scene, text, self.debugger.following)
        except goto.NoSuchPlace as problem:
            return str(problem)
        is_now = (there.op.index, there.step) == (self.scene.op.index, self.scene.step)
        chose = is_now and (there.target, there.cell) != (self.scene.target, self.scene.cell)
        (self.debugger.hold if chose else self.debugger.jump)(there)
        return None
