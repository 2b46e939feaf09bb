"""Finds CB calls that a compute kernel confines to a thread on which they do nothing. They leave no event."""

import inspect
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from engine.cpp_code import bare_code, closing_of
from engine.placement.allocator import Line
from engine.sources import is_cpp_file

_PYTHON_COMMENT = re.compile(r"#.*")
_GUARD = re.compile(r"\b(UNPACK|MATH|PACK)\s*\(")
_CB_CALL = re.compile(r"\b(?:cb_)?(reserve_back|push_back|wait_front|pop_front)\b")
_THREAD_OF = {"reserve_back": "PACK", "push_back": "PACK", "wait_front": "UNPACK", "pop_front": "UNPACK"}


class IdleCall(NamedTuple):
    name: str
    guard: str  # UNPACK, MATH or PACK
    own_guard: str
    line: Line


def idle_calls(home: Line, source: str) -> Iterator[IdleCall]:
    """`source` is the text of its file. A C++ kernel is the whole of that, and a Python one is a function."""
    if is_cpp_file(home.file):
        first, text = 1, bare_code(source)
    else:
        function = inspect.getblock(io.StringIO(source).readlines()[home.number - 1 :])
        first, text = home.number, _PYTHON_COMMENT.sub("", "".join(function))
    for guard in _GUARD.finditer(text):
        for call in _CB_CALL.finditer(text, guard.end(), closing_of(text, guard.end() - 1)):
            if _THREAD_OF[call[1]] != guard[1]:
                line = Line(home.file, first + text.count("\n", 0, call.start()))
                yield IdleCall(call[0], guard[1], _THREAD_OF[call[1]], line)
