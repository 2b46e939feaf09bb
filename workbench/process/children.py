"""Python processes that the script starts. Each records a run of its own, and its findings count in its parent's.

A child saves its recording as soon as it has a new finding, since it may be killed without warning. On the installed
ttnn only forks and the children of multiprocessing come this way: engine.hosts.installed.children serves all others.
"""

import os
import shlex
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from multiprocessing import spawn
from pathlib import Path
from typing import Any

from engine.recording import archive
from engine.recording.model import UNJUDGED
from engine.runtime.session import Session, current
from views.report import findings_text
from workbench.chips import name_of
from workbench.hosts import BUILTIN
from workbench.process.replacing import replaced

_ROOT = str(Path(__file__).resolve().parents[2])
# A new interpreter finds this as `ttnn`. The user's folders may hold an `engine` of their own, so ours comes first.
_JOINER = """import sys
sys.path.insert(0, {root!a})
try:
    from workbench.child_start import join
    join(**{settings!a})
finally:
    sys.path.remove({root!a})
"""
_inboxes: list[Path] = []  # The last is where a process that is forked now sends its recording.


class Children:
    def __init__(self, session: Session, bug: str | None = None) -> None:
        self._session, self._bug = session, bug
        self._taken: dict[str, int] = {}  # How many findings of each child have been counted.

    @contextmanager
    def watching(self, host: str, within: Path | None = None) -> Iterator[None]:
        """The children's inbox is a new folder `within` that one, or else in the temporary folder."""
        with (
            tempfile.TemporaryDirectory(prefix="tilescope-", dir=within, ignore_cleanup_errors=True) as folder,
            ExitStack() as stack,
        ):
            self._inbox = Path(folder)
            _inboxes.append(self._inbox)
            stack.callback(_inboxes.pop)
            session = self._session
            grid = None if session.chip.card else tuple(session.chip.grid)
            settings = {"inbox": folder, "host": host, "chip": name_of(session.chip), "grid": grid}
            options = {"schedule": session.schedule, "checked": session.checked, "bug": self._bug}
            Path(folder, "ttnn.py").write_text(_JOINER.format(root=_ROOT, settings={**settings, **options}))
            stack.enter_context(offering_to_spawned(folder))
            if host == BUILTIN:
                stack.enter_context(_offering_to_all(folder))
            yield

    def collect(self, session: Session, inbox: Path | None = None) -> None:
        """Adds what the children have found since the last call. `inbox` is that of a run that has died."""
        for sent in sorted((inbox or self._inbox).glob("*.tsrec"), key=os.path.getmtime):
            kept = Path(tempfile.mkdtemp(prefix="tilescope-child-"), "child.tsrec")
            shutil.move(sent, kept)
            theirs, known = archive.load(kept, lazily=True), len(session.recording.findings)
            for finding in theirs.findings[self._taken.get(sent.name, 0) :]:
                session.recording.sources.setdefault(finding.file, theirs.sources.get(finding.file, ""))
                place = "" if finding.op is None else f", in its op {finding.op}, {theirs.ops[finding.op].name}"
                what = f"In a child process{place}: {finding.what}"
                session.report(replace(finding, what=what, op=None, step=0, core=None, cb=None, index=None))
            self._taken[sent.name] = len(theirs.findings)
            for op in (op for op in theirs.ops if op.verdict == UNJUDGED):
                session.note(f"In a child process, {op.name} was not judged: {op.reason}.")
            if len(session.recording.findings) > known and any(one.op is not None for one in theirs.findings):
                session.note(f"A child process has a recording of its own: tilescope debug {shlex.quote(str(kept))}")
            else:
                shutil.rmtree(kept.parent)


@contextmanager
def offering_to_spawned(folder: str) -> Iterator[None]:
    """multiprocessing hands a child its search path, in place of the one that the child would work out."""
    prepare = spawn.get_preparation_data

    def prepare_with_folder(name: str) -> dict[str, Any]:
        given = prepare(name)
        return given | {"sys_path": [folder, *given["sys_path"]]}

    with replaced(spawn, get_preparation_data=prepare_with_folder):
        yield


@contextmanager
def _offering_to_all(folder: str) -> Iterator[None]:
    before = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (folder, before)))
    try:
        yield
    finally:
        os.environ.pop("PYTHONPATH", None)
        os.environ.update({} if before is None else {"PYTHONPATH": before})


def send_findings_to(inbox: Path, session: Session) -> None:
    """This process is a child, and so are those that it forks."""
    _inboxes.append(inbox)
    recording, path, sent = session.recording, inbox / f"{uuid.uuid4().hex}.tsrec", 0
    unjudged: set[tuple[str, str]] = set()

    def send() -> None:
        """At each new finding, and at each new kind of op that is not judged."""
        nonlocal sent
        unjudged.update((op.name, op.reason) for op in recording.ops[-1:] if op.verdict == UNJUDGED)
        if len(recording.findings) + len(unjudged) > sent:
            sent = len(recording.findings) + len(unjudged)
            try:
                archive.save(recording, path, is_private=True)
            except FileNotFoundError:
                if recording.findings:
                    print(f"A child process outlived its run.\n{findings_text(recording)}", file=sys.stderr, flush=True)

    session.on_findings = send
    recording.title = f"{recording.title} (a child process)"


def _after_fork() -> None:
    if _inboxes:
        current().forget_findings()
        send_findings_to(_inboxes[-1], current())


os.register_at_fork(after_in_child=_after_fork)
