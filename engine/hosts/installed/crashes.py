"""Surviving a crash of ttnn."""

import ctypes
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from engine.errors import Crash
from engine.hosts.installed.host import Host
from engine.recording.findings import ERROR, Finding
from engine.runtime.session import Session


@contextmanager
def reporting(library: ctypes.CDLL, host: Host, session: Session, then: Callable[[Crash], object]) -> Iterator[None]:
    """A crash becomes a finding. `then` is called inside the signal handler, and must not return."""

    def rescue(number: int) -> None:
        op, line = session.op, session.line()
        cause = f"the process crashed with {signal.Signals(number).name}"
        host.salvage(session, cause)
        what = f"{f'In {op.name}' if op else 'Outside any op'}, {cause}. The recording holds what came before."
        advice = "ttnn does not check every argument before it uses it: check this call's."
        place = (op.index, op.last_step, *op.line) if op else (None, 0, *line)
        session.report(Finding("invalid-program", ERROR, what, advice if op else "", *place))
        then(Crash(cause))

    handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(rescue)
    library.tilescope_catch_crashes(handler)
    try:
        yield
    finally:
        library.tilescope_catch_crashes(None)
