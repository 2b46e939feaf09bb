"""Reads clang's errors."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

OPTIONS = ("-fdiagnostics-parseable-fixits", "-ferror-limit=100")
_MESSAGE = re.compile(r"(?P<file>\S.*?):(?P<line>\d+):(?P<column>\d+): (?:fatal )?(?P<kind>error|note): (?P<text>.*)")
_FIX = re.compile(r'fix-it:"(.*)":\{(\d+):(\d+)-(\d+):(\d+)\}:"([^\\]*)"')


class Place(NamedTuple):
    file: Path
    line: int
    column: int


class Fix(NamedTuple):
    start: Place
    end: Place
    text: str


@dataclass
class Error:
    place: Place
    message: str
    wanted_at: list[Place] = field(default_factory=list)  # The uses that led to its template, from the innermost.
    fixes: list[Fix] = field(default_factory=list)


def errors_in(output: str, folder: Path) -> list[Error]:
    """The compiler ran in `folder`."""

    def place(file: str, line: str, column: str) -> Place:
        return Place(Path(os.path.realpath(folder / file)), int(line), int(column))

    errors: list[Error] = []
    is_in_note = False
    for line in output.splitlines():
        if found := _MESSAGE.fullmatch(line):
            where, is_in_note = place(*found.group("file", "line", "column")), found["kind"] == "note"
            if not is_in_note:
                errors.append(Error(where, found["text"]))
            elif errors and found["text"].endswith("requested here"):
                errors[-1].wanted_at.append(where)
        elif errors and not is_in_note and (fix := _FIX.fullmatch(line)):
            errors[-1].fixes.append(Fix(place(*fix.group(1, 2, 3)), place(*fix.group(1, 4, 5)), fix[6]))
    return errors
