"""The script's stdout and stderr. They are its own to rewrap, close or redirect, and what it writes is kept."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from engine import limits
from engine.recording.model import Recording
from workbench.narrow_streams import own_errors
from workbench.process.exits import flush
from workbench.process.replacing import replaced

_DESCRIPTORS = (1, 2)
_KEPT_BYTES = 4 * limits.MAX_OUTPUT_CHARACTERS
# A stream that the script opened on one of the descriptors would close it when collected.
_left_behind: list[TextIO] = []


class _Tee(io.BufferedIOBase):
    """Keeps what is written, and passes it on unless the run is quiet. Closing it leaves the real stream open."""

    def __init__(self, real: TextIO, kept: bytearray, echo: Callable[[], bool]) -> None:
        self._real, self._kept, self._echo = real, kept, echo
        self.name = getattr(real, "name", "")

    def write(self, data: Any) -> int:
        data = bytes(data)
        self._kept += data
        if len(self._kept) > 2 * _KEPT_BYTES:
            del self._kept[:-_KEPT_BYTES]
        if not self._echo():
            return len(data)
        if isinstance(self._real, io.TextIOWrapper):
            self._real.buffer.write(data)
            if self._real.line_buffering and (b"\n" in data or b"\r" in data):
                self._real.flush()
        else:
            # A notebook's stream takes only text.
            self._real.write(data.decode(_encoding(self._real), "replace"))
        return len(data)

    @property
    def raw(self) -> "_Tee":
        return self

    def writable(self) -> bool:
        return True

    def flush(self) -> None:
        flush(self._real)

    def fileno(self) -> int:
        return self._real.fileno()

    def isatty(self) -> bool:
        return self._real.isatty()


def _encoding(stream: TextIO) -> str:
    return getattr(stream, "encoding", None) or "utf-8"


@contextmanager
def _descriptors_restored() -> Iterator[None]:
    copies = {}
    for descriptor in _DESCRIPTORS:
        with suppress(OSError):
            copies[descriptor] = os.dup(descriptor)
    try:
        yield
    finally:
        for descriptor, copy in copies.items():
            # The script may have closed every descriptor but its own three.
            with suppress(OSError):
                os.dup2(copy, descriptor)
                os.close(copy)


@contextmanager
def keeping_output(recording: Recording, echo: Callable[[], bool]) -> Iterator[Callable[[], None]]:
    """`echo` is asked before each write to the real stdout or stderr.

    The recording gets the output at the end, and also whenever the function that this gives is called.
    """
    reals, kept = (sys.stdout, sys.stderr), bytearray()
    flush(*reals)
    out, err = (
        io.TextIOWrapper(_Tee(real, kept, echo), _encoding(real), own_errors(real), write_through=True)
        for real in reals
    )

    def keep() -> None:
        flush(sys.stdout, sys.stderr, *reals)
        recording.output = kept.decode(_encoding(reals[0]), "replace")[-limits.MAX_OUTPUT_CHARACTERS :]

    with _descriptors_restored(), replaced(sys, stdout=out, stderr=err, __stdout__=out, __stderr__=err):
        try:
            yield keep
        finally:
            keep()
            _left_behind.extend(stream for stream in (sys.stdout, sys.stderr) if stream not in (out, err))
