"""`tilescope shrink` in a process of its own, on a run that the debugger has open."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

from engine.recording import archive
from engine.recording.budget import without_detail
from engine.recording.model import Recording
from workbench import sources
from workbench.sources import Request

_CLEARS_LINE = "\x1b[K"


class ShrinkRun:
    """`result` blocks, so it belongs in a thread; the rest may be called from any other."""

    def __init__(self, request: Request, recording: Recording, op: int, output: Path) -> None:
        self._request, self._recording, self.op, self._output = request, recording, op, output
        self.progress, self.is_stopping = "starting", False
        self._process: subprocess.Popen[str] | None = None
        self._starting = threading.Lock()

    def stop(self) -> None:
        """The first time, it writes the best so far. The second time, it is killed."""
        with self._starting:
            if self._process:
                self._process.send_signal(signal.SIGKILL if self.is_stopping else signal.SIGINT)
            self.is_stopping = True

    def result(self) -> tuple[bool, str]:
        """Whether the script was written, and what the command said."""
        with tempfile.TemporaryDirectory(prefix="tilescope-") as folder:
            options = [f"--op={self.op}", f"--output={self._output}"]
            return self._run([*sources.python_command("workbench.cli"), "shrink", *options, *self._source(folder)])

    def _source(self, folder: str) -> list[str]:
        request, recording = self._request, self._recording
        if not sources.is_script(request):
            return sources.command_words(request)
        self.progress, saved = "saving the recording", Path(folder, f"run{sources.RECORDING_SUFFIX}")
        others = (op for op in recording.ops if op.index != self.op)
        archive.save(without_detail(recording, others), saved, is_private=True)
        self.progress = "starting"
        return [str(saved)]

    def _run(self, command: list[str]) -> tuple[bool, str]:
        # The command shows its progress only to a terminal.
        ours, theirs = pty.openpty()
        with open(ours, "rb", 0) as terminal, tempfile.TemporaryFile("w+", errors="replace") as output:
            with self._starting, open(theirs, "wb", 0) as their_end:
                if self.is_stopping:
                    return False, ""
                process = self._process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=output, stderr=their_end, text=True
                )
            said = b""
            # Linux gives an error when the other end is closed.
            with contextlib.suppress(OSError):
                while block := os.read(terminal.fileno(), 1 << 12):
                    said += block
                    shown = re.findall(rf"\r([^\r]+){re.escape(_CLEARS_LINE)}", block.decode(errors="replace"))
                    self.progress = shown[-1] if shown else self.progress
            status = process.wait()
            output.seek(0)
            problem = said.decode(errors="replace").rpartition(_CLEARS_LINE)[2].strip().removeprefix("tilescope: ")
            return not status, " ".join((problem[-600:] if status else self._as_sentences(output.read())).split())

    def _as_sentences(self, report: str) -> str:
        """The note has room for neither a list nor a long path."""
        report = report.replace(f"{os.getcwd()}/", "", 1)
        return re.sub(r"(?m)^- (.*)", r"It shows \1.", report)
