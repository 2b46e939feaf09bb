"""Figures straight from a SOURCE, for notebooks and for `tilescope export`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from scenarios.catalog import builtin_scenarios
from views import figures
from workbench.chips import card_or_family
from workbench.hosts import BUILTIN
from workbench.progress import load_with_progress
from workbench.sources import Request

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from engine.recording.model import Recording


def record(
    source: str | os.PathLike[str],
    *,
    variant: str | None = None,
    card: str | None = None,
    chip: str | None = None,
    grid: tuple[int, int] | None = None,
    ttnn: str | None = None,
    compare: bool = False,
) -> Recording:
    """Run a scenario or a script, or open a saved recording. `compare` watches a script's torch reference."""
    name = card_or_family(card, chip)
    return load_with_progress(Request(os.fspath(source), variant, name, grid, ttnn=ttnn, compare=compare))


def figure(
    source: str | os.PathLike[str] | Recording,
    view: str,
    *,
    op: int | None = None,
    step: int | None = None,
    core: tuple[int, int] | None = None,
    tensor: tuple[str, int] | None = None,
    on_chip: int | None = None,
) -> Figure:
    """What `tilescope export` would save. To draw several views of one run, pass the result of `record`."""
    recording = record(source, compare=view == "drift") if isinstance(source, str | os.PathLike) else source
    other = _fix_of(recording) if view == "error" else None
    return figures.draw(recording, view, op=op, step=step, core=core, tensor=tensor, other=other, on_chip=on_chip)


def _fix_of(recording: Recording) -> Recording | None:
    """A saved recording only names its scenario: the fix that runs is always this installation's own."""
    name, variant = recording.scenario or ("", "")
    # The installed ttnn has no fix, and a workaround's ops are not the bug's.
    if name not in builtin_scenarios() or variant == "fix" or recording.ttnn != BUILTIN:
        return None
    from engine.runtime.session import Session
    from workbench.runner import run_scenario

    return run_scenario(Session(recording.chip), builtin_scenarios()[name], "fix", echo=lambda: False)
