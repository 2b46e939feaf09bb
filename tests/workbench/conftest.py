import textwrap
from typing import NamedTuple

import pytest

from workbench.cli import main

PREAMBLE = "import torch, ttnn; device = ttnn.open_device(device_id=0)\n"


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def tilescope(capsys, tmp_path, monkeypatch):
    """The command line, in this process and in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def script(tmp_path):
    """Writes a script whose own text starts on line 2."""

    def write(text, name="repro.py"):
        path = tmp_path / name
        path.write_text(PREAMBLE + textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write
