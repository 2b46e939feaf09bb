"""A sheet is what a pane shows: styled rows, and what a click on each part of them picks."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from views.text import plain

PLAIN = Style()


class Row:
    def __init__(self, text: str = "", style: Style = PLAIN, pick: Any = None) -> None:
        self.segments: list[Segment] = []
        self.width = 0
        self._pick = pick  # A click on no other part of the row picks this.
        self._picks: list[tuple[int, int, Any]] = []
        self.add(text, style)

    def add(self, text: str, style: Style = PLAIN, pick: Any = None) -> "Row":
        if not text.isprintable():
            text = plain(text).replace("\n", " ").expandtabs(4)
        if text:
            start, self.width = self.width, self.width + cell_len(text)
            self.segments.append(Segment(text, style))
            if pick is not None:
                self._picks.append((start, self.width, pick))
        return self

    def join(self, other: "Row") -> "Row":
        spans = [*other._picks, (0, other.width, other._pick)]
        self._picks += [(self.width + start, self.width + end, pick) for start, end, pick in spans if pick is not None]
        self.segments += other.segments
        self.width += other.width
        return self

    def fitted(self, width: int, under: Style | None = None) -> "Row":
        """Exactly this wide, on the background `under`."""
        row, width, segments = Row(pick=self._pick), max(width, 0), self.segments
        row._picks = [(start, min(end, width), pick) for start, end, pick in self._picks]
        if self.width > width:
            segments = [*Segment.adjust_line_length(segments, width - 1, PLAIN), Segment("…", PLAIN)] if width else []
        elif self.width < width:
            segments = [*segments, Segment(" " * (width - self.width), PLAIN)]
        row.segments, row.width = list(Segment.apply_style(segments, under)), width
        return row

    def part(self, start: int, end: int) -> "Row":
        row = Row()
        row.segments, row.width = list(Segment.divide(self.segments, [start, end]))[-1], end - start
        return row

    def pick_at(self, column: int) -> Any:
        return next((pick for start, end, pick in self._picks if start <= column < end), self._pick)

    @property
    def text(self) -> str:
        return "".join(segment.text for segment in self.segments)


@dataclass(frozen=True)
class LazyRows:
    """Rows that are made only when they come into view."""

    count: int
    make: Callable[[int], Row]

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, number: int) -> Row:
        return self.make(number)


@dataclass
class Sheet:
    rows: list[Row] | LazyRows
    title: str = ""
    caption: str = ""
    anchor: range = range(0)  # The rows to bring into view.
    footer: list[Row] = field(default_factory=list)  # It stays in view while the rows scroll.
    choices: Sequence[Any] = ()  # What up and down pick among.
    chosen: int = -1


@lru_cache(maxsize=4096)
def wrap(text: str, width: int) -> list[str]:
    width, lines = max(width, 1), plain(text).split("\n")
    parts = (textwrap.wrap(line, width, break_on_hyphens=False, break_long_words=False) or [""] for line in lines)
    return [piece for own in parts for part in own for piece in _folded(part, width)]


def paragraph(text: str, width: int, style: Style = PLAIN, indent: int = 0, pick: Any = None) -> list[Row]:
    return [Row(" " * indent + line, style, pick) for line in wrap(text, width - indent)] if text else []


def at_most(rows: list[Row], count: int, width: int) -> list[Row]:
    """The first rows, with a mark if there were more."""
    if len(rows) <= count or count < 1:
        return rows[: max(count, 0)]
    return [*rows[: count - 1], Row().join(rows[count - 1]).add(" ").join(rows[count]).add(" " * width).fitted(width)]


def terminal_lines(text: str, width: int) -> list[str]:
    """Folded between words, or else outside numbers. A line that was overwritten has its last state."""
    width, lines = max(width, 1), text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
    lines = [line.rstrip("\r").rpartition("\r")[2].expandtabs() for line in lines]
    return [part for line in lines for part in ([line] if len(line) <= width else _folded(line, width))]


def _folded(line: str, width: int) -> Iterator[str]:
    start = 0
    while len(line) - start > width:
        window = line[start : start + width + 1]
        space = window.rfind(" ", len(window) - len(window.lstrip()))
        cut = space if space > 0 else len(window.rstrip("0123456789.,e-")[:width]) or width
        yield window[:cut]
        start += cut + 1 if space > 0 else cut
    yield line[start:]


def flowed(items: Iterable[Row], width: int, gap: str = "  ") -> list[Row]:
    """Side by side, on as many rows as they need."""
    rows: list[Row] = []
    for item in items:
        if rows and rows[-1].width + len(gap) + item.width <= width:
            rows[-1].add(gap).join(item)
        else:
            rows.append(Row().join(item))
    return rows


def window_start(start: int, size: int, count: int, wanted: range, margin: int = 0) -> int:
    """The least scrolling that brings `wanted` into a window of `size` over `count` things."""
    if wanted:
        margin = max(min(margin, (size - len(wanted)) // 2), 0)
        start = min(max(start, wanted.stop + margin - size), wanted.start - margin)
    return max(min(start, count - size), 0)
