"""`pytest --tilescope`: each test is one recorded run, and an error finding fails it."""

import argparse
import contextlib
import hashlib
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NoReturn

import pytest

from engine.compare.comparing import comparing
from engine.recording import archive
from engine.recording.model import Recording
from engine.runtime.op_lock import op_lock
from engine.runtime.session import Session, current
from views.report import findings_text, host_text, short_path
from views.text import plain
from views.verdicts import Tally, tally_of, tally_text
from workbench import chips, hosts, options, sources
from workbench.errors import UsageError
from workbench.helpers import standing_in
from workbench.namespace import clashes_in, yielding_to
from workbench.process.c_exit import before_c_exit
from workbench.process.children import Children
from workbench.process.exits import diverting_exits, exit_now, exit_status
from workbench.process.leftovers import Leftovers, report_uncaught
from workbench.runner import users_traceback

_SECTION = "tilescope"


def _saved_text(recording: Recording, config: pytest.Config, name: str, identity: str) -> str:
    """Saves the recording, and gives its findings with the command that opens it."""
    cache = getattr(config, "cache", None)
    folder = cache.mkdir("tilescope") if cache else Path(tempfile.mkdtemp(prefix="tilescope-"))
    stem = re.sub(r"[^\w.-]+", "_", name)[:80]
    path = folder / f"{stem}-{hashlib.sha1(identity.encode()).hexdigest()[:8]}{sources.RECORDING_SUFFIX}"
    archive.save(recording, path)
    return f"{findings_text(recording)}Open the recording: tilescope debug {shlex.quote(short_path(str(path)))}\n"


