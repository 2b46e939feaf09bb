"""A table of keys is the one source of what a screen's keys do, its help and its command palette."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from views.terminal.colour_scheme import ColourScheme
from views.terminal.sheet import Row

Owner = TypeVar("Owner")
_SHOWN = {"left": "←", "right": "→", "up": "↑", "down": "↓", "escape": "esc", "pageup": "pgup", "pagedown": "pgdn"}


@dataclass(frozen=True)
class Key(Generic[Owner]):
    keys: str  # Characters or Textual's names, between spaces.
    does: str
    run: Callable[[Owner], object]

    @property
    def shown(self) -> str:
        return re.sub(r"[a-z]+", lambda word: _SHOWN.get(word[0], word[0]), self.keys)


KeyTable = dict[str, Sequence[Key[Any]]]  # The keys under each heading.


def keys_in(table: KeyTable) -> list[Key[Any]]:
    return [key for keys in table.values() for key in keys]


def hints_row(
    hints: Iterable[tuple[str, str]], last: Sequence[tuple[str, str]], width: int, scheme: ColourScheme
) -> Row:
    """As many of `hints` as leave room for `last`."""
    shown, room = [], width - sum(len(keys) + len(does) + 3 for keys, does in last) + 1
    for keys, does in hints:
        if (size := len(keys) + len(does) + 3) <= room:
            shown.append((keys, does))
            room -= size
    row = Row()
    for keys, does in (*shown, *last):
        row.add(f"{'  ' if row.width else ' '}{keys}", scheme.accent).add(f" {does}", scheme.dim)
    return row
