"""These tests run on the installed ttnn. With TILESCOPE_TEST_INSTALLED=1, its absence fails them and does not skip.

`ttnn`, `device` and `session` are a Wormhole in this process, which is quick. `run` starts the command line in another.
"""

import contextlib
import importlib
import json
import os
import subprocess
import sys
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest
from cpp_kernels import KERNELS
from programs import launch

from engine.recording import archive
from engine.runtime.session import Session
from workbench import hosts
from workbench.errors import UsageError

PREAMBLE = "import torch, ttnn; device = ttnn.open_device(device_id=0)\n"


@pytest.fixture(scope="session", autouse=True)
def needs_the_installed_ttnn():
    try:
        hosts.choose(hosts.INSTALLED)
    except UsageError as reason:
        (pytest.fail if os.environ.get("TILESCOPE_TEST_INSTALLED") else pytest.skip)(str(reason))


@pytest.fixture(scope="session")
def attachment():
    with hosts.hosting(Session(replace(Session().chip, may_grow=True)), hosts.INSTALLED) as attached:
        yield attached


@pytest.fixture
def ttnn(attachment):
    return importlib.import_module("ttnn")


@pytest.fixture
def session(attachment):
    with Session().active() as active:
        active.recording.has_unlisted_tensors = True
        yield active


@pytest.fixture
def device(ttnn, session):
    opened = ttnn.open_device(device_id=0, l1_small_size=32768)
    yield opened
    ttnn.close_device(opened)


@pytest.fixture
def put(ttnn, device):
    """A torch tensor → a tiled bfloat16 one on the device, unless the options say otherwise."""

    def from_torch(values, **options):
        return ttnn.from_torch(
            values, **{"dtype": ttnn.bfloat16, "layout": ttnn.TILE_LAYOUT, "device": device} | options
        )

    return from_torch


@pytest.fixture
def run_kernels(ttnn, put):
    """Gives the output's tiles, or None after a hang."""

    def start(inputs, output, pages, files, choices, **options):
        cbs = {index: (ttnn.bfloat16, count, 2048) for index, count in pages.items()}
        sources = [file and str(KERNELS / file) for file in files]
        with contextlib.suppress(RuntimeError):
            result = launch([*map(put, inputs)], put(output), cbs, *sources, choices=choices, ttnn=ttnn, **options)
            return ttnn.to_torch(result).float().reshape(-1, 32, 32)

    return start


class Ran(NamedTuple):
    status: int
    out: str
    err: str
    folder: Path

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    @property
    def kinds(self):
        return [finding["kind"] for finding in self.report["findings"]]

    @property
    def recording(self):
        """Only if the run was given `--save run.tsrec`."""
        return archive.load(self.folder / "run.tsrec")


@pytest.fixture
def command(tmp_path):
    """Any tilescope command, in a process of its own, in the test's folder, with the default host."""

    def start(*words, env=None):
        variables = {name: value for name, value in os.environ.items() if not name.startswith("TT_METAL_")}
        variables |= {"TILESCOPE_TTNN": "", "PYTHONPATH": str(Path(__file__).parents[2])} | (env or {})
        words = [sys.executable, "-m", "workbench", *map(str, words)]
        ended = subprocess.run(words, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=400)
        return Ran(ended.returncode, ended.stdout, ended.stderr, tmp_path)

    return start


@pytest.fixture
def run(command, tmp_path):
    """`tilescope run` on a file, or on a script whose own text starts on line 2."""

    def start(source, *options, env=None):
        if isinstance(source, str):
            (tmp_path / "repro.py").write_text(PREAMBLE + textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
            source = "repro.py"
        return command("run", source, "--json", "report.json", *options, env=env)

    return start
