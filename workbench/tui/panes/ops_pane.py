"""The ops pane."""

from views.data.op_outline import Group
from views.terminal.navigation.cursor import SCRIPT
from views.terminal.navigation.line_breaks import LineBreak
from views.terminal.navigation.stepping import op_start
from views.terminal.panes.ops import OpsView, groups_around
from views.terminal.sheet import Sheet
from workbench.tui.controls.bundle import Controls
from workbench.tui.panes.pane import Pane


class OpsPane(Pane):
    NAME = "ops"
    ABOUT = (
        "The ops that the script called, grouped by its functions and the rounds of its loops. ✗ marks an error, ⚠ a "
        "warning and ? an op that was not judged. With room, each op has its shape, variable, format, memory and line, "
        "and its error against its golden (~ if that figure is from a sample). Its total error is against the "
        "script's own torch reference."
    )
    OWN_KEYS = (
        ("↑↓", "op", "Go to another op or group"),
        ("h l", "fold", "Fold or unfold a group"),
        ("/", "search", "List only the ops that match; esc lists all again"),
        ("enter", "script", "Show the script at this op's line"),
        ("z", "", "Fold or unfold every group"),
        ("b", "break", "Break at this op's line of the script"),
    )

    def sheet(self, width: int, height: int) -> Sheet:
        return OpsView(self.scene, self.debugger.listing, self.debugger.breakpoints, width, self.scheme).sheet(height)

    def picked(self, item: Group | int) -> None:
        listing = self.debugger.listing
        if not listing.query:
            # Rows must not fold away under the user's hand.
            listing.opened |= dict.fromkeys(listing.groups_in_use(self.scene), True)
        listing.heading = item if isinstance(item, Group) else None
        self.debugger.show(op_start(self.scene, item.ops[0] if isinstance(item, Group) else item))

    def turn_page(self, direction: int) -> None:
        self.move(direction * self.page_rows)

    def sideways(self, direction: int, controls: Controls) -> None:
        listing = self.debugger.listing
        selected, around = listing.selected(self.scene), listing.groups_in_use(self.scene)
        if isinstance(selected, Group) and listing.is_open(self.scene, selected) != (direction > 0):
            listing.opened[selected] = direction > 0
        elif direction > 0:
            self.move(1 if isinstance(selected, Group) else 0)
        elif around and not listing.query:
            self.picked(around[-1])
            listing.opened[around[-1]] = False

    def fold(self) -> None:
        listing = self.debugger.listing
        groups = [item for item in listing.items(self.scene) if isinstance(item, Group)]
        listing.all_open, listing.opened = not any(listing.is_open(self.scene, group) for group in groups), {}
        if not listing.all_open and not listing.query and (around := groups_around(self.scene)):
            listing.heading = around[0]
            self.debugger.jump(op_start(self.scene, around[0].ops[0]))

    def enter(self, controls: Controls) -> None:
        listing = self.debugger.listing
        if isinstance(selected := listing.selected(self.scene), Group):
            listing.opened[selected] = not listing.is_open(self.scene, selected)
        else:
            self.debugger.show(self.scene.but(role=SCRIPT))
            self.debugger.panes.activate("kernels")

    def set_breakpoint(self, controls: Controls) -> None:
        controls.breakpoints.toggle_line(LineBreak(self.scene.op.line))
