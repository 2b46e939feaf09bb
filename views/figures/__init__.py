"""Figures of a recording. matplotlib is imported only when one is drawn, and needs no display."""

from __future__ import annotations

import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from engine.files import atomic_write
from views.errors import NotApplicable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from engine.recording.model import Recording
    from views.layout_report import Footprint

__all__ = [
    "FORMATS",
    "OPTIONS",
    "VIEWS",
    "NotApplicable",
    "check_options",
    "draw",
    "draw_layout",
    "format_of",
    "save",
]

# Each view is a module of this package, with draw(subject). It takes these arguments of `draw`.
OPTIONS = {
    "tiles": ("op", "on_chip", "tensor", "step"),
    "shards": ("op", "on_chip", "tensor"),
    "memory": ("op", "on_chip", "step", "core"),
    "cbs": ("op", "on_chip", "step", "core"),
    "timeline": ("op", "on_chip", "step", "core"),
    "error": ("op", "on_chip", "other"),
    "mesh": ("op", "tensor"),
    "drift": (),
    "traffic": ("op", "on_chip", "step", "core"),
    "roofline": ("op",),
}
VIEWS = tuple(OPTIONS)
FORMATS = ("png", "svg", "pdf")


def check_options(view: str, **given: object) -> None:
    """Raises NotApplicable for a view that does not exist, or that would ignore what is given."""
    if view not in VIEWS:
        raise NotApplicable(f"There is no view named {view}; there are {', '.join(VIEWS)}.")
    for name, value in given.items():
        if value is not None and name not in OPTIONS[view]:
            takers = ", ".join(other for other in VIEWS if name in OPTIONS[other])
            raise NotApplicable(f"The {view} view takes no {name.replace('_', '-')}. Views that do: {takers}.")


def draw(
    recording: Recording,
    view: str,
    *,
    op: int | None = None,
    step: int | None = None,
    core: tuple[int, int] | None = None,
    tensor: tuple[str, int] | None = None,
    other: Recording | None = None,
    on_chip: int | None = None,
) -> Figure:
    """One of VIEWS, or NotApplicable. `tensor` is ("input" or "output", number); `other` goes beside the error view."""
    from engine.hardware.cores import CoreCoord
    from views.data.choices import check_place, choose_op
    from views.figures.rendering import house_style
    from views.figures.subject import Subject

    check_options(view, op=op, step=step, core=core, tensor=tensor, other=other, on_chip=on_chip)
    chosen = choose_op(recording, op, on_chip)
    at = None if core is None else CoreCoord(*core[:2]).on_chip(chosen.chip)
    subject = Subject(recording, chosen, op is not None, on_chip, step, at, tensor, other)
    check_place(recording, subject.op, step, at)
    with house_style():
        return importlib.import_module(f"{__name__}.{view}").draw(subject)


def draw_layout(footprint: Footprint, remark: str = "") -> Figure:
    """The shards view of a tensor that no script has made."""
    from views.figures import shards
    from views.figures.rendering import house_style

    with house_style():
        return shards.draw_layout(footprint, remark)


def format_of(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix[1:].lower()
    if suffix not in FORMATS:
        raise ValueError(f"{Path(path).name} must end in .png, .svg or .pdf, which chooses the format")
    return suffix


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """The file is either whole or untouched, and the same figure gives the same bytes."""
    from views.figures.rendering import render

    content = render(figure, format_of(path))
    with atomic_write(Path(path)) as stream:
        stream.write(content)
