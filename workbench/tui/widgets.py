"""Widgets that show rows. Only the lines that have changed are sent to the terminal."""

from collections.abc import Callable
from typing import Any

from rich.segment import Segment
from textual import events
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from views.terminal.colour_scheme import ColourScheme
from views.terminal.frame import framed
from views.terminal.sheet import Row, Sheet, window_start
from workbench.tui.themes import scheme_of

_WHEEL_ROWS = 3
_LEAST_WIDTH, _LEAST_HEIGHT = 12, 3


class RowsView(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[Row] = []
        self._strips: dict[int, Strip] = {}
        self._drawn_for: tuple[Size, ColourScheme] | None = None

    @property
    def scheme(self) -> ColourScheme:
        return scheme_of(self.app)

    def draw(self, width: int, height: int) -> list[Row]:
        raise NotImplementedError

    def picked(self, pick: Any) -> None:
        """Something was clicked."""

    def place(self, region: Region | None) -> None:
        """At a region of the screen, or nowhere."""
        self.display = region is not None
        if region is not None:
            self.styles.offset, (self.styles.width, self.styles.height) = region.offset, region.size
        self._invalidate()

    def redraw(self) -> None:
        if self._drawn_for != (self.size, self.scheme):
            self._invalidate()
            return
        before, self._rows = self._rows, self._fitted_rows()
        for y, (old, new) in enumerate(zip(before, self._rows, strict=True)):
            if old.segments != new.segments:
                self._strips.pop(y, None)
                self.refresh(Region(0, y, self.size.width, 1))

    def _invalidate(self) -> None:
        """Draw again, but not before it is needed."""
        self._drawn_for = None
        self.refresh()

    def _fitted_rows(self) -> list[Row]:
        width, height = self.size
        rows = self.draw(width, height)[:height]
        rows += [Row()] * (height - len(rows))
        return [row if row.width == width else row.fitted(width) for row in rows]

    def _current_rows(self) -> list[Row]:
        if self._drawn_for != (self.size, self.scheme):
            self._rows, self._strips, self._drawn_for = self._fitted_rows(), {}, (self.size, self.scheme)
        return self._rows

    def render_lines(self, crop: Region) -> list[Strip]:
        """Rows come fully styled, so Textual's borders, padding and filters are skipped: they took half of a frame."""
        rows, base = self._current_rows(), self.scheme.base
        for y in crop.line_range:
            if y not in self._strips:
                row = rows[y] if y < len(rows) else Row()
                self._strips[y] = Strip(Segment.apply_style(Segment.simplify(row.segments), base), row.width)
        return [self._strips[y].crop(crop.x, crop.right) for y in crop.line_range]

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self.pick_under(event)

    def pick_under(self, event: events.MouseEvent) -> None:
        rows = self._current_rows()
        if event.button == 1 and 0 <= event.y < len(rows) and (pick := rows[event.y].pick_at(event.x)) is not None:
            self.picked(pick)


class Bar(RowsView):
    """Rows from a function of the width and the height."""

    def __init__(self, rows: Callable[[int, int], list[Row]], on_pick: Callable[[Any], None] | None = None) -> None:
        super().__init__()
        self._make_rows, self._on_pick = rows, on_pick

    def draw(self, width: int, height: int) -> list[Row]:
        return self._make_rows(width, height)

    def picked(self, pick: Any) -> None:
        if self._on_pick:
            self._on_pick(pick)


class SheetView(RowsView):
    """A sheet in a frame. It scrolls to the sheet's anchor when that moves."""

    def __init__(self, label: str) -> None:
        super().__init__()
        self.label, self.is_lit = label, False
        self._top, self._last_anchor = 0, (range(0), 0)

    def sheet(self, width: int, height: int) -> Sheet:
        raise NotImplementedError

    def draw(self, width: int, height: int) -> list[Row]:
        if width < _LEAST_WIDTH or height < _LEAST_HEIGHT:
            return []
        sheet = self.sheet(width - 2, height - 2)
        room = max(height - 2 - len(sheet.footer), 1)
        wanted = sheet.anchor if (sheet.anchor, room) != self._last_anchor else range(0)
        self._top, self._last_anchor = window_start(self._top, room, len(sheet.rows), wanted, 1), (sheet.anchor, room)
        return framed(sheet, self.label, self._top, width, height, self.is_lit, self.scheme)

    @property
    def page_rows(self) -> int:
        return max(self.size.height - 4, 1)

    def _present_sheet(self) -> Sheet:
        return self.sheet(max(self.size.width - 2, _LEAST_WIDTH), max(self.size.height - 2, _LEAST_HEIGHT))

    def text(self) -> str:
        rows = self._present_sheet().rows
        return "".join(f"{rows[number].text.rstrip()}\n" for number in range(len(rows)))

    def rewind(self) -> None:
        self._top = 0

    def scroll_rows(self, rows: int) -> None:
        self._top += rows
        self.redraw()

    def move(self, down: int, across: int = 0) -> None:
        """To a neighbour among the sheet's choices; where it has none, scroll."""
        sheet = self._present_sheet()
        if down and sheet.choices:
            position = max(min(sheet.chosen + down, len(sheet.choices) - 1), 0)
            if position != sheet.chosen:
                self.picked(sheet.choices[position])
                return
        self.scroll_rows(down)

    def turn_page(self, direction: int) -> None:
        self.scroll_rows(direction * self.page_rows)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_rows(_WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_rows(-_WHEEL_ROWS)


class Card(SheetView):
    """A sheet from a function of the width."""

    def __init__(self, label: str, sheet: Callable[[int], Sheet], on_pick: Callable[[Any], None] | None = None) -> None:
        super().__init__(label)
        self._make_sheet, self._on_pick, self.is_lit = sheet, on_pick, True

    def sheet(self, width: int, height: int) -> Sheet:
        return self._make_sheet(width)

    def picked(self, pick: Any) -> None:
        if self._on_pick:
            self._on_pick(pick)
