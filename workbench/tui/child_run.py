"""One run, from a request to its recording."""

from __future__ import annotations

import dataclasses
import json
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING

from workbench import sources
from workbench.errors import UsageError
from workbench.process import checkpoints
from workbench.sources import Request
from workbench.tui import child

if TYPE_CHECKING:
    from engine.recording.model import Recording

_TAIL_BYTES = 8192


class ChildRun:
    """`result` blocks, so it belongs in a thread; the rest may be called from any other."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.cancelled = False
        self._process: subprocess.Popen[bytes] | None = None
        self._folder: Path | None = None
        self._progress, self._tail = "starting", b""
        self._starting = threading.Lock()

    @property
    def progress(self) -> str:
        try:
            if self._folder:
                self._progress = (self._folder / child.PROGRESS).read_text("utf-8", "replace") or self._progress
        except FileNotFoundError:
            pass
        return self._progress

    @property
    def output(self) -> str:
        """The last of it."""
        return self._tail.decode(errors="replace")

    def interrupt(self) -> None:
        """Keeps what has been recorded so far."""
        self._signal(signal.SIGINT)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        with self._starting:
            self.cancelled = True
            if self._process:
                self._process.send_signal(number)

    def result(self, meanwhile: Callable[[], object]) -> Recording | None:
        """None if it was cancelled before there was anything to show. `meanwhile` fills the wait for the script."""
        if sources.kind_of(self.request) == "recording":
            self._progress = "reading the recording"
            meanwhile()
            return sources.load(self.request)
        with tempfile.TemporaryDirectory(prefix="tilescope-") as folder:
            self._folder, saved = Path(folder), Path(folder, child.RECORDING)
            status = self._run_child(folder, meanwhile)
            if saved.exists():
                from engine.recording import archive

                return archive.load(saved, lazily=True)
            if not self.cancelled and (left := checkpoints.salvage(self._folder, status)) and (left.ops or left.errors):
                return left
        if self.cancelled:
            return None
        ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        raise UsageError(f"The run {ending} and left no recording.\n{self.output[-600:]}".strip())

    def _run_child(self, folder: str, meanwhile: Callable[[], object]) -> int:
        command = [*sources.python_command(child.__name__, "-u"), folder, json.dumps(dataclasses.astuple(self.request))]
        with self._starting:
            if self.cancelled:
                return 0
            process = self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
        # Not waited for to the end: a process that the script started may keep the pipe open.
        reader = threading.Thread(target=self._keep_tail, args=(process.stdout,), daemon=True)
        reader.start()
        meanwhile()
        status = process.wait()
        reader.join(0.2)
        return status

    def _keep_tail(self, stream: BufferedReader) -> None:
        with stream:
            while block := stream.read1(1 << 16):
                self._tail = (self._tail + block)[-_TAIL_BYTES:]
