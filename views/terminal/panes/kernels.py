"""The kernels of the cursor's core: their source, their calls and what each waits for."""

import re
from collections.abc import Collection

from engine.events.log import COMPUTE_PARTS
from engine.events.tables import NONE
from engine.explain.float_bits import with_float
from engine.placement.allocator import Line
from engine.sources import is_cpp_file
from views import palette
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.breakpoints import Breakpoint
from views.terminal.navigation.cursor import SCRIPT
from views.terminal.navigation.line_breaks import LineBreak, kernel_lines, script_lines
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stack import shown_call, shown_level, shown_role, thread_line
from views.terminal.panes.locals import locals_in_brief, named_call_text
from views.terminal.panes.source import SourcePick, SourceView
from views.terminal.sheet import Row, Sheet, at_most, flowed, paragraph

_LEAST_COLUMN = 46  # A kernel needs this width to stand beside others.
_ROWS_A_STATUS = 4  # With this many rows for each thread, each has a line of status to itself.
_LIKELY_ADDRESS = 1 << 16
_WORD = re.compile(r"(?<![\w.-])\d{9,10}(?![\w.])")


def can_stop_at(scene: Scene, line: Line) -> bool:
    """Any line of C++ can hold a breakpoint; one of Python must call an op, or make a kernel call of this op."""
    if is_cpp_file(line.file) or line in script_lines(scene):
        return True
    return not any(len(launch.events.frames) for launch in scene.op.launches) and line in kernel_lines(scene)


