"""What is in view, and how."""

from views.terminal.navigation import locations
from views.terminal.navigation.cursor import tensors_of
from views.terminal.navigation.stepping import Scope, arrive
from workbench.tui.controls.control import Control


class DisplayControl(Control):
    def zoom(self, direction: int) -> None:
        self.debugger.lens.zoom_by(direction, self.scene)
        self.debugger.panes.reveal("tiles")

    def switch_mode(self) -> None:
        self.debugger.lens.switch_mode()
        self.debugger.panes.reveal("tiles")

    def other_tensor(self, direction: int) -> None:
        scene, tensors = self.scene, tensors_of(self.scene.op)
        if not tensors:
            self.debugger.say("This op has no tensor.")
        elif scene.target in tensors:
            self.debugger.hold(scene.but(target=tensors[(tensors.index(scene.target) + direction) % len(tensors)]))
        else:
            self.debugger.hold(scene.but(target=tensors[0 if direction > 0 else -1], cell=(0, 0)))

    def other_core(self, direction: int) -> None:
        """Among those that take part, if any do."""
        scene = self.scene
        cores = [
            core for core in scene.chip.cores if scene.launch and core in scene.launch.events.cores
        ] or scene.chip.cores
        position = cores.index(scene.core) + direction if scene.core in cores else 0
        self.debugger.show(locations.at_core(scene, cores[position % len(cores)]))

    def switch_following(self) -> None:
        debugger, scene = self.debugger, self.scene
        debugger.following = not debugger.following
        debugger.show(arrive(scene, scene.op.index, scene.step, Scope.CORE, True) if debugger.following else scene)
        self.debugger.say(
            "The tiles pane follows each call." if debugger.following else f"Holding {scene.target} in view."
        )

    def next_wrong(self) -> None:
        self.background.ask(
            locations.next_wrong,
            lambda there: self.debugger.hold(there) if there else self.debugger.say("No element of this op is wrong."),
        )
