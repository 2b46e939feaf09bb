"""Telling the user's source from tilescope's own."""

import os
import sys
import sysconfig
from functools import cache
from types import FrameType

_ROOT = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "")
_ENGINE = os.path.join(_ROOT, "engine", "")
# A module that defines this name calls ops on the user's behalf, so they are recorded at its caller's line.
NOT_THE_USERS = "__tilescope_internal__"

_WORKBENCH = os.path.join(_ROOT, "workbench", "")
# A script's stack ends where one of the first set of packages runs it, and leaves out the frames of the second.
_RUNNERS = frozenset({"_pytest", "IPython", "runpy", "threading", "unittest"})
_GO_BETWEENS = frozenset({"torch", "ttnn", "contextlib", "functools", "importlib"})


def is_engine_file(file: str) -> bool:
    return file.startswith(_ENGINE)


def is_cpp_file(file: str) -> bool:
    return file.endswith((".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".inl", ".inc"))


def is_library_file(file: str) -> bool:
    """Of Python, of an installed package, or of the engine."""
    return file.startswith(_libraries()) or is_engine_file(file)


@cache
def _libraries() -> tuple[str, ...]:
    return "<frozen ", *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def shown_name(file: str) -> str:
    """tilescope's own files go by their path in the package, so that a recording does not name an install."""
    if not file.startswith(_ROOT):
        return file
    inside = file.removeprefix(_ROOT).replace(os.sep, "/")
    return inside if inside.startswith(("engine/", "scenarios/", "workbench/")) else file


def _op_caller() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and (is_engine_file(frame.f_code.co_filename) or NOT_THE_USERS in frame.f_globals):
        frame = frame.f_back
    return frame


def user_frame() -> tuple[str, int]:
    """The file and line of the caller of the op that is running."""
    frame = _op_caller()
    # A frame that an exception is leaving may be at no line.
    return frame.f_code.co_filename, frame.f_lineno or frame.f_code.co_firstlineno


def script_frames() -> list[FrameType]:
    """The user's own frames, from the caller of the op that is running outwards."""
    frames = [frame := _op_caller()]
    while frame.f_back:
        frame = frame.f_back
        file, package = frame.f_code.co_filename, str(frame.f_globals.get("__name__")).partition(".")[0]
        if NOT_THE_USERS in frame.f_globals or is_engine_file(file) or package in _GO_BETWEENS:
            continue
        if package in _RUNNERS or file.startswith(_WORKBENCH):
            break
        frames.append(frame)
    return frames
