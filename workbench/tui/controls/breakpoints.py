"""Setting and clearing breakpoints and watchpoints."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from engine.placement.allocator import Line
from engine.sources import is_cpp_file
from views.terminal.navigation import conditions, goto
from views.terminal.navigation.breakpoints import CB_EVENTS, Breakpoint, CbBreak, FindingBreak, Watch, watch_on_cell
from views.terminal.navigation.line_breaks import LineBreak, nearest_stop
from workbench.tui.controls.control import Control
from workbench.tui.dialogs import Menu, Prompt

_LINE_EXAMPLES = (
    ("reader.cpp:31", "every visit to a line"),
    ("reader.cpp:31 if i == 3 && n > 0", "on locals, or the call's arguments"),
    ("reader.cpp:31 if core == (2,0)", "on the core; also core.x and core.y"),
    ("compute.cpp:40 if thread == pack", "on the thread: unpack, math or pack"),
    ("model.py:22 if layer == 5", "on the counters of the script's loops"),
)


class BreakpointControl(Control):
    def toggle(self, breakpoint: Breakpoint) -> None:
        if self.debugger.toggle(breakpoint):
            self.debugger.say(f"Set: {breakpoint}. c runs on to it, C runs back.")
        else:
            self.debugger.say(f"Cleared: {breakpoint}.")

    def _at(self, line: Line) -> list[LineBreak]:
        return [one for one in self.debugger.breakpoints if isinstance(one, LineBreak) and one.line == line]

    def toggle_line(self, wanted: LineBreak) -> None:
        """It clears the line's breakpoint, whatever its condition."""
        if present := self._at(wanted.line):
            self.toggle(present[0])
        else:
            self._set_line(wanted)

    def _set_line(self, wanted: LineBreak) -> None:
        def place(line: Line) -> None:
            for old in self._at(line):
                self.debugger.breakpoints.remove(old)
            self.toggle(replace(wanted, line=line))
            if line != wanted.line:
                self.debugger.say(f"Set at {line}, the next line that has a step. c runs on to it, C runs back.")

        if is_cpp_file(wanted.line.file):
            self.background.ask(lambda scene: nearest_stop(scene, wanted.line), place)
        else:
            place(wanted.line)

    def ask_for_line(self, line: Line) -> None:
        present = next((one.condition for one in self._at(line)), "")
        self.screen.ask(Prompt("Break at", self._break_at, _LINE_EXAMPLES, f"{line} if {present}", is_offered=False))

    def _break_at(self, text: str) -> str | None:
        if not (found := re.fullmatch(r"(?:(.*?):)?(\d{1,9})(?:\s+if\b\s*(.*))?", text.strip())):
            return "Type a file and a line, and then a condition after if."
        try:
            line, condition = goto.line_from(self.scene, found[1] or "", int(found[2])), found[3] or ""
            if condition:
                conditions.parse(condition)
        except (goto.NoSuchPlace, conditions.BadCondition) as problem:
            return str(problem)
        self._set_line(LineBreak(line, condition))
        return None

    def watch_cell(self) -> None:
        if (watch := watch_on_cell(self.scene)) is None:
            self.debugger.say("Only a cell on the device can be watched.")
        else:
            self.toggle(watch)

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
