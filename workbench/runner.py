"""Runs a script or a scenario under a session, and leaves a whole recording whatever happens."""

import contextlib
import gc
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from engine.compare.comparing import comparing
from engine.errors import Crash
from engine.placement.allocator import Line
from engine.recording.model import Recording
from engine.runtime.op_lock import op_lock
from engine.runtime.own_stack import OwnStack
from engine.runtime.session import Session
from engine.sources import is_engine_file
from scenarios.model import Scenario
from workbench import programs
from workbench.helpers import standing_in
from workbench.hosts import BUILTIN, hosting
from workbench.namespace import clashes_in, yielding_to
from workbench.process import checkpoints
from workbench.process.children import Children
from workbench.process.exits import exit_now, exit_status
from workbench.process.leftovers import Leftovers
from workbench.process.stopping import Stopped, Stopper
from workbench.process.streams import keeping_output

INTERRUPTED = 130
_PROCESS = os.path.join(os.path.dirname(__file__), "process", "")


def _record(
    session: Session,
    host: str,
    echo: Callable[[], bool],
    program: Callable[[], object],
    clashes: dict[str, Path],
    bug: str | None = None,
) -> None:
    children, leftovers = Children(session, bug), Leftovers()
    script = OwnStack(lambda: _run_to_exit(session, program, leftovers))
    stopper = Stopper(script)
    with (
        session.active(),
        hosting(session, host) as attachment,
        standing_in(),
        children.watching(host, checkpoints.folder),
        keeping_output(session.recording, echo) as keep_output,
        checkpoints.leaving(session, keep_output),
        stopper.watching(),
    ):
        watching = attachment.watching(session, script.abandon) if attachment else contextlib.nullcontext()
        try:
            with leftovers.watching(), watching, comparing(session), yielding_to(clashes):
                _run_alone(script, stopper, leftovers)
        except BaseException as error:
            _note_the_end(session, error)
        children.collect(session)
    if stopped := stopper.stopped:
        session.recording.status = stopped.status
        session.note(f"{stopped.cause} ended the run; the recording holds what came before.")


def _run_alone(script: OwnStack, stopper: Stopper, leftovers: Leftovers) -> None:
    """Afterwards, nothing that the script started is still using the chip."""
    try:
        script.run()
    finally:
        stopper.finish()
        # An op that has crashed never gives up its turn.
        if not isinstance(sys.exc_info()[1], Crash):
            leftovers.dismiss()


def _run_to_exit(session: Session, program: Callable[[], object], leftovers: Leftovers) -> None:
    """The script, and all that Python would wait for after it."""
    process, recording, ending = os.getpid(), session.recording, None
    try:
        program()
    except KeyboardInterrupt:
        leftovers.run_exit_functions()
        raise
    except Stopped:
        raise
    except BaseException as error:
        if isinstance(error, SystemExit) and not isinstance(error.code, int | None):
            print(error.code, file=sys.stderr)
        # It is noted now, since the wait may be cut short.
        with op_lock:
            _note_the_end(session, ending := error)
    leftovers.wait()
    if os.getpid() != process:
        # A child that os.fork made has come to the script's end. Reporting the run is its parent's task.
        print(recording.failure or "", end="", file=sys.stderr)
        exit_now(exit_status(recording.status))
    if ending is not None:
        raise ending


def _note_the_end(session: Session, error: BaseException) -> None:
    recording = session.recording
    if isinstance(error, SystemExit):
        code = error.code if error.code is not None else 0
        recording.status = int(code) if isinstance(code, int) and abs(code) < 1 << 31 else 1
    elif isinstance(error, Stopped):
        recording.failure = recording.failure or (users_traceback(error) if error.status else None)
    elif isinstance(error, KeyboardInterrupt):
        recording.status, recording.failure = INTERRUPTED, users_traceback(error)
        session.note("The run was interrupted; the recording holds what came before.")
    else:
        recording.status, recording.failure = 1, users_traceback(error)
        session.report_uncaught(error)


def users_traceback(error: BaseException) -> str:
    """Without tilescope's frames, unless the fault is tilescope's own."""
    summary = traceback.TracebackException.from_exception(error)
    outer = (__file__, programs.__file__, contextlib.__file__, runpy.__file__, "<frozen runpy>", _PROCESS)
    pending = [summary]
    while pending:
        one = pending.pop()
        frames = [frame for frame in one.stack if not frame.filename.startswith(outer)]
        deliberate = isinstance(error, RuntimeError | TypeError | KeyboardInterrupt | Stopped) or (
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
    bug: str | None = None,
) -> Recording:
    """As `python script.py` would. `echo` is asked before each write to the real stdout or stderr.

    `form` may also be "notebook", "executable" or "module". A module's `path` is its name. `bug` names the old
    behaviour that has been swapped in, so that child processes get it too.
    """
    folder, file = Path.cwd() if form == "module" else path.resolve().parent, os.path.abspath(path)
    recording = session.recording
    recording.title, session.outer_line = path.name, Line(file, 0) if form == "executable" else None
    recording.with_bug = bug
    recording.folder = str(folder) if form == "module" else os.path.dirname(file)
    argv, search_path, directory, main = sys.argv, sys.path[:], os.getcwd(), sys.modules["__main__"]
    sys.argv = [str(path), *arguments]
    sys.path.insert(0, str(folder))
    clashes = clashes_in(folder)

    def program() -> None:
        if form == "executable":
            programs.run_executable(file)
        elif form == "module":
            programs.run_module(str(path))
        else:
            (programs.run_notebook if form == "notebook" else programs.run_file)(session, file)

    # The collector need not walk the modules again and again while the recording grows.
    gc.freeze()
    try:
        _record(session, host, echo, program, clashes, bug)
    finally:
        gc.unfreeze()
        sys.argv, sys.path[:], sys.modules["__main__"] = argv, search_path, main
        # The script may have deleted it.
        with contextlib.suppress(OSError):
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
    host: str | None = None,
) -> Recording:
    """`on_result` is given what the script returns, if it gets that far."""
    recording, chosen = session.recording, scenario.variants[variant]
    recording.title, recording.scenario = f"{scenario.id} ({variant})", (scenario.id, variant)
    # A fix that swaps nothing in is a script on today's ops. Checking a large one would first compile the checks.
    session.checked |= variant != "fix" or chosen.swap is not contextlib.nullcontext

    def program() -> None:
        with chosen.swap():
            on_result(chosen.script(scenario.open()))

    _record(session, host or scenario.hosts[0], echo, program, clashes={})
    return recording
