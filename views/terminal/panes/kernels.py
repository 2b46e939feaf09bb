"""The kernels of the cursor's core: their source, their calls and what each waits for."""

from typing import NamedTuple

from engine.events.tables import NONE
from engine.explain.call_text import call_text
from engine.placement.allocator import Line
from views import palette
from views.terminal.colour_scheme import ColourScheme
from views.terminal.highlight import highlighted
from views.terminal.navigation.breakpoints import Breakpoint, LineBreak
from views.terminal.navigation.cursor import SCRIPT
from views.terminal.navigation.scene import Scene
from views.terminal.sheet import Row, Sheet, at_most, flowed, paragraph, window_start

_COLUMN = 46  # The least width for a kernel beside the others.
_NARROW = 80  # Columns.
_ROOMY = 12  # Rows, for a line of status a kernel.
_LIKELY_ADDRESS = 1 << 16


class SourcePick(NamedTuple):
    role: str
    line: Line | None = None
    in_gutter: bool = False


def shown_role(scene: Scene) -> str:
    roles = [*scene.threads, SCRIPT]
    return scene.cursor.role if scene.cursor.role in roles else roles[0]


def current_line(scene: Scene, role: str) -> Line:
    """The call that this step made, even if the kernel's next call blocks."""
    state = scene.threads.get(role)
    if state is None:
        return scene.op.line
    if scene.launch and state is scene.running and not scene.is_deadlocked:
        return scene.launch.events.site_of(state.last_call).line
    return state.line


def can_stop_at(scene: Scene, line: Line) -> bool:
    """Whether an op, or a kernel call of this op, is made at a line."""
    op_lines = scene.remembered("op lines", lambda: {op.line for op in scene.ops})
    call_lines = scene.remembered(
        ("call lines", scene.op.index),
        lambda: {site.line for launch in scene.op.launches for site in launch.events.sites},
    )
    return line in op_lines or line in call_lines


