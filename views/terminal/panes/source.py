"""A window on a file of source, with its line numbers, its breakpoints and the line that is running."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from engine.placement.allocator import Line
from views.terminal.colour_scheme import ColourScheme
from views.terminal.highlight import highlighted
from views.terminal.sheet import Row, window_start

_NARROW = 80  # A pane of fewer columns has half the indentation.


class SourcePick(NamedTuple):
    role: str
    line: Line | None = None
    in_gutter: bool = False


@dataclass
class SourceView:
    """`tops` keeps each thread's scrolling from step to step, and `marks` has the glyph of each breakpoint."""

    source_of: Callable[[str], str]
    marks: dict[Line, str]
    can_stop_at: Callable[[Line], bool]
    tops: dict[str, int]
    scheme: ColourScheme

    def rows(self, role: str, current: Line, browsed: Line | None, is_lit: bool, width: int, height: int) -> list[Row]:
        scheme, (file, wanted), height = self.scheme, browsed or current, max(height, 0)
        if not (source := self.source_of(file)):
            return ([Row(f" The recording has no source for {current}.", scheme.dim)] + [Row()] * height)[:height]
        lines, top = highlighted(file, source), self.tops.get(role, -height)
        if not top - 1 <= wanted - 1 <= top + height:
            top = wanted - 1 - height // 2
        top = self.tops[role] = window_start(top, height, len(lines), range(wanted - 1, wanted), 2)
        rows: list[Row] = []
        for number, pieces in enumerate(lines[top : top + height], top + 1):
            line = Line(file, number)
            marker = "▶" if line == current else "›" if line == browsed else ""
            gutter = self._gutter(role, line, len(str(len(lines))), marker)
            code, room = self._code(pieces, width), width - gutter.width
            under = scheme.current if line == current and is_lit else scheme.selected if marker else None
            # The line that matters is folded rather than cut.
            if number == wanted and code.width > room > 0 and len(rows) + 1 < height:
                cut = max(code.text.rfind(" ", room // 2, room), code.text.rfind("(", room // 2, room)) + 1 or room
                rest = Row(" " * (gutter.width + 2), pick=SourcePick(role, line)).join(code.part(cut, code.width))
                rows += [gutter.join(code.part(0, cut)).fitted(width, under), rest.fitted(width, under)]
            else:
                rows.append(gutter.join(code).fitted(width, under))
        return (rows + [Row()] * height)[:height]

    def _gutter(self, role: str, line: Line, digits: int, marker: str) -> Row:
        scheme, pick = self.scheme, SourcePick(role, line, in_gutter=True)
        row = Row(pick=SourcePick(role, line)).add(self.marks.get(line, " "), scheme.error, pick)
        row.add(f"{line.number:>{digits}}", scheme.text if self.can_stop_at(line) else scheme.border, pick)
        return row.add(marker.ljust(2), scheme.accent)

    def _code(self, pieces: list[tuple[str, str | None]], width: int) -> Row:
        row = Row()
        for text, colour in pieces:
            indent = 0 if row.width or width >= _NARROW else len(text) - len(text.lstrip())
            row.add(text[indent // 2 :], self.scheme.of(colour) if colour else self.scheme.text)
        return row
