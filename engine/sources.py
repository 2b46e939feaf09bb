"""Telling the user's source from tilescope's own."""

import os
import sys

_ROOT = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "")
_ENGINE = os.path.join(_ROOT, "engine", "")
# A module that defines this name calls ops on the user's behalf, so they are recorded at its caller's line.
NOT_THE_USERS = "__tilescope_internal__"


def is_engine_file(file: str) -> bool:
    return file.startswith(_ENGINE)


def shown_name(file: str) -> str:
    """tilescope's own files go by their path in the package, so that a recording does not name an install."""
    if not file.startswith(_ROOT):
        return file
    inside = file.removeprefix(_ROOT).replace(os.sep, "/")
    return inside if inside.startswith(("engine/", "scenarios/", "workbench/")) else file


def user_frame() -> tuple[str, int]:
    """The file and line of the caller of the op that is running."""
    frame = sys._getframe(1)
    while frame.f_back and (is_engine_file(frame.f_code.co_filename) or NOT_THE_USERS in frame.f_globals):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno
