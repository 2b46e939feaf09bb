"""SOURCE on a command line is a scenario id, a script or a saved recording. This turns any of them into a recording."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from scenarios.catalog import all_scenarios
from scenarios.model import Scenario
from workbench.errors import UsageError

if TYPE_CHECKING:
    from engine.hardware.chips import Chip
    from engine.recording.model import Recording
    from engine.runtime.session import Session

RECORDING_SUFFIX = ".tsrec"


@dataclass(frozen=True)
class Request:
    source: str
    variant: str | None = None
    chip: str = "wormhole"
    grid: tuple[int, int] | None = None
    schedule: int | None = None
    with_bug: str | None = None
    arguments: tuple[str, ...] = ()
    ttnn: str | None = None  # The host that was asked for.
    keep: tuple[int, int] | None = None  # The first and the last op whose detail must be kept.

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


def chip_of(name: str, grid: tuple[int, int] | None) -> Chip:
    from engine.hardware.chips import CHIPS

    try:
        return CHIPS[name].with_grid(*grid) if grid else CHIPS[name]
    except ValueError as error:
        raise UsageError(f"--grid: {error}") from None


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
        "--schedule": request.schedule,
        "--grid": request.grid,
        "--keep": request.keep,
        "--chip": request.chip if request.chip != "wormhole" else None,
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
    return kind


def _kind(request: Request) -> Literal["scenario", "script", "recording"]:
    path = request.path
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
    if path.suffix.lower() == ".py" or start.startswith(b"#!") or (not path.suffix and b"import " in start):
        return "script"
    raise UsageError(f"{request.source} is neither a Python script (.py) nor a tilescope recording.")


def load(
    request: Request,
    progress: Callable[[Session], None] = lambda session: None,
    echo: Callable[[], bool] = lambda: True,
) -> Recording:
    """`progress` is called often during a run; `echo` says whether the script's output reaches the real streams."""
    kind = kind_of(request)
    if kind == "recording":
        from engine.recording import archive

        try:
            return archive.load(request.path)
        except archive.UnreadableRecording as error:
            raise UsageError(str(error)) from None
    from engine.runtime.session import Session
    from workbench import runner

    session = Session(chip_of(request.chip, request.grid), request.schedule, checked=request.with_bug is not None)
    session.on_progress = progress
    if request.keep:
        session.keep = range(request.keep[0], request.keep[1] + 1)
    if kind == "scenario":
        return runner.run_scenario(session, find_scenario(request.source), request.variant or "bug", echo)
    with old_behaviour(request.with_bug)():
        return runner.run_script(session, request.path, request.arguments, echo, request.ttnn or "builtin")
