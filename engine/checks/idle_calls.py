"""Finds CB calls that a compute kernel confines to a thread on which they do nothing. They leave no event."""

import inspect
import linecache
import re
from collections.abc import Iterator
from typing import NamedTuple

from engine.placement.allocator import Line
from engine.sources import is_cpp_file

_CPP_COMMENTS, _PYTHON_COMMENTS = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL), re.compile(r"#[^\n]*")
_GUARD = re.compile(r"\b(UNPACK|MATH|PACK)\s*\(")
_CB_CALL = re.compile(r"\b(?:cb_)?(reserve_back|push_back|wait_front|pop_front)\b")
_THREAD_OF = {"reserve_back": "PACK", "push_back": "PACK", "wait_front": "UNPACK", "pop_front": "UNPACK"}


class IdleCall(NamedTuple):
    name: str
    guard: str  # UNPACK, MATH or PACK
    own_guard: str
    line: Line


def idle_calls(home: Line) -> Iterator[IdleCall]:
    """A C++ kernel is a whole file, and a Python one is a function."""
    is_cpp = is_cpp_file(home.file)
    first = 1 if is_cpp else home.number
    lines = linecache.getlines(home.file)[first - 1 :]
    source = "".join(lines if is_cpp else inspect.getblock(lines))
    comments = _CPP_COMMENTS if is_cpp else _PYTHON_COMMENTS
    text = comments.sub(lambda comment: "\n" * comment[0].count("\n"), source)
    for guard in _GUARD.finditer(text):
        for call in _CB_CALL.finditer(text, guard.end(), _closing(text, guard.end())):
            if _THREAD_OF[call[1]] != guard[1]:
                yield IdleCall(
                    call[0], guard[1], _THREAD_OF[call[1]], Line(home.file, first + text.count("\n", 0, call.start()))
                )


def _closing(text: str, start: int) -> int:
    depth = 1
    for bracket in re.compile(r"[()]").finditer(text, start):
        depth += 1 if bracket[0] == "(" else -1
        if not depth:
            return bracket.start()
    return len(text)
