import os
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Only the tests under installed/ run on the installed ttnn, and they ask for it.
os.environ["TILESCOPE_TTNN"] = "builtin"

import pytest
from hypothesis import HealthCheck, settings

from engine import ttnn
from engine.runtime.session import Session
from workbench.cli import main

_quick = settings(
    derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.register_profile("quick", _quick)
settings.register_profile("long", _quick, derandomize=False, max_examples=500)
settings.load_profile("quick")


@pytest.fixture
def session():
    with Session(checked=True).active() as active:
        yield active


@pytest.fixture
def device(session):
    return ttnn.open_device()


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
