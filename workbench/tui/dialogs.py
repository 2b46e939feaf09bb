"""Boxes over a screen: a line to type, a list to choose from, the command palette, and help.

They are sheets in one widget that is always there. A Textual screen takes several frames to open, and drops the keys
that are typed meanwhile.
"""

from collections.abc import Callable, Sequence
from typing import Any

from views.terminal.colour_scheme import ColourScheme
from views.terminal.sheet import Row, Sheet, paragraph, window_start, wrap

Table = Sequence[tuple[str, str]]
_PALETTE_ROWS = 14


def _table_rows(table: Table, width: int, scheme: ColourScheme, least: int = 0) -> list[Row]:
    first = min(max([least, *(len(left) for left, _ in table)]) + 2, width // 2)
    return [
        Row(f" {'' if number else left}".ljust(first + 1), scheme.accent).add(line)
        for left, right in table
        for number, line in enumerate(wrap(right, width - first - 1))
    ]


class Dialog:
    label = ""
    is_open = True

    def sheet(self, width: int, scheme: ColourScheme) -> Sheet:
        raise NotImplementedError

    def press(self, key: str) -> bool:
        """A key by its character, or else by Textual's name. False leaves it to scroll or close the box."""
        return False

    def paste(self, text: str) -> None:
        """Text arrived at once."""

    def pick(self, pick: Any) -> None:
        """Something was clicked."""


class Prompt(Dialog):
    """`accept` acts on the text, or else returns what is wrong with it. `complete` gives what might follow it."""

    def __init__(
        self,
        label: str,
        accept: Callable[[str], str | None],
        examples: Table = (),
        text: str = "",
        complete: Callable[[str], str] = lambda text: "",
        is_offered: bool = True,
    ) -> None:
        self.label, self._accept, self._examples, self._complete = label, accept, examples, complete
        self._text, self._caret, self._problem = text, len(text), ""
        self._is_offered = is_offered and bool(text)  # Typing replaces the text.

    def sheet(self, width: int, scheme: ColourScheme) -> Sheet:
        text, caret = self._text, self._caret
        first = window_start(0, width - 4, len(text) + 1, range(caret, caret + 1))
        rest = text[caret:] or self._complete(text)
        line = Row(" › ", scheme.accent).add(text[first:caret], scheme.cursor if self._is_offered else scheme.bold)
        line.add(rest[:1] or " ", scheme.cursor).add(rest[1:], scheme.bold if caret < len(text) else scheme.dim)
        problem = paragraph(self._problem, width, scheme.error, 1) or [Row()]
        rows = [line.fitted(width, scheme.selected), *problem, *_table_rows(self._examples, width, scheme)]
        return Sheet(rows, "", "enter accepts · esc cancels")

    def paste(self, text: str) -> None:
        text = "".join(filter(str.isprintable, text))
        start, end = (0, len(self._text)) if self._is_offered else (self._caret, self._caret)
        self._edit(start, end, text)

    def _edit(self, start: int, end: int, text: str = "") -> None:
        self._text, self._caret = self._text[:start] + text + self._text[end:], start + len(text)

    def press(self, key: str) -> bool:
        text, caret = self._text, self._caret
        moves = {"left": caret - 1, "right": caret + 1, "home": 0, "ctrl+a": 0, "end": len(text), "ctrl+e": len(text)}
        word = len(text[:caret].rstrip().rpartition(" ")[0])
        cuts = {
            "backspace": (caret - 1, caret),
            "delete": (caret, caret + 1),
            "ctrl+u": (0, caret),
            "ctrl+w": (word, caret),
        }
        if key == "enter":
            self._problem = (self._accept(text) if text.strip() else None) or ""
            self.is_open = bool(self._problem)
        elif key in ("tab", "right") and caret == len(text):
            self._edit(caret, caret, self._complete(text))
        elif key in moves:
            self._caret = max(min(moves[key], len(text)), 0)
        elif key in cuts:
            self._edit(max(cuts[key][0], 0), cuts[key][1])
        elif len(key) == 1 or key == "space":
            self.paste(key if len(key) == 1 else " ")
        self._is_offered = False
        return key != "escape"


class Menu(Dialog):
    def __init__(self, label: str, entries: Sequence[tuple[str, Callable[[], object]]]) -> None:
        self.label, self._entries, self._chosen = label, entries, 0

    def sheet(self, width: int, scheme: ColourScheme) -> Sheet:
        chosen = self._chosen
        rows = [
            Row("▸ " if n == chosen else "  ", scheme.accent, n).add(text) for n, (text, _) in enumerate(self._entries)
        ]
        rows[chosen] = rows[chosen].fitted(width, scheme.selected)
        return Sheet(rows, "", "enter chooses · esc cancels", range(chosen, chosen + 1))

    def press(self, key: str) -> bool:
        if key == "enter":
            self.pick(self._chosen)
        direction = {"down": 1, "j": 1, "up": -1, "k": -1}.get(key, 0)
        self._chosen = (self._chosen + direction) % len(self._entries)
        return bool(direction) or key == "enter"

    def pick(self, number: int) -> None:
        self.is_open = False
        self._entries[number][1]()


class Palette(Prompt):
    """Every command, narrowed to those that hold all the words typed."""

    def __init__(self, commands: Sequence[tuple[str, str, Callable[[], object]]]) -> None:
        """Each command is its keys, what it does, and the doing of it."""
        super().__init__("Commands", lambda text: None)
        self._commands, self._chosen = commands, 0

    def _matches(self) -> list[tuple[str, str, Callable[[], object]]]:
        words = self._text.lower().split()
        return [command for command in self._commands if all(word in command[1].lower() for word in words)]

    def sheet(self, width: int, scheme: ColourScheme) -> Sheet:
        matches, chosen = self._matches(), self._chosen
        rows, first = [super().sheet(width, scheme).rows[0]], max(chosen + 1 - _PALETTE_ROWS, 0)
        for number, (keys, does, _) in enumerate(matches[first : first + _PALETTE_ROWS], first):
            row = Row("▸ " if number == chosen else "  ", scheme.accent, number).add(does).fitted(width - len(keys) - 1)
            rows.append(row.add(keys, scheme.accent).fitted(width, scheme.selected if number == chosen else None))
        rows += [Row("  No command has those words.", scheme.dim)] if not matches else []
        return Sheet(rows, "", "type to search · ↑↓ choose · enter runs · esc cancels")

    def _edit(self, start: int, end: int, text: str = "") -> None:
        super()._edit(start, end, text)
        self._chosen = 0

    def press(self, key: str) -> bool:
        if key not in ("enter", "up", "down"):
            return super().press(key)
        if (count := len(self._matches())) and key == "enter":
            self.pick(self._chosen)
        elif count:
            self._chosen = (self._chosen + (1 if key == "down" else -1)) % count
        return True

    def pick(self, number: int) -> None:
        self.is_open = False
        self._matches()[number][2]()


class Help(Dialog):
    label = "help"

    def __init__(self, subject: str, about: str, tables: dict[str, Table]) -> None:
        self._subject, self._about, self._tables = subject, about, tables

    def sheet(self, width: int, scheme: ColourScheme) -> Sheet:
        rows = paragraph(self._about, width - 1, scheme.text, 1)
        least = max(len(keys) for table in self._tables.values() for keys, _ in table)
        for heading, table in self._tables.items():
            if table:
                rows += [Row(), *paragraph(heading, width, scheme.bold, 1), *_table_rows(table, width, scheme, least)]
        return Sheet(rows, self._subject, "↑↓ scroll · esc closes")
