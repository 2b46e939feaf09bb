"""The kinds of program that a SOURCE may be: a script, a module, a notebook or an executable."""

import atexit
import json
import linecache
import os
import re
import runpy
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import IO, TextIO

from engine.runtime.session import Session
from workbench.errors import UsageError
from workbench.hosts import BUILTIN

_TIMING_MAGICS = ("%%time", "%%capture")  # The cell under one of these is still Python.


def _clear(modules: list[ModuleType]) -> None:
    for module in modules:
        vars(module).clear()


@contextmanager
def _as_main(session: Session, file: str) -> Iterator[ModuleType]:
    """It stays `__main__` for the script's threads and atexit functions, until the runner puts the real one back."""
    module = ModuleType("__main__")
    module.__file__ = file
    sys.modules["__main__"] = module
    ended: list[ModuleType] = []
    if session.recording.ttnn != BUILTIN:
        # ttnn's objects may hold on to it, so do as Python does with its own main module.
        atexit.register(_clear, ended)
    try:
        yield module
    finally:
        ended.append(module)


def run_file(session: Session, file: str) -> None:
    session.keep_source(file)
    code = compile(Path(file).read_bytes(), file, "exec", dont_inherit=True)
    with _as_main(session, file) as module:
        exec(code, vars(module))


def run_module(name: str) -> None:
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def code_cells(path: Path) -> list[str]:
    try:
        cells = json.loads(path.read_bytes())["cells"]
        return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, LookupError, TypeError):
        raise UsageError(f"{path} is not a Jupyter notebook.") from None


def run_notebook(session: Session, file: str) -> None:
    """Each code cell is a source of its own, named as in `notebook.ipynb[3]`."""
    with _as_main(session, file) as module:
        vars(module)["display"] = print
        for number, cell in enumerate(code_cells(Path(file)), 1):
            name, lines = f"{file}[{number}]", cell.splitlines(keepends=True)
            linecache.cache[name] = (0, None, lines, name)
            session.keep_source(name)
            try:
                code = compile(cell, name, "exec", dont_inherit=True)
            except SyntaxError:
                code = None
            if code is None:
                code = compile(_without_magics(lines), name, "exec", dont_inherit=True)
                session.note(f"The magics and shell commands of cell {number} were not run.")
            exec(code, vars(module))


def _without_magics(lines: list[str]) -> str:
    if lines[0].startswith("%%") and not lines[0].startswith(_TIMING_MAGICS):
        return ""
    timed = re.sub(r"(?m)^([ \t]*)%time ", r"\1", "".join(lines))
    return re.sub(r"(?m)^([ \t]*)(%%?[a-z]|!(?!=)).*", r"\1pass", timed)


def run_executable(file: str) -> None:
    """Its output passes through this process's streams, so that the recording keeps it."""
    pipe = subprocess.PIPE
    with subprocess.Popen([file, *sys.argv[1:]], stdout=pipe, stderr=pipe, text=True, errors="replace") as process:
        copiers = [
            threading.Thread(target=_copy, args=pair, daemon=True)
            for pair in ((process.stdout, sys.stdout), (process.stderr, sys.stderr))
        ]
        for copier in copiers:
            copier.start()
        try:
            for copier in copiers:
                copier.join()
        except BaseException:
            process.kill()
            raise
    if process.returncode < 0:
        sys.exit(f"{os.path.basename(file)} was killed by signal {-process.returncode}")
    sys.exit(process.returncode)


def _copy(source: IO[str], target: TextIO) -> None:
    for line in source:
        target.write(line)
