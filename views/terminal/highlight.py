"""Syntax colours for Python and C++ source. One pass of one pattern is quick enough to run between two key presses."""

import keyword
import re
from functools import lru_cache

from views import palette
from views.text import plain

_PYTHON = re.compile(
    r"(?P<comment>#[^\n]*)"
    r"""|(?P<string>(?s:\"{3}.*?\"{3}|'{3}.*?'{3})|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
    rf"|(?P<keyword>\b(?:{'|'.join(keyword.kwlist)})\b)"
    r"|(?P<constant>\b(?:\d[\w.]*|[A-Z][A-Z\d_]+\b))"
    r"|(?P<call>\b\w+(?=\())"
)
_CPP_KEYWORDS = (
    "alignas auto bool break case char class const consteval constexpr continue decltype default do double else enum "
    "extern false float for goto if inline int long namespace nullptr private public return short signed sizeof static "
    r"static_assert struct switch template this true typedef typename union unsigned using void volatile while \w+_cast"
)
_CPP = re.compile(
    r"(?P<comment>//[^\n]*|(?s:/\*.*?\*/))"
    r"""|(?P<string>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|(?<=#include )<[^>\n]*>)"""
    rf"|(?P<keyword>#[ \t]*\w+|\b(?:{_CPP_KEYWORDS.replace(' ', '|')}|u?int\d+_t|size_t)\b)"
    r"|(?P<constant>\b(?:\d[\w.']*|[A-Z][A-Z\d_]+\b))"
    r"|(?P<call>\b\w+(?=(?:<[\w\s,:]*>)?\())"
)
_COLOURS = {
    "comment": palette.GREY,
    "string": palette.GREEN,
    "keyword": palette.PURPLE,
    "constant": palette.ORANGE,
    "call": palette.SKY,
}


def is_cpp(file: str) -> bool:
    return file.endswith((".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".inl", ".inc"))


@lru_cache(maxsize=64)
def highlighted(file: str, source: str) -> list[list[tuple[str, str | None]]]:
    """For each line, its pieces of text and their colours."""
    source, reached = plain(source).expandtabs(4).removesuffix("\n"), 0
    lines: list[list[tuple[str, str | None]]] = [[]]

    def add(text: str, colour: str | None) -> None:
        first, *rest = text.split("\n")
        lines[-1].append((first, colour))
        lines.extend([(part, colour)] for part in rest)

    for token in (_CPP if is_cpp(file) else _PYTHON).finditer(source):
        add(source[reached : token.start()], None)
        add(token.group(), _COLOURS[token.lastgroup or ""])
        reached = token.end()
    add(source[reached:], None)
    return lines
