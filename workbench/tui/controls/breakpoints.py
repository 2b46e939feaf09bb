"""Setting and clearing breakpoints and watchpoints."""

from collections.abc import Callable
from functools import partial

from views.terminal.navigation import goto
from views.terminal.navigation.breakpoints import CB_EVENTS, Breakpoint, CbBreak, FindingBreak, Watch
from views.terminal.navigation.locations import cell_name
from workbench.tui.controls.control import Control
from workbench.tui.dialogs import Menu, Prompt


class BreakpointControl(Control):
    def toggle(self, breakpoint: Breakpoint) -> None:
        if self.debugger.toggle(breakpoint):
            self.debugger.say(f"Set: {breakpoint}. c runs on to it, C runs back.")
        else:
            self.debugger.say(f"Cleared: {breakpoint}.")

    def watch_cell(self) -> None:
        if (element := self.scene.element) is None:
            self.debugger.say("Only a cell on the device can be watched.")
        else:
            self.toggle(Watch(element.address, element.dtype.itemsize, cell_name(self.scene)))

    def _entry(self, breakpoint: Breakpoint) -> tuple[str, Callable[[], object]]:
        verb = "Clear" if breakpoint in self.debugger.breakpoints else "Set"
        return f"{verb}: {breakpoint}", partial(self.toggle, breakpoint)

    def choose_cb_event(self, cb: int) -> None:
        self.screen.ask(Menu("Break on", [self._entry(CbBreak(cb, event)) for event in CB_EVENTS]))

    def manage(self) -> None:
        listed = dict.fromkeys([*self.debugger.breakpoints, FindingBreak()])
        entries = [("Watch an address…", self._ask_for_address), *map(self._entry, listed)]
        self.screen.ask(Menu("Breakpoints", entries))

    def _ask_for_address(self) -> None:
        self.screen.ask(Prompt("Watch the byte at", self._watch_address, goto.PLACES[-1:]))

    def _watch_address(self, text: str) -> str | None:
        try:
            address = goto.address_from(self.scene, text)
        except goto.NoSuchPlace as problem:
            return str(problem)
        self.toggle(Watch(address, 1, self.scene.chip.address_name(address)))
        return None
