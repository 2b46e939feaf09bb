"""Runs a script or a scenario under a session, and leaves a whole recording whatever happens."""

import contextlib
import gc
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TextIO

from engine import limits, ttnn
from engine.compare.comparing import comparing
from engine.placement.allocator import Line
from engine.recording.model import Recording
from engine.runtime.session import Session
from engine.sources import is_engine_file
from scenarios.model import Scenario
from workbench import programs
from workbench.helpers import standing_in
from workbench.hosts import BUILTIN, hosting
from workbench.namespace import clashes_in, yielding_to

INTERRUPTED = 130


class _Tee:
    """Keeps what is written to a stream, and passes it on unless the run is quiet."""

    def __init__(self, stream: TextIO, kept: list[str], echo: Callable[[], bool]) -> None:
        self._stream, self._kept, self._echo = stream, kept, echo

    def write(self, text: str) -> int:
        if self._echo():
            self._stream.write(text)
        self._kept.append(text)
        if len(self._kept) > 100_000:
            self._kept[:] = ["".join(self._kept)[-limits.MAX_OUTPUT_CHARACTERS :]]
        return len(text)

    def writelines(self, lines: Sequence[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _record(session: Session, host: str, echo: Callable[[], bool], program: Callable[[], object]) -> None:
    recording, kept = session.recording, list[str]()
    streams = _Tee(sys.stdout, kept, echo), _Tee(sys.stderr, kept, echo)
    with (
        session.active(),
        hosting(session, host) as attachment,
        standing_in(),
        contextlib.redirect_stdout(streams[0]),
        contextlib.redirect_stderr(streams[1]),
    ):
        try:
            attachment.run(session, program) if attachment else program()
        except SystemExit as stop:
            recording.status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
            if stop.code is not None and not isinstance(stop.code, int):
                print(stop.code, file=sys.stderr)
        except BaseException as error:
            interrupted = isinstance(error, KeyboardInterrupt)
            recording.status, recording.failure = INTERRUPTED if interrupted else 1, users_traceback(error)
            if interrupted:
                recording.notes.append("The run was interrupted; the recording holds what came before.")
            else:
                session.report_uncaught(error)
    recording.output = "".join(kept)[-limits.MAX_OUTPUT_CHARACTERS :]


def users_traceback(error: BaseException) -> str:
    """Without tilescope's frames, unless the fault is tilescope's own."""
    summary = traceback.TracebackException.from_exception(error)
    outer = (__file__, programs.__file__, contextlib.__file__, runpy.__file__, "<frozen runpy>")
    pending = [summary]
    while pending:
        one = pending.pop()
        frames = [frame for frame in one.stack if frame.filename not in outer]
        deliberate = isinstance(error, RuntimeError | TypeError | KeyboardInterrupt) or (
            frames and "raise " in (frames[-1].line or "")
        )
        inside = bool(frames) and is_engine_file(frames[-1].filename)
        one.stack[:] = [frame for frame in frames if not is_engine_file(frame.filename) or (inside and not deliberate)]
        pending += [cause for cause in (one.__cause__, one.__context__) if cause]
    return "".join(summary.format())


def run_script(
    session: Session,
    path: Path,
    arguments: Sequence[str] = (),
    echo: Callable[[], bool] = lambda: True,
    host: str = BUILTIN,
    form: str = "script",
) -> Recording:
    """As `python script.py` would. `echo` is asked before each write to the real stdout or stderr.

    `form` may also be "notebook", "executable" or "module". A module's `path` is its name.
    """
    folder, file = Path.cwd() if form == "module" else path.resolve().parent, os.path.abspath(path)
    recording = session.recording
    recording.title = path.name
    argv, search_path, directory = sys.argv, sys.path[:], os.getcwd()
    sys.argv = [str(path), *arguments]
    sys.path.insert(0, str(folder))
    clashes = clashes_in(folder)

    def program() -> None:
        with comparing(session), yielding_to(clashes):
            if form == "executable":
                session.outer_line = Line(file, 0)
                programs.run_executable(file)
            elif form == "module":
                programs.run_module(str(path))
            else:
                (programs.run_notebook if form == "notebook" else programs.run_file)(session, file)

    # The collector need not walk the modules again and again while the recording grows.
    gc.freeze()
    try:
        _record(session, host, echo, program)
    finally:
        gc.unfreeze()
        sys.argv, sys.path[:] = argv, search_path
        os.chdir(directory)
    if "engine" in clashes and "engine" in (recording.failure or "").rstrip().rpartition("\n")[2]:
        recording.notes.append(
            f"{clashes['engine']} hides tilescope's own `engine` package from this script. "
            "To write kernels with engine.kernel, rename it."
        )
    return recording


def run_scenario(
    session: Session,
    scenario: Scenario,
    variant: str,
    echo: Callable[[], bool] = lambda: True,
    on_result: Callable[[Any], None] = lambda result: None,
) -> Recording:
    """`on_result` is given what the script returns, if it gets that far."""
    recording, chosen = session.recording, scenario.variants[variant]
    recording.title, recording.scenario = f"{scenario.id} ({variant})", (scenario.id, variant)
    session.checked = True

    def program() -> None:
        with chosen.swap():
            on_result(chosen.script(ttnn.open_device()))

    _record(session, BUILTIN, echo, program)
    return recording
