"""Runs repros in another process, which stays warm, and which may crash or be stopped without harm."""

import json
import os
import select
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from engine.files import atomic_write
from engine.torch_bridge import load_torch
from workbench.errors import UsageError
from workbench.shrinking.repro import Repro
from workbench.sources import python_command

_MOST_SAID = 600  # Characters.


class OutOfTime(Exception):
    pass


class Outcome(NamedTuple):
    findings: list[list[str]]  # Those of the last op, each as its kind, severity, op and message.
    has_raised: bool
    element: dict[str, Any] | None  # The worst one.

    @property
    def is_clean(self) -> bool:
        return not self.findings and not self.has_raised


def save_values(repro: Repro, script: Path) -> None:
    torch = load_torch()
    with atomic_write(Path(str(script).removesuffix(".py") + ".inputs.pt")) as stream:
        torch.save({n: torch.tensor(one.values) for n, one in enumerate(repro.inputs) if one.needs_a_file}, stream)


class Trials:
    def __init__(self, run_options: list[str], seconds: float) -> None:
        self._options, self._deadline = run_options, time.monotonic() + seconds
        self._folder = tempfile.TemporaryDirectory(prefix="tilescope-")
        self._script, self._errors = Path(self._folder.name, "repro.py"), Path(self._folder.name, "errors.txt")
        self._worker: tuple[subprocess.Popen[bytes], IO[str], IO[bytes]] | None = None
        self._known: dict[tuple[Any, ...], Outcome] = {}

    @property
    def count(self) -> int:
        return len(self._known)

    def run(self, repro: Repro) -> Outcome:
        body = "\n".join([*repro.uploads(), repro.call()])
        saved = ((one.shape, hash(one.values.tobytes())) for one in repro.inputs if one.needs_a_file)
        if (key := (body, repro.device_options, *saved)) not in self._known:
            if repro.needs_a_file:
                save_values(repro, self._script)
            self._known[key] = self._ask({"body": body, "device_options": repro.device_options})
        return self._known[key]

    def close(self) -> None:
        self._stop()
        self._folder.cleanup()

    def _ask(self, request: dict[str, str]) -> Outcome:
        _, asking, replies = self._worker = self._worker or self._start()
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=asking)
        if not self._line_from(replies):
            raise UsageError(f"The process that runs the trials did not start.\n{self._last_words()}".strip())
        if reply := self._line_from(replies):
            return Outcome(**json.loads(reply))
        # ttnn has crashed.
        self._stop()
        return Outcome([], True, None)

    def _line_from(self, replies: IO[bytes]) -> bytes:
        """It is empty if the worker has ended."""
        if not select.select([replies], [], [], max(self._deadline - time.monotonic(), 0))[0]:
            raise OutOfTime
        return replies.readline()

    def _last_words(self) -> str:
        """A worker that has closed its pipes may have yet to say why."""
        assert self._worker is not None
        with suppress(subprocess.TimeoutExpired):
            self._worker[0].wait(max(self._deadline - time.monotonic(), 0))
        return self._errors.read_text(errors="replace")[-_MOST_SAID:]

    def _start(self) -> tuple["subprocess.Popen[bytes]", IO[str], IO[bytes]]:
        (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
        command = [*python_command("workbench.cli"), "run", "-m", "workbench.shrinking.worker", *self._options]
        errors = os.open(self._errors, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        process = subprocess.Popen(
            [*command, "--", str(their_requests), str(their_replies), str(self._script)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            cwd=self._folder.name,
            env=os.environ | {"TMPDIR": self._folder.name},
            pass_fds=(their_requests, their_replies),
            start_new_session=True,
        )
        for descriptor in (their_requests, their_replies, errors):
            os.close(descriptor)
        return process, os.fdopen(requests, "w", 1), os.fdopen(replies, "rb", 0)

    def _stop(self) -> None:
        if self._worker is not None:
            process, asking, replies = self._worker
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            replies.close()
            with suppress(BrokenPipeError):
                asking.close()
            self._worker = None
