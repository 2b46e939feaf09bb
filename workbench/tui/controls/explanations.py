"""Findings, why-chains, histories and the wait-for graph."""

from views.terminal.navigation import explanations
from views.terminal.navigation.destinations import at_finding
from views.terminal.navigation.explanations import Explanation
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.tensor_uses import tensor_description
from workbench.tui.controls.control import Control


class ExplanationControl(Control):
    def other_finding(self, direction: int) -> None:
        chosen, count = self.debugger.finding, len(self.scene.recording.findings)
        self.visit_finding((chosen + direction if chosen >= 0 else min(direction, 0)) % max(count, 1))

    def visit_finding(self, number: int) -> None:
        findings = self.scene.recording.findings
        if not findings:
            self.debugger.panes.activate("output" if self.scene.recording.failure else "findings")
            self.debugger.say("There is no finding.")
            return
        self.debugger.finding = number
        self.debugger.dismiss_greeting()
        self.debugger.panes.activate("findings")
        self.background.ask(lambda scene: at_finding(scene, findings[number]), self.debugger.hold)

    def why(self) -> None:
        """At a deadlock the question is why it is stuck, unless the user is among the tiles."""
        about_cell = self.debugger.panes.active == "tiles"

        def explain(scene: Scene) -> Explanation | None:
            if scene.launch is not None and scene.is_deadlocked and not about_cell:
                return explanations.wait_graph(scene.launch)
            return explanations.why_chain(scene) if scene.surface else None

        self.background.ask(explain, self._present)

    def history(self) -> None:
        self.background.ask(lambda scene: explanations.cell_history(scene) if scene.surface else None, self._present)

    def describe_tensor(self) -> None:
        if self.scene.tensor is None:
            self.debugger.say("This op has no tensor.")
        else:
            self.background.ask(tensor_description, self._present)

    def other_operand(self, direction: int) -> None:
        """At the chosen hop if it has several, or else at the next that has, or the last."""
        chain = self.debugger.explanation
        if chain is None or not (forks := explanations.forks_of(chain)):
            self.debugger.say("No hop here has another operand.")
            return
        fork = next((number for number in forks if number >= chain.chosen), forks[-1])
        hop = chain.entries[fork].hop
        assert hop is not None
        followed = next((number for number, operand in enumerate(hop.operands) if operand.followed), 0)
        self.take_operand(fork, (followed + direction) % len(hop.operands))

    def take_operand(self, fork: int, operand: int) -> None:
        def present(taken: Explanation) -> None:
            self.debugger.explanation = taken
            self.debugger.hold(taken.entries[taken.chosen].visit(self.scene))

        if (chain := self.debugger.explanation) is not None:
            self.background.ask(lambda scene: explanations.with_operand(scene, chain, fork, operand), present)

    def _present(self, explanation: Explanation | None) -> None:
        if explanation is None:
            self.debugger.say("There is no cell here to ask about.")
            return
        self.debugger.explanation = explanation
        self.debugger.dismiss_greeting()
        self.debugger.panes.activate("why")
