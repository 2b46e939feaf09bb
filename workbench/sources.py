"""SOURCE on a command line is a scenario id, a script or a saved recording. This turns any of them into a recording."""

from __future__ import annotations

import contextlib
import difflib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from scenarios.catalog import all_scenarios
from scenarios.model import Scenario
from workbench import hosts
from workbench.chips import CARD_NAMES, chip_of
from workbench.errors import UsageError

if TYPE_CHECKING:
    from engine.recording.model import Op, Recording
    from engine.runtime.session import Session

RECORDING_SUFFIX = ".tsrec"
MODULE_PREFIX = "-m "  # With a module's name, it is one SOURCE.


@dataclass(frozen=True)
class Request:
    source: str
    variant: str | None = None
    chip: str | None = None  # A family, or a card.
    grid: tuple[int, int] | None = None
    schedule: int | None = None
    with_bug: str | None = None
    arguments: tuple[str, ...] = ()
    ttnn: str | None = None  # The host that was asked for.
    keep: tuple[int, int] | None = None  # The first and the last op whose detail must be kept.
    compare: bool = False  # Whether to watch a script's torch reference.
    accept: float | None = None  # The error of its output that rounding may cause.

    @property
    def path(self) -> Path:
        return Path(self.source).expanduser()


def _closest(name: str, known: Iterable[str]) -> str:
    matches = difflib.get_close_matches(name, list(known), n=1)
    return f" Did you mean {matches[0]}?" if matches else ""


