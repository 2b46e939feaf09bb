"""Syntax colours for Python and C++ source. A line is coloured when it is first shown, since a header may be long."""

import keyword
import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import accumulate
from operator import itemgetter
from typing import Any

from engine.sources import is_cpp_file
from views import palette
from views.text import plain

Pieces = list[tuple[str, str | None]]
_PYTHON_COMMENT, _CPP_COMMENT = r"#[^\n]*", r"//[^\n]*|/\*(?s:.*?)\*/"
_QUOTED = r'"(?:\\.|[^"\\\n])*"'
_PYTHON_STRING = rf"""\"\"\"(?s:.*?)\"\"\"|'''(?s:.*?)'''|{_QUOTED}|'(?:\\.|[^'\\\n])*'"""
_CPP_STRING = rf"{_QUOTED}|'(?:\\.|[^'\\\n])'"
_PYTHON_TEXTS, _CPP_TEXTS = f"{_PYTHON_COMMENT}|{_PYTHON_STRING}", f"{_CPP_COMMENT}|{_CPP_STRING}"
_PYTHON = re.compile(
    f"(?P<comment>{_PYTHON_COMMENT})|(?P<string>{_PYTHON_STRING})"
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
    rf"(?P<comment>{_CPP_COMMENT})|(?P<string>{_CPP_STRING}|(?<=#include )<[^>\n]*>)"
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


class Highlighted(Sequence[Pieces]):
    """For each line, its pieces of text and their colours."""

    def __init__(self, source: str, in_cpp: bool) -> None:
        self._source = source.replace("\r\n", "\n").expandtabs(4).removesuffix("\n")
        self._tokens, texts = (_CPP, _CPP_TEXTS) if in_cpp else (_PYTHON, _PYTHON_TEXTS)
        self._starts = list(accumulate((len(line) + 1 for line in self._source.split("\n")), initial=0))
        # The comments and strings that run over several lines.
        self._long = [(0, 0), *(text.span() for text in re.finditer(texts, self._source) if "\n" in text.group())]
        self._line = cache(self._pieces)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, numbers: Any) -> Any:
        chosen = range(len(self))[numbers]
        return list(map(self._line, chosen)) if isinstance(chosen, range) else self._line(chosen)

    def _pieces(self, number: int) -> Pieces:
        reached, end = self._starts[number], self._starts[number + 1] - 1
        opening, closing = self._long[bisect_right(self._long, reached, key=itemgetter(0)) - 1]
        pieces: Pieces = []
        for token in self._tokens.finditer(self._source, opening if reached < closing else reached):
            if token.start() >= end:
                break
            start, stop = max(token.start(), reached), min(token.end(), end)
            pieces += [(self._source[reached:start], None), (self._source[start:stop], _COLOURS[token.lastgroup or ""])]
            reached = stop
        return [(plain(text), colour) for text, colour in [*pieces, (self._source[reached:end], None)] if text]


@lru_cache(maxsize=64)
def highlighted(file: str, source: str) -> Highlighted:
    return Highlighted(source, is_cpp_file(file))