class Tilescope:
    def __init__(self, given: argparse.Namespace, root: Path) -> None:
        names = given.tilescope_card, given.tilescope_chip, given.tilescope_ttnn
        card, family, asked = (word and word.lower() for word in names)
        grid, seed, bug = given.tilescope_grid, given.tilescope_schedule, given.tilescope_bug
        try:
            name = chips.card_or_family(card, family)
            self._chip = chips.chip_of(name, None if grid is None else options.pair(grid))
            self._schedule = None if seed is None else int(seed)
            swap = sources.old_behaviour(bug)
            host = hosts.for_old_behaviour(bug, asked) if bug else hosts.choose(asked)
            self._bug, self._checked = bug, bug is not None
            self._compares = given.tilescope_compare
            self._stack = contextlib.ExitStack()
            # Code at the top of a module runs under this session, and each test under its own.
            self._outer = Session(self._chip, self._schedule, self._checked)
            self._attachment = self._stack.enter_context(hosts.hosting(self._outer, host))
        except (UsageError, ValueError, argparse.ArgumentTypeError) as error:
            raise pytest.UsageError(f"tilescope: {error}") from None
        self._texts: dict[str, str] = {}  # What is to be said of each test.
        self._expected: set[str] = set()  # The tests that failed as their marks said they would.
        self._yielded: set[str] = set()
        self._children, self._leftovers = Children(self._outer, bug), Leftovers()
        self._item: pytest.Item | None = None
        self._counted = 0  # Of the running test's errors, those that have already failed it.
        self._strays: list[str] = []  # What each process found outside its tests.
        self._has_failed = False
        self._tally = Tally()
        for context in (standing_in(), self._outer.active(), swap(), self._children.watching(host)):
            self._stack.enter_context(context)
        self._stack.enter_context(self._leftovers.watching())
        self._stack.enter_context(diverting_exits(self._end_abruptly))
        self._stack.enter_context(before_c_exit(lambda: self._end_abruptly(1, "An exit in C code")))
        self._yield_to_modules_in(root)

    def close(self) -> None:
        self._stack.close()

    def _session(self) -> Session:
        session = Session(self._chip, self._schedule, self._checked, compares=self._compares)
        session.recording.ttnn, session.recording.with_bug = self._outer.recording.ttnn, self._bug
        session.recording.has_unlisted_tensors = self._outer.recording.has_unlisted_tensors
        return session

    def _yield_to_modules_in(self, folder: Path) -> None:
        if clashes := {name: path for name, path in clashes_in(folder).items() if name not in self._yielded}:
            self._yielded.update(clashes)
            self._stack.enter_context(yielding_to(clashes))

    def pytest_report_header(self) -> str:
        chip = f"a {self._chip.name} of {self._chip.grid.x}x{self._chip.grid.y} cores"
        chip += f" ({self._chip.card})" if self._chip.card else ""
        return f"tilescope: {host_text(self._outer.recording)}, on {chip}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        # Another plugin may keep a thread until pytest's very end.
        self._leftovers.overlook_the_running()

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module) and not collector.path.with_name("__init__.py").exists():
            self._yield_to_modules_in(collector.path.parent)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._children.collect(self._outer)
        with self._session().active() as session:
            session.recording.title, self._item, self._counted = item.nodeid, item, 0
            try:
                return (yield)
            finally:
                self._item = None
                # A thread may have run an op since the test's teardown.
                with op_lock:
                    self._tally += tally_of(session.recording.ops)
                    if len(session.recording.errors) > self._counted:
                        self._add_stray(session, item.config, item.nodeid)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        with self._phase(item):
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        with self._phase(item), comparing(current()):
            yield
        self._fail_for_new_errors()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        with self._phase(item):
            yield
        self._fail_for_new_errors()

    @contextlib.contextmanager
    def _phase(self, item: pytest.Item) -> Iterator[None]:
        __tracebackhide__ = True
        session, recording = current(), current().recording
        before = len(recording.findings), recording.failure
        watching = self._attachment and self._attachment.watching(session, self._give_up)
        try:
            with watching or contextlib.nullcontext():
                yield
        except pytest.exit.Exception:
            # It fails no test, so the errors so far are left to fail the session.
            raise
        except Exception as error:
            recording.status, recording.failure = 1, recording.failure or users_traceback(error)
            report_uncaught(error)
            self._children.collect(session)
            self._counted = len(recording.errors)
            raise
        finally:
            with op_lock:
                self._children.collect(session)
                if (len(recording.findings), recording.failure) != before:
                    self._attach(item, session)

    def _fail_for_new_errors(self) -> None:
        __tracebackhide__ = True
        if errors := current().recording.errors[self._counted :]:
            self._counted += len(errors)
            kinds = ", ".join(dict.fromkeys(finding.kind for finding in errors))
            pytest.fail(f"tilescope found an error: {kinds}", pytrace=False)

    def _attach(self, item: pytest.Item, session: Session) -> None:
        recording = session.recording
        if recording.findings or (recording.failure and recording.ops):
            item.user_properties.append((_SECTION, _saved_text(recording, item.config, item.name, item.nodeid)))

    def _add_stray(self, session: Session, config: pytest.Config, identity: str) -> None:
        self._strays.append(_saved_text(session.recording, config, "outside-tests", f"{identity} {os.getpid()}"))
        self._has_failed |= bool(session.recording.errors)

    def _give_up(self, crash: BaseException) -> NoReturn:
        """No later test could use ttnn."""
        self._end_abruptly(1, "A crash")

    def _end_abruptly(self, status: int, cause: str) -> NoReturn:
        """The tests that were still to run have not passed, so the status is never 0."""
        last = findings_text(current().recording)
        if item := self._item:
            self._attach(item, current())
            last = f"{item.nodeid}\n{dict(item.user_properties).get(_SECTION, '')}"
            if capture := item.config.pluginmanager.getplugin("capturemanager"):
                capture.suspend_global_capture()
        earlier = "".join(f"{name}\n{text}" for name, text in self._texts.items())
        print(f"\n{earlier}{last}{cause} ended the session.", file=sys.__stderr__, flush=True)
        exit_now(exit_status(status, has_failed=True))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "wasxfail"):
            self._expected.add(report.nodeid)
        if _SECTION in (properties := dict(report.user_properties)):
            self._has_failed |= report.failed
            self._texts[report.nodeid] = str(properties[_SECTION])
        if report.nodeid in self._expected:
            self._texts.pop(report.nodeid, None)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """A worker of pytest-xdist has ended."""
        strays, has_failed, tally = getattr(node, "workeroutput", {}).get(_SECTION, ([], False, {}))
        self._tally.update(tally)
        self._strays += strays
        self._has_failed |= has_failed

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus != pytest.ExitCode.INTERRUPTED:
            self._leftovers.wait()
        self._leftovers.dismiss()
        self._children.collect(self._outer)
        if self._outer.recording.findings:
            self._add_stray(self._outer, session.config, "")
        self._tally += tally_of(self._outer.recording.ops)
        getattr(session.config, "workeroutput", {})[_SECTION] = (self._strays, self._has_failed, dict(self._tally))
        if self._has_failed and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._texts or self._strays:
            terminalreporter.section(_SECTION)
        for name, text in [*self._texts.items(), *(("outside any test", text) for text in self._strays)]:
            terminalreporter.write_sep("_", name)
            terminalreporter.write(text)
        terminalreporter.write_line(plain(f"tilescope: {tally_text(self._tally)}"))
