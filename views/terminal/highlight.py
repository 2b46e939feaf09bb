"""Syntax colours for Python source. One pass of one pattern is quick enough to run between two key presses."""

import keyword
import re
from functools import lru_cache

from views import palette
from views.text import plain

_TOKEN = re.compile(
    r"(?P<comment>#[^\n]*)"
    r"""|(?P<string>(?s:\"{3}.*?\"{3}|'{3}.*?'{3})|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
    rf"|(?P<keyword>\b(?:{'|'.join(keyword.kwlist)})\b)"
    r"|(?P<constant>\b(?:\d[\w.]*|[A-Z][A-Z\d_]+\b))"
    r"|(?P<call>\b\w+(?=\())"
)
_COLOURS = {
    "comment": palette.GREY,
    "string": palette.GREEN,
    "keyword": palette.PURPLE,
    "constant": palette.ORANGE,
    "call": palette.SKY,
}


@lru_cache(maxsize=64)
def highlighted(source: str) -> list[list[tuple[str, str | None]]]:
    """For each line, its pieces of text and their colours."""
    source, reached = plain(source).expandtabs(4).removesuffix("\n"), 0
    lines: list[list[tuple[str, str | None]]] = [[]]

    def add(text: str, colour: str | None) -> None:
        first, *rest = text.split("\n")
        lines[-1].append((first, colour))
        lines.extend([(part, colour)] for part in rest)

    for token in _TOKEN.finditer(source):
        add(source[reached : token.start()], None)
        add(token.group(), _COLOURS[token.lastgroup or ""])
        reached = token.end()
    add(source[reached:], None)
    return lines
