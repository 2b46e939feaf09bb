"""The plain-text table of `tilescope list` and `tilescope replay`."""

import shutil
import textwrap
from collections.abc import Sequence

from views.text import plain

_GAP, _NARROWEST = 2, 30


def table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The last column wraps to the terminal's width."""
    widths = [max(len(row[column]) for row in (heading, *rows)) + _GAP for column in range(len(heading) - 1)]
    indent = sum(widths)
    room = max(shutil.get_terminal_size((120, 24)).columns - indent, _NARROWEST)
    lines = []
    for *first, last in (heading, *rows):
        parts = textwrap.wrap(plain(last), room, break_on_hyphens=False)
        start = "".join(cell.ljust(width) for cell, width in zip(first, widths, strict=True))
        lines.append((start + ("\n" + " " * indent).join(parts)).rstrip())
    return "\n".join(lines)
