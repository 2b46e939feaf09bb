"""Lets tilescope write to a stream whose encoding lacks some of its signs, as ASCII does."""

import codecs
import io
from collections.abc import Callable
from functools import partial

_PREFIX = "tilescope-"
_SIGNS = {"→": "->", "←": "<-", "↑": "^", "↓": "v", "…": "...", "×": "x", "·": "|", "−": "-", "–": "-", "∞": "inf"}
_SIGNS |= {
    "✗": "x",
    "✓": "+",
    "⚠": "!",
    "›": ">",
    "‹": "<",
    "▸": ">",
    "▶": ">",
    "◀": "<",
    "●": "*",
    "○": "o",
    "ⁿ": "^n",
}
_SIGNS |= dict.fromkeys("─━┄┈", "-") | dict.fromkeys("│┃┊⋮", "|") | dict.fromkeys("┼├┣╭╮╯╰┌┏┓┗┛╋╂┿", "+")
_SIGNS |= dict.fromkeys("█■▪◆▓▣", "#")


def spell_out_signs(*streams: object) -> None:
    for stream in streams:
        if isinstance(stream, io.TextIOWrapper) and not (errors := stream.errors or "strict").startswith(_PREFIX):
            codecs.register_error(_PREFIX + errors, partial(_spelled, codecs.lookup_error(errors)))
            stream.reconfigure(errors=_PREFIX + errors)


def own_errors(stream: object) -> str:
    """How the stream would treat them in plain Python, which is what a script expects."""
    return (getattr(stream, "errors", None) or "strict").removeprefix(_PREFIX)


def _spelled(usual: Callable[..., tuple[str | bytes, int]], error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    error.end = error.start + 1
    if sign := _SIGNS.get(error.object[error.start]):
        return sign, error.end
    try:
        return usual(error)
    except UnicodeError:
        return codecs.backslashreplace_errors(error)
