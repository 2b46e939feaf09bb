"""A table of keys is the one source of a screen's bindings, its help, its command palette and docs/keys.md."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from textual.binding import Binding, BindingType
from textual.screen import Screen

from views.terminal.ink import Ink
from views.terminal.sheet import Row
from workbench.tui.widgets import RowsView

Owner = TypeVar("Owner")
_SHOWN = {"left": "←", "right": "→", "up": "↑", "down": "↓", "comma": ",", "plus": "+"}
_SHOWN |= {"escape": "esc", "pageup": "pgup", "pagedown": "pgdn"}


@dataclass(frozen=True)
class Key(Generic[Owner]):
    keys: str  # Textual's names, between spaces
    does: str
    run: Callable[[Owner], object]

    @property
    def shown(self) -> str:
        return " ".join("+".join(_SHOWN.get(part, part) for part in key.split("+")) for key in self.keys.split())


KeyTable = dict[str, Sequence[Key[Any]]]  # by heading


def keys_in(table: KeyTable) -> list[Key[Any]]:
    return [key for keys in table.values() for key in keys]


def bindings_of(table: KeyTable) -> list[BindingType]:
    """With priority, so that keys typed ahead take effect in the order typed."""
    return [
        Binding(name, f"run({number})", key.does, priority=True)
        for number, key in enumerate(keys_in(table))
        for name in key.keys.split()
    ]


class KeyedScreen(Screen[None]):
    """A subclass sets KEYS, and BINDINGS to bindings_of(KEYS)."""

    KEYS: ClassVar[KeyTable] = {}
    DEFAULT_CSS = "KeyedScreen { overflow: hidden hidden; }"

    async def action_run(self, number: int) -> None:
        result = keys_in(self.KEYS)[number].run(self)
        if inspect.isawaitable(result):
            await result

    def redraw(self) -> None:
        for view in self.query(RowsView):
            view.redraw()


def hints_row(hints: Iterable[tuple[str, str]], last: Sequence[tuple[str, str]], width: int, ink: Ink) -> Row:
    """As many of `hints` as leave room for `last`."""
    shown, room = [], width - sum(len(keys) + len(does) + 3 for keys, does in last) + 1
    for keys, does in hints:
        if (size := len(keys) + len(does) + 3) <= room:
            shown.append((keys, does))
            room -= size
    row = Row()
    for keys, does in (*shown, *last):
        row.add(f"{'  ' if row.width else ' '}{keys}", ink.accent).add(f" {does}", ink.dim)
    return row
