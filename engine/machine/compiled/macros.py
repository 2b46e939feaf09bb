"""What a text of C++ defines and mentions, as far as can be told without preprocessing it."""

import re
from collections.abc import Iterable

Macros = dict[str, str]  # The directive that sets each.

_COMMENT = re.compile(rb'//.*|/\*(?s:.*?)\*/|("(?:\\.|[^"\\\n])*")')
_DIRECTIVE = re.compile(rb"#[ \t]*(?:define|undef)[ \t]+(\w+)(?:.*\\\n)*.*")
_CONDITION = re.compile(rb"^[ \t]*#[ \t]*(?:el)?if(?:.*\\\n)*.*", re.MULTILINE)
_LEADING = re.compile(rb'(?:\s*#\s*include\s*(?:<\w+>|["<]api/[\w/.]+[">]))*')
_WORD = re.compile(r"[A-Za-z_]\w*")


def words_in(text: bytes) -> frozenset[str]:
    return frozenset(_WORD.findall(_COMMENT.sub(rb" \1", text).decode("latin-1")))


def tested_in(text: bytes) -> frozenset[str]:
    return words_in(b"\n".join(_CONDITION.findall(text)))


def leading_includes(text: bytes) -> list[str]:
    """The headers of the API that come before any other code."""
    start = _LEADING.match(_COMMENT.sub(rb" \1", text))
    return re.findall(r"api/[\w/.]+", start[0].decode() if start else "")


def defined_in(text: bytes) -> Macros:
    return {found[1].decode(): found[0].decode("latin-1") for found in _DIRECTIVE.finditer(text)}


def defined_by(options: Iterable[str]) -> Macros:
    parts = (option.removeprefix("-D").partition("=") for option in options)
    lines = (f"#define {name} {value if sign else 1}\n" for name, sign, value in parts)
    return defined_in("".join(lines).encode(errors="surrogateescape"))