class KernelsView:
    """`browsed` is a line that the user has moved to, and `edited` has the files that were saved since the run."""

    def __init__(
        self,
        scene: Scene,
        breakpoints: list[Breakpoint],
        browsed: Line | None,
        tops: dict[str, int],
        scheme: ColourScheme,
        edited: Collection[str] = (),
    ) -> None:
        self._scene, self._browsed, self._scheme, self._edited = scene, browsed, scheme, edited
        self._threads, self._role, self._level = scene.threads, shown_role(scene), shown_level(scene)
        marks = {one.line: "◆" if one.condition else "●" for one in breakpoints if isinstance(one, LineBreak)}
        self._view = SourceView(scene.source, marks, lambda line: can_stop_at(scene, line), tops, scheme)

    def sheet(self, width: int, height: int) -> Sheet:
        scene, role, where = self._scene, self._role, self._browsed or self._level.line
        if self._level.in_script:
            top = at_most(self._statuses(width, 0) + self._op_summary(width), max(height // 2, 1), width)
            source = self._view.rows(SCRIPT, self._level.line, self._browsed, True, width, height - len(top))
            return Sheet(top + source, f"script · {self._place(where)}".removesuffix(":0"), self._level.function)
        title = f"{scene.launch.name if scene.launch else ''} · core {scene.core}"
        if beside := self._side_by_side(width):
            others = flowed((self._status(one) for one in self._threads if one not in beside), width)
            return Sheet(others + self._columns(beside, width, height - len(others)), title)
        top = self._statuses(width, height)
        return Sheet(top + self._thread_rows(role, width, height - len(top), height), title, self._place(where))

    def _place(self, line: Line) -> str:
        return f"{line} (edited since)" if line.file in self._edited else str(line)

    def _side_by_side(self, width: int) -> list[str]:
        """Where five threads do not fit, either the compute kernel's three, or one of those between the other two."""
        roles, parts = list(self._threads), [part for part in COMPUTE_PARTS if part in self._threads]
        if parts and width < _LEAST_COLUMN * len(roles):
            latest = max(parts, key=lambda part: self._threads[part].last_call)
            roles = parts if self._role in parts else [one for one in roles if one == latest or one not in parts]
        return roles if len(roles) > 1 and width >= _LEAST_COLUMN * len(roles) else []

    def _columns(self, roles: list[str], width: int, height: int) -> list[Row]:
        each, rows = (width + 1) // len(roles) - 1, [Row() for _ in range(height)]
        for number, role in enumerate(roles):
            # A long file name loses its start, so that the line's number stays.
            place = self._place(self._line(role))
            place = place if len(place) < each else f"…{place[2 - each :]}"
            top = [self._status(role), Row(f" {place}", self._scheme.dim)]
            for row, part in zip(rows, top + self._thread_rows(role, each, height - 2, height), strict=False):
                row.add("│" if number else "", self._scheme.border).join(part.fitted(each))
        return rows

    def _line(self, role: str) -> Line:
        return self._level.line if role == self._role else thread_line(self._scene, self._threads[role])

    def _thread_rows(self, role: str, width: int, room: int, height: int) -> list[Row]:
        is_shown = role == self._role
        values = locals_in_brief(self._scene, width, self._scheme) if is_shown else []
        bottom = self._call(role, width, height) + at_most(values or self._arguments(role, width), height // 8, width)
        browsed = self._browsed if is_shown else None
        return self._view.rows(role, self._line(role), browsed, is_shown, width, room - len(bottom)) + bottom

    def _statuses(self, width: int, height: int) -> list[Row]:
        if height >= _ROWS_A_STATUS * max(len(self._threads), 3):
            return [self._status(role) for role in self._threads]
        whole = flowed(map(self._status, self._threads), width)
        brief = flowed((self._status(role, True) for role in self._threads), width, " ")
        if len(whole) < 2 or len(brief) < 2 or len(self._threads) <= 3:
            return whole if len(whole) < 2 else brief
        marks = (self._status(role, True) if role == self._role else self._mark(role) for role in self._threads)
        return flowed(marks, width, " ")

    def _mark(self, role: str) -> Row:
        """The least that tells a thread's state: ✓ it is done, ┄ it waits, ✗ it is stuck."""
        state, look = self._threads[role], palette.ROLES[role]
        row = Row(f" {look.glyph}", self._scheme.of(look.colour), SourcePick(role))
        if state.blocked_on:
            return row.add("✗", self._scheme.error) if self._scene.is_deadlocked else row.add("┄")
        return row.add("✓" if state.done else " ", self._scheme.dim)

    def _status(self, role: str, brief: bool = False) -> Row:
        scene, scheme, state = self._scene, self._scheme, self._threads[role]
        look, chosen = palette.ROLES[role], role == self._role
        row = Row("▸" if chosen else " ", scheme.accent, SourcePick(role))
        row.add(f"{look.glyph if brief and not chosen else role} ", scheme.of(look.colour, chosen))
        if state.blocked_on:
            verb, style = ("stuck", scheme.error) if scene.is_deadlocked else ("waits", scheme.of(palette.ORANGE))
            return row.add(f"{verb} {state.blocked_on.resource}" if brief else f"{verb} on {state.blocked_on}", style)
        if state.done:
            return row.add("done", scheme.dim)
        status = "ran" if state is scene.running else "ready"
        if scene.launch is not None and scene.step == scene.launch.last_step:
            status = "stuck" if scene.is_deadlocked else "stopped"
        return row.add(status).add("" if brief else f" · call {state.made:,}/{state.total:,}", scheme.dim)

    def _call(self, role: str, width: int, height: int) -> list[Row]:
        scene, state, scheme = self._scene, self._threads[role], self._scheme
        assert scene.launch is not None
        call, label = shown_call(scene, state), "did "
        if call != state.last_call or call == NONE:
            call, label = state.next_call, "in  " if state.blocked_on else "next "
        if call == NONE:
            return [Row("makes no call", scheme.dim)]
        made, room = scene.launch.events.call(call), width - len(label)
        style = scheme.bold if state is scene.running else scheme.text
        text = paragraph(named_call_text(scene, made) or f"line {made.line.number}", room, style)
        rows = at_most(text, 1 + height // 7, room)
        return [Row(" " * len(label) if number else label, scheme.dim).join(row) for number, row in enumerate(rows)]

    def _arguments(self, role: str, width: int) -> list[Row]:
        thread = self._threads[role].thread
        words = [with_float(word, hex(word) if word >= _LIKELY_ADDRESS else "") for word in thread.runtime_args]
        text = "args " + (" ".join(words) or "none")
        constants = " ".join(f"{name}={value}" for name, value in thread.constants.items())
        constants = _WORD.sub(lambda word: with_float(int(word[0])), constants)
        return paragraph(f"{text} · {constants}" if constants else text, width, self._scheme.dim)

    def _op_summary(self, width: int) -> list[Row]:
        scene, scheme, op = self._scene, self._scheme, self._scene.op
        if not scene.recording.ops:
            return []
        text = f"{op.variable} = {op.name}({op.arguments})".removeprefix(" = ")
        if op.dropped:
            text += ": its steps were dropped; r runs again and keeps them"
        elif not self._threads:
            text += f": core {scene.core} is idle" if scene.launch and scene.launch.events.cores else ": no kernel runs"
        return paragraph(" ".join((op.error or "").split()), width, scheme.error) + paragraph(text, width, scheme.dim)
