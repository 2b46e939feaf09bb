"""Asking for a file name, and writing a figure or the recording to it without holding up the screen."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from engine.recording import archive
from engine.recording.model import Recording
from views import figures
from views.terminal.navigation.cursor import OpTensor
from views.terminal.navigation.scene import Scene
from views.text import plain
from workbench import options
from workbench.sources import RECORDING_SUFFIX
from workbench.tui.base_app import BaseApp
from workbench.tui.dialogs import Prompt
from workbench.tui.keyed_screen import KeyedScreen

_FIGURE_SUFFIXES = tuple(f".{suffix}" for suffix in figures.FORMATS)


def export_figure(screen: KeyedScreen, scene: Scene, view: str, other: Recording | None = None) -> None:
    known: dict[str, Any] = {"op": scene.op.index, "step": scene.step, "core": scene.core, "other": other}
    if scene.op.parts:
        known["on_chip"] = scene.op.chip
    if isinstance(scene.target, OpTensor) and scene.target.side in ("input", "output"):
        known["tensor"] = scene.target.side, scene.target.number
        if view == "tiles" and scene.target.side == "input":
            del known["step"]
    taken = {name: value for name, value in known.items() if name in figures.OPTIONS[view]}

    def write(path: Path) -> None:
        figures.save(figures.draw(scene.recording, view, **taken), path)

    name = f"{stem_of(scene.recording)}-op{scene.op.index}-{view}.png"
    _ask(screen, f"Export the {view} figure as", name, _FIGURE_SUFFIXES, write)


def save_recording(screen: KeyedScreen, recording: Recording) -> None:
    name = stem_of(recording) + RECORDING_SUFFIX
    _ask(screen, "Save the recording as", name, (RECORDING_SUFFIX,), lambda path: archive.save(recording, path))


def stem_of(recording: Recording) -> str:
    return re.sub(r"\W+", "-", recording.title.removesuffix(".py")).strip("-") or "run"


def _ask(
    screen: KeyedScreen, question: str, name: str, suffixes: tuple[str, ...], write: Callable[[Path], None]
) -> None:
    def start(path: Path) -> None:
        screen.app.notify(plain(f"Writing {path.name}…"), timeout=2, markup=False)
        screen.app.run_worker(lambda: _write(screen.app, path, write), thread=True)

    ask_for_file(screen, question, name, suffixes, start)


def ask_for_file(
    screen: KeyedScreen, question: str, name: str, suffixes: tuple[str, ...], then: Callable[[Path], str | None]
) -> None:
    """`then` may refuse the file, by returning why."""
    warned = list[Path]()

    def accept(text: str) -> str | None:
        try:
            path = options.output_path(text.strip())
        except (argparse.ArgumentTypeError, OSError, ValueError, RuntimeError) as problem:
            return f"{problem}."
        if path.suffix.lower() not in suffixes:
            return f"The name must end in {' or '.join(suffixes)}."
        if path.exists() and warned[-1:] != [path]:
            warned.append(path)
            return f"{path.name} exists. Enter replaces it."
        return then(path)

    screen.ask(Prompt(question, accept, text=name))


def _write(app: BaseApp, path: Path, write: Callable[[Path], None]) -> None:
    try:
        write(path)
    except Exception as problem:
        app.complain(f"{path.name} was not written. {problem}")
    else:
        app.notify(plain(f"Wrote {path}"), markup=False)
