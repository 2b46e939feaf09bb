"""Reading C++ as text, without parsing it."""

import re

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_BRACKET = re.compile(r"[(){}]")


def bare_code(source: str) -> str:
    """Without its comments and strings. Lines keep their numbers."""
    return _NOT_CODE.sub(lambda found: "\n" * found[0].count("\n"), source)


def closing_of(code: str, opening: int) -> int:
    """The position of the parenthesis or brace that closes the one at `opening`, or else the end."""
    depth = 0
    for bracket in _BRACKET.finditer(code, opening):
        depth += 1 if bracket[0] in "({" else -1
        if not depth:
            return bracket.start()
    return len(code)
