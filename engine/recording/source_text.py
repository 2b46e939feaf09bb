"""The text of a file of source, as a recording keeps it."""

import linecache
from typing import NamedTuple

from engine.sources import is_cpp_file


class Edit(NamedTuple):
    """The text that a kernel's file had from one op on."""

    op: int
    file: str
    text: str


def cpp_text(content: bytes) -> str:
    """Unlike Python, C++ need not be in any one encoding."""
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def read_source(file: str) -> str:
    """It is empty if the file cannot be read."""
    try:
        if is_cpp_file(file):
            with open(file, "rb") as stream:
                return cpp_text(stream.read())
        linecache.checkcache(file)
        return "".join(linecache.getlines(file))
    except (OSError, SyntaxError, ValueError):
        return ""
