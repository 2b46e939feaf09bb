"""What is in view, and how."""

from views.data.op_search import search
from views.terminal.navigation import locations, tensor_uses
from views.terminal.navigation.cursor import SCRIPT, tensors_of
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stack import shown_role
from views.terminal.navigation.stepping import Scope, arrive, op_start
from workbench.tui.controls.control import Control
from workbench.tui.dialogs import Prompt

_SEARCHES = (
    ("matmul   scores   attention", "part of an op's name, variable, function or format"),
    ("model.py:22   :22", "a line, anywhere in the op's stack"),
    ("64x128   [1,64,128]", "the last dimensions of an output"),
    ("matmul block=1", "several at once; here, with a loop's round"),
)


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
        own = [core.on_chip(scene.core.chip) for core in scene.chip.cores]
        cores = [core for core in own if scene.launch and core in scene.launch.events.cores] or own
        position = cores.index(scene.core) + direction if scene.core in cores else 0
        self.debugger.show(locations.at_core(scene, cores[position % len(cores)]))

    def other_chip(self, direction: int) -> None:
        parts = self.scene.op.parts
        if len(parts) < 2:
            self.debugger.say("This op is on one chip.")
            return
        part = parts[([one.chip for one in parts].index(self.scene.core.chip) + direction) % len(parts)]
        self.debugger.show(locations.at_chip(self.scene, part.chip))
        self.debugger.say("Chip {}, in row {} and column {} of the mesh.".format(part.chip, *part.place))

    def other_thread(self, direction: int) -> None:
        roles = [*self.scene.threads, SCRIPT]
        self.debugger.show(self.scene.but(role=roles[(roles.index(shown_role(self.scene)) + direction) % len(roles)]))

    def to_producer(self) -> None:
        self._go(tensor_uses.at_producer(self.scene), "No earlier op made this tensor or this op's input.")

    def to_consumer(self) -> None:
        self._go(tensor_uses.at_consumer(self.scene), "No later op uses this tensor or this op's output.")

    def _go(self, there: Scene | None, otherwise: str) -> None:
        if there is None:
            self.debugger.say(otherwise)
        else:
            self.debugger.hold(there)
            self.debugger.say(
                f"{str(there.target).capitalize()} of op {there.op.index}, {there.op.describe()}. u goes back."
            )

    def ask_for_search(self) -> None:
        self.screen.ask(Prompt("Search the ops", self._search, _SEARCHES, self.debugger.listing.query))

    def _search(self, query: str) -> str | None:
        if not (found := search(self.scene.recording.ops, query)):
            return "No op matches."
        self.debugger.listing.query = query.strip()
        self.debugger.jump(op_start(self.scene, found[0]))
        self.debugger.panes.activate("ops")
        return None

    def switch_following(self) -> None:
        debugger, scene = self.debugger, self.scene
        debugger.following = not debugger.following
        debugger.show(arrive(scene, scene.op.index, scene.step, Scope.CORE, True) if debugger.following else scene)
        self.debugger.say(
            "The tiles pane follows each call." if debugger.following else f"Holding {scene.target_name} in view."
        )

    def next_wrong(self) -> None:
        self.background.ask(
            locations.next_wrong,
            lambda there: self.debugger.hold(there) if there else self.debugger.say("No element of this op is wrong."),
        )