def _as_id(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def find_scenario(name: str) -> Scenario:
    known = all_scenarios()
    if _as_id(name) not in known:
        raise UsageError(f"There is no scenario named {name}.{_closest(name, known)} `tilescope list` shows them all.")
    return known[_as_id(name)]


def old_behaviour(bug: str | None) -> Callable[[], contextlib.AbstractContextManager[object]]:
    """What --with-bug enters around a run."""
    if bug is None:
        return contextlib.nullcontext
    swap = find_scenario(bug).variants["bug"].swap
    if swap is contextlib.nullcontext:
        raise UsageError(f"{bug} swaps in no old behaviour: any script meets it today, without --with-bug.")
    return swap


def _chip_option(request: Request) -> str:
    return "card" if request.chip in CARD_NAMES else "chip"


def kind_of(request: Request) -> Literal["scenario", "script", "recording"]:
    """Raises UsageError for a source that is none of them, or an option that does not go with it."""
    kind = _kind(request)
    if kind == "scenario":
        scenario = find_scenario(request.source)
        if (request.variant or "bug") not in scenario.variants:
            raise UsageError(f"{scenario.id} has no variant {request.variant}; it has {', '.join(scenario.variants)}.")
    given = {
        "--variant": request.variant,
        "--with-bug": request.with_bug,
        "script arguments": request.arguments or None,
    }
    given_for_runs = {
        "--ttnn": request.ttnn,
        "--schedule": request.schedule,
        "--grid": request.grid,
        "--keep": request.keep,
        "--accept": request.accept,
        f"--{_chip_option(request)}": request.chip,
    }
    allowed = {
        "scenario": ["--variant", *given_for_runs],
        "script": ["--with-bug", "script arguments", *given_for_runs],
        "recording": [],
    }
    for option, value in (given | given_for_runs).items():
        if value is not None and option not in allowed[kind]:
            raise UsageError(f"{option} cannot be used with {request.source}, which is a {kind}.")
    old_behaviour(request.with_bug)
    if kind != "recording":
        _host_for(request, kind)
    return kind


def is_script(request: Request) -> bool:
    try:
        return _kind(request) == "script"
    except UsageError:
        return False


def scenario_host(scenario: Scenario, variant: str = "bug", asked: str | None = None) -> str:
    """Raises UsageError if the variant cannot run on the host that is asked for, or its own is not installed."""
    if (asked or scenario.hosts[0]) == hosts.BUILTIN:
        if scenario.is_live:
            raise UsageError(f"{scenario.id} is a bug in ttnn's own kernels, which the built-in ttnn does not have.")
        return hosts.BUILTIN
    if hosts.INSTALLED not in scenario.hosts:
        return hosts.for_old_behaviour(scenario.id, asked)
    if scenario.variants[variant].swap is not contextlib.nullcontext:
        raise UsageError(f"{scenario.id} ({variant}) swaps a piece of the built-in ttnn, so it runs only there.")
    try:
        return hosts.choose(hosts.INSTALLED)
    except UsageError as reason:
        raise UsageError(f"{scenario.id} runs ttnn's own kernels. {reason}") from None


def what_it_lacks(scenario: Scenario) -> str:
    """What must be installed before it can run, if anything."""
    try:
        scenario_host(scenario)
    except UsageError as reason:
        return str(reason)
    return ""


def _host_for(request: Request, kind: str) -> str:
    if kind == "scenario":
        return scenario_host(find_scenario(request.source), request.variant or "bug", request.ttnn)
    if request.with_bug:
        return hosts.for_old_behaviour(request.with_bug, request.ttnn)
    if _form(request) == "executable":
        if request.ttnn == hosts.BUILTIN:
            raise UsageError(f"{request.source} is an executable, which the built-in ttnn cannot host.")
        return hosts.choose(hosts.INSTALLED)
    return hosts.choose(request.ttnn)


def _form(request: Request) -> str:
    """Which kind of program a SOURCE that is run is."""
    if request.source.startswith(MODULE_PREFIX):
        return "module"
    if request.path.suffix.lower() == ".ipynb":
        return "notebook"
    with request.path.open("rb") as stream:
        return "executable" if stream.read(4) == b"\x7fELF" else "script"


def _kind(request: Request) -> Literal["scenario", "script", "recording"]:
    path = request.path
    if request.source.startswith(MODULE_PREFIX):
        return "script"
    if not path.is_file():
        if _as_id(request.source) in all_scenarios():
            return "scenario"
        problem = "is a folder" if path.is_dir() else "is neither a file nor a scenario"
        raise UsageError(f"{request.source} {problem}.{_closest(request.source, all_scenarios())}")
    try:
        with path.open("rb") as stream:
            start = stream.read(1024)
    except OSError as error:
        raise UsageError(f"Cannot read {request.source}: {error.strerror}") from None
    if start.startswith(b"PK\x03\x04") or path.suffix == RECORDING_SUFFIX:
        return "recording"
    if path.suffix.lower() in (".py", ".ipynb") or start.startswith((b"#!", b"\x7fELF")):
        return "script"
    if not path.suffix and b"import " in start:
        return "script"
    raise UsageError(f"{request.source} is neither a Python script (.py), a notebook, an executable nor a recording.")


def load(
    request: Request,
    progress: Callable[[Session], None] = lambda session: None,
    echo: Callable[[], bool] = lambda: True,
    timer: Callable[[Recording, Op], object] | None = None,
) -> Recording:
    """`progress` is called often during a run; `echo` says whether the script's output reaches the real streams.

    `timer` is given each op as it ends, before a long run drops its steps.
    """
    kind = kind_of(request)
    if kind == "recording":
        return _opened(request.path)
    from engine.runtime.session import Session
    from workbench import programs, runner

    host = _host_for(request, kind)
    if host == hosts.INSTALLED and not hosts.can_attach():
        return _load_from_fresh_process(request, echo, timed=timer is not None)
    session = Session(chip_of(request.chip, request.grid), request.schedule, checked=request.with_bug is not None)
    session.on_progress = progress
    if timer:
        session.timed, session.on_op = True, lambda op: timer(session.recording, op)
    if request.keep:
        session.keep = range(request.keep[0], request.keep[1] + 1)
    if kind == "scenario":
        return runner.run_scenario(session, find_scenario(request.source), request.variant or "bug", echo, host=host)
    form = _form(request)
    session.compares = request.compare and form != "executable"
    session.accepted_error = request.accept or 0.0
    if form == "notebook":
        programs.code_cells(request.path)
    path = Path(request.source.removeprefix(MODULE_PREFIX)) if form == "module" else request.path
    with old_behaviour(request.with_bug)():
        return runner.run_script(session, path, request.arguments, echo, host, form, request.with_bug)


def _opened(path: Path, script_folder: Path = Path()) -> Recording:
    from engine.recording import archive

    try:
        return archive.load(path, folder=str(script_folder))
    except archive.UnreadableRecording as error:
        raise UsageError(str(error)) from None


def python_command(module: str, *flags: str) -> list[str]:
    """Calls a module's `main` on this process's path: the working directory may hold an `engine` of the user's own."""
    boot = f"import sys; sys.path[:] = {list(filter(None, sys.path))!a}; from {module} import main; sys.exit(main())"
    return [sys.executable, *flags, "-c", boot]


def command_words(request: Request) -> list[str]:
    """The end of a command line that asks for the same run."""
    grid = request.grid and f"{request.grid[0]}x{request.grid[1]}"
    given = {_chip_option(request): request.chip, "grid": grid, "schedule": request.schedule, "ttnn": request.ttnn}
    given |= {"variant": request.variant, "with-bug": request.with_bug}
    given["keep"] = request.keep and f"{request.keep[0]}-{request.keep[1]}"
    options = [f"--{name}={value}" for name, value in given.items() if value is not None]
    return [request.source, *options, "--", *request.arguments]


def _load_from_fresh_process(request: Request, echo: Callable[[], bool], timed: bool) -> Recording:
    """The installed ttnn boots one chip in a process's life, and a run must not depend on the one before it."""
    with tempfile.TemporaryDirectory(prefix="tilescope-") as folder:
        saved = Path(folder, f"run{RECORDING_SUFFIX}")
        options = [f"--save={saved}", *[f"--accept={(request.accept or 0) * 100:f}%"] * bool(request.accept)]
        verb = "compare" if request.compare else "profile" if timed else "run"
        command = [
            *python_command("workbench.cli"),
            verb,
            *options,
            *command_words(replace(request, ttnn=hosts.INSTALLED)),
        ]
        ended = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if not saved.exists():
            raise UsageError(f"The run left no recording.\n{ended.stderr[-600:]}".strip())
        recording = _opened(saved, request.path.parent)
    if echo():
        sys.stdout.write(recording.output)
    return recording
