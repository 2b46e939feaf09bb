"""The files that go into a binary, and whether any was saved while the compiler read them."""

import hashlib
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from engine.recording.source_text import cpp_text

_SECOND = 10**9
# How far a file's date may lag behind the clock, by whether its file system keeps parts of a second.
_FINE_LAG, _COARSE_LAG = _SECOND // 50, 2 * _SECOND


def state_of(file: str | Path) -> tuple[int, int]:
    status = os.stat(file)
    return status.st_size, status.st_mtime_ns


class Inputs(NamedTuple):
    states: dict[str, object]  # What tells each file from its other versions.
    texts: dict[str, str]  # Of those that are not ttnn's, by their real paths.

    @classmethod
    def read(cls, files: Iterable[str], root: Path) -> "Inputs":
        """The user's files go by their contents. ttnn's are hundreds, so they go by their sizes and dates."""
        inputs, ttnns = cls({}, {}), (f"{root}/", f"{root.resolve()}/")
        for file in files:
            # To resolve a path is slow, but some of ttnn's headers are reached through a link.
            if file.startswith(ttnns) or (real := os.path.realpath(file)).startswith(ttnns):
                inputs.states[file] = state_of(file)
            else:
                content = Path(file).read_bytes()
                inputs.states[file], inputs.texts[real] = hashlib.sha256(content).hexdigest(), cpp_text(content)
        return inputs


class Watch:
    """It begins before the compiler does, when only some of the files that it will read are known."""

    def __init__(self, known: Iterable[str]) -> None:
        self._before, self._began = {file: _version(file) for file in known}, time.time_ns()

    def changed(self, files: Iterable[str]) -> bool:
        return any(
            _version(file) != self._before[file] if file in self._before else self._is_new(file) for file in files
        )

    def _is_new(self, file: str) -> bool:
        date = os.stat(file).st_ctime_ns
        return date >= self._began - (_FINE_LAG if date % _SECOND else _COARSE_LAG)


def _version(file: str) -> tuple[int, bytes] | None:
    try:
        return os.stat(file).st_ctime_ns, Path(file).read_bytes()
    except OSError:
        return None