class KernelsView:
    """`browsed` is a line that the user has moved to; `tops` keeps each kernel's scrolling from step to step."""

    def __init__(
        self,
        scene: Scene,
        breakpoints: list[Breakpoint],
        browsed: Line | None,
        tops: dict[str, int],
        scheme: ColourScheme,
    ) -> None:
        self._scene, self._breakpoints, self._browsed, self._tops, self._scheme = (
            scene,
            breakpoints,
            browsed,
            tops,
            scheme,
        )
        self._threads, self._role = scene.threads, shown_role(scene)

    def sheet(self, width: int, height: int) -> Sheet:
        scene, role, threads = self._scene, self._role, self._threads
        where = self._browsed or current_line(scene, role)
        if role == SCRIPT:
            top = at_most(self._statuses(width, 0) + self._op_summary(width), max(height // 2, 1), width)
            return Sheet(top + self._source(role, width, height - len(top)), f"script · {where}".removesuffix(":0"))
        title = f"{scene.launch.name if scene.launch else ''} · core {scene.core}"
        if len(threads) > 1 and width >= _COLUMN * len(threads):
            return Sheet(self._columns(width, height), title)
        top, bottom = self._statuses(width, height), self._call(role, width, height)
        bottom += at_most(self._arguments(role, width), height // 8, width)
        return Sheet(top + self._source(role, width, height - len(top) - len(bottom)) + bottom, title, str(where))

    def _columns(self, width: int, height: int) -> list[Row]:
        each, rows = (width + 1) // len(self._threads) - 1, [Row() for _ in range(height)]
        for number, role in enumerate(self._threads):
            top = [self._status(role), Row(f" {current_line(self._scene, role)}", self._scheme.dim)]
            bottom = self._call(role, each, height) + at_most(self._arguments(role, each), height // 8, each)
            column = top + self._source(role, each, height - len(top) - len(bottom)) + bottom
            for row, part in zip(rows, column, strict=False):
                row.add("│" if number else "", self._scheme.border).join(part.fitted(each))
        return rows

    def _statuses(self, width: int, height: int) -> list[Row]:
        if height >= _ROOMY:
            return [self._status(role) for role in self._threads]
        whole = flowed(map(self._status, self._threads), width)
        return whole if len(whole) < 2 else flowed((self._status(role, True) for role in self._threads), width, " ")

    def _status(self, role: str, brief: bool = False) -> Row:
        scene, scheme, state = self._scene, self._scheme, self._threads[role]
        look, chosen = palette.ROLES[role], role == self._role
        name = look.glyph if brief and not chosen else role
        row = Row("▸" if chosen else " ", scheme.accent, SourcePick(role)).add(
            f"{name} ", scheme.of(look.colour, chosen)
        )
        if state.blocked_on:
            resource = state.blocked_on.resource if brief else state.blocked_on
            verb = ("stuck" if scene.is_deadlocked else "waits") + (" on" if not brief else "")
            return row.add(f"{verb} {resource}", scheme.error if scene.is_deadlocked else scheme.of(palette.ORANGE))
        if state.done:
            return row.add("done", scheme.dim)
        ended = scene.launch is not None and scene.step == scene.launch.last_step
        status = (
            ("stuck" if scene.is_deadlocked else "stopped") if ended else "ran" if state is scene.running else "ready"
        )
        return row.add(status).add("" if brief else f" · call {state.made:,}/{state.total:,}", scheme.dim)

    def _call(self, role: str, width: int, height: int) -> list[Row]:
        scene, state, scheme = self._scene, self._threads[role], self._scheme
        assert scene.launch is not None
        waiting = state.blocked_on and (state is not scene.running or scene.is_deadlocked)
        call = state.next_call if waiting or not state.made else state.last_call
        if call == NONE:
            return [Row("makes no call", scheme.dim)]
        label = "in  " if waiting else "did " if state.made else "next "
        style = scheme.bold if state is scene.running else scheme.text
        room = width - len(label)
        text = call_text(scene.chip, scene.launch.events.call(call))
        rows = at_most(paragraph(text, room, style), 1 + height // 7, room)
        return [Row(" " * len(label) if number else label, scheme.dim).join(row) for number, row in enumerate(rows)]

    def _arguments(self, role: str, width: int) -> list[Row]:
        thread = self._threads[role].thread
        words = thread.runtime_args
        text = "args " + (" ".join(f"{word:#x}" if word >= _LIKELY_ADDRESS else str(word) for word in words) or "none")
        constants = " ".join(f"{name}={value}" for name, value in thread.constants.items())
        return paragraph(f"{text} · {constants}" if constants else text, width, self._scheme.dim)

    def _op_summary(self, width: int) -> list[Row]:
        scene, scheme, op = self._scene, self._scheme, self._scene.op
        if not scene.recording.ops:
            return []
        reason = ""
        if op.dropped:
            reason = "its steps were dropped to save memory"
        elif not self._threads:
            reason = f"core {scene.core} is idle" if scene.launch and scene.launch.events.cores else "no kernel runs"
        rows = paragraph(f"{op.name}({op.arguments})" + (f": {reason}" if reason else ""), width, scheme.dim)
        return paragraph(" ".join((op.error or "").split()), width, scheme.error) + rows

    def _source(self, role: str, width: int, height: int) -> list[Row]:
        scene, scheme, current = self._scene, self._scheme, current_line(self._scene, role)
        browsed = self._browsed if role == self._role else None
        file, wanted = browsed or current
        lines, height = highlighted(scene.recording.sources.get(file, "")), max(height, 0)
        if not scene.recording.sources.get(file):
            return ([Row(" The recording has no source for this.", scheme.dim)] + [Row()] * height)[:height]
        top = self._tops.get(role, -height)
        if not top - 1 <= wanted - 1 <= top + height:
            top = wanted - 1 - height // 2
        top = self._tops[role] = window_start(top, height, len(lines), range(wanted - 1, wanted), 2)
        rows: list[Row] = []
        for number, pieces in enumerate(lines[top : top + height], top + 1):
            line = Line(file, number)
            gutter = self._gutter(
                role, line, len(str(len(lines))), "▶" if line == current else ("›" if line == browsed else "")
            )
            code, room = _code(pieces, width < _NARROW, scheme), width - gutter.width
            is_hot = line == current and role == self._role
            under = scheme.current if is_hot else scheme.selected if line in (current, browsed) else None
            # The line that matters is folded rather than cut.
            if number == wanted and code.width > room > 0 and len(rows) + 1 < height:
                cut = max(code.text.rfind(" ", room // 2, room), code.text.rfind("(", room // 2, room)) + 1 or room
                rest = Row(" " * (gutter.width + 2), pick=SourcePick(role, line)).join(code.part(cut, code.width))
                rows += [gutter.join(code.part(0, cut)).fitted(width, under), rest.fitted(width, under)]
            else:
                rows.append(gutter.join(code).fitted(width, under))
        return (rows + [Row()] * height)[:height]

    def _gutter(self, role: str, line: Line, digits: int, marker: str) -> Row:
        scheme, pick = self._scheme, SourcePick(role, line, in_gutter=True)
        row = Row(pick=SourcePick(role, line)).add(
            "●" if LineBreak(line) in self._breakpoints else " ", scheme.error, pick
        )
        row.add(f"{line.number:>{digits}}", scheme.text if can_stop_at(self._scene, line) else scheme.border, pick)
        return row.add(marker.ljust(2), scheme.accent)


def _code(pieces: list[tuple[str, str | None]], is_narrow: bool, scheme: ColourScheme) -> Row:
    """A narrow pane has half the indentation."""
    row = Row()
    for text, colour in pieces:
        indent = 0 if row.width or not is_narrow else len(text) - len(text.lstrip())
        row.add(text[indent // 2 :], scheme.of(colour) if colour else scheme.text)
    return row
