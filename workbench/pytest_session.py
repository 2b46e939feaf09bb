"""`pytest --tilescope`: each test is one recorded run, and an error finding fails it."""

import argparse
import contextlib
import hashlib
import importlib
import os
import random
import re
import shlex
import sys
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from engine.compare.comparing import comparing
from engine.hardware.chips import CHIPS
from engine.recording import archive
from engine.runtime.session import Session, current
from engine.torch_bridge import load_torch
from views.report import findings_text, host_text, short_path
from workbench import hosts, options, sources
from workbench.errors import UsageError
from workbench.helpers import standing_in
from workbench.namespace import clashes_in, yielding_to
from workbench.runner import users_traceback

_SECTION = "tilescope"
_SEED = 213919  # the one that tt-metal's reset_seeds uses


class Tilescope:
    def __init__(self, given: argparse.Namespace, root: Path) -> None:
        name = (given.tilescope_chip or "wormhole").lower()
        try:
            if name not in CHIPS:
                raise UsageError(f"the chip is wormhole or blackhole, not {name}")
            self._chip = sources.chip_of(name, given.tilescope_grid and options.pair(given.tilescope_grid))
            self._schedule = given.tilescope_schedule and int(given.tilescope_schedule)
            swap = sources.old_behaviour(given.tilescope_bug)
            if given.tilescope_bug and given.tilescope_ttnn == hosts.INSTALLED:
                raise UsageError(f"{given.tilescope_bug} is old behaviour, which only the built-in ttnn has.")
            host = hosts.BUILTIN if given.tilescope_bug else hosts.choose(given.tilescope_ttnn)
            self._checked = given.tilescope_bug is not None
            self._compares = given.tilescope_compare
            self._stack = contextlib.ExitStack()
            # Code at the top of a module runs under this session, and each test under its own.
            self._outer = Session(self._chip, self._schedule, self._checked)
            self._attachment = self._stack.enter_context(hosts.hosting(self._outer, host))
        except (UsageError, ValueError, argparse.ArgumentTypeError) as error:
            raise pytest.UsageError(f"tilescope: {error}") from None
        self._reports: list[pytest.TestReport] = []
        self._yielded: set[str] = set()
        for context in (standing_in(), self._outer.active(), swap()):
            self._stack.enter_context(context)
        self._yield_to_modules_in(root)

    def close(self) -> None:
        self._stack.close()

    def _session(self) -> Session:
        session = Session(self._chip, self._schedule, self._checked, compares=self._compares)
        session.recording.ttnn = self._outer.recording.ttnn
        return session

    def _yield_to_modules_in(self, folder: Path) -> None:
        if clashes := {name: path for name, path in clashes_in(folder).items() if name not in self._yielded}:
            self._yielded.update(clashes)
            self._stack.enter_context(yielding_to(clashes))

    def pytest_report_header(self) -> str:
        chip = f"a {self._chip.name} of {self._chip.grid.x}x{self._chip.grid.y} cores"
        return f"tilescope: {host_text(self._outer.recording)}, on {chip}"

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module) and not collector.path.with_name("__init__.py").exists():
            self._yield_to_modules_in(collector.path.parent)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        with self._session().active() as session:
            session.recording.title = item.nodeid
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        session, recording = current(), current().recording
        try:
            with self._watching(item, session), comparing(session):
                yield
        except Exception as error:
            recording.status, recording.failure = 1, users_traceback(error)
            session.report_uncaught(error)
            self._attach(item, session)
            raise
        self._attach(item, session)
        if recording.errors:
            kinds = ", ".join(dict.fromkeys(finding.kind for finding in recording.errors))
            pytest.fail(f"tilescope found an error: {kinds}", pytrace=False)

    def _watching(self, item: pytest.Item, session: Session) -> contextlib.AbstractContextManager[None]:
        def give_up(crash: BaseException) -> None:
            """No later test could use ttnn."""
            self._attach(item, session)
            if capture := item.config.pluginmanager.getplugin("capturemanager"):
                capture.suspend_global_capture()
            print(f"\n{item.nodeid}\n{dict(item.user_properties)[_SECTION]}", file=sys.__stderr__, flush=True)
            os._exit(1)

        return self._attachment.watching(session, give_up) if self._attachment else contextlib.nullcontext()

    def _attach(self, item: pytest.Item, session: Session) -> None:
        recording = session.recording
        if not recording.findings and not (recording.failure and recording.ops):
            return
        cache = getattr(item.config, "cache", None)
        folder = cache.mkdir("tilescope") if cache else Path(tempfile.mkdtemp(prefix="tilescope-"))
        stem = re.sub(r"[^\w.-]+", "_", item.name)[:80]
        path = folder / f"{stem}-{hashlib.sha1(item.nodeid.encode()).hexdigest()[:8]}{sources.RECORDING_SUFFIX}"
        archive.save(recording, path)
        command = f"Open the recording: tilescope debug {shlex.quote(short_path(str(path)))}\n"
        item.user_properties.append((_SECTION, findings_text(recording) + command))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and not hasattr(report, "wasxfail") and _SECTION in dict(report.user_properties):
            self._reports.append(report)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._reports:
            terminalreporter.section(_SECTION)
        for report in self._reports:
            terminalreporter.write_sep("_", report.nodeid)
            terminalreporter.write(dict(report.user_properties)[_SECTION])

    @pytest.fixture
    def device_params(self, request: pytest.FixtureRequest) -> dict[str, Any]:
        return getattr(request, "param", {})

    @pytest.fixture
    def device(self, device_params: dict[str, Any]) -> Iterator[Any]:
        ttnn = importlib.import_module("ttnn")
        opened = ttnn.CreateDevice(**{"device_id": 0} | device_params)
        ttnn.SetDefaultDevice(opened)
        yield opened
        if self._attachment:
            ttnn.SetDefaultDevice(None)
        ttnn.close_device(opened)

    @pytest.fixture
    def mesh_device(self, request: pytest.FixtureRequest, device: Any) -> Any:
        shape = getattr(request, "param", 1)
        if np.prod(shape) != 1:
            pytest.skip(f"tilescope models one chip, not a mesh of {shape}")
        return device

    @pytest.fixture
    def use_program_cache(self, device: Any) -> None:
        device.enable_program_cache()

    @pytest.fixture
    def reset_seeds(self) -> None:
        load_torch().manual_seed(_SEED)
        np.random.seed(_SEED)
        random.seed(_SEED)
