"""Keeps the text that each launch's kernels were made from, though their files are edited while the script runs."""

import linecache
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from types import CodeType

from engine.events.log import Events
from engine.explain.cb_names import name_cbs
from engine.machine.interface import Outcome
from engine.program import Program
from engine.recording.model import Op
from engine.recording.source_text import Edit, read_source
from engine.runtime.session import Session


def keep_kernel_sources(session: Session, op: Op, program: Program, outcome: Outcome) -> None:
    recording = session.recording
    for file, text in (*outcome.texts.items(), *_python_texts(session, op, program)):
        if recording.sources.setdefault(file, text) is not text and recording.source(file, op.index) != text:
            recording.edits.append(Edit(op.index, file, text))
            linecache.checkcache(file)
    for file in outcome.files:
        session.keep_source(file)
    if isinstance(outcome.events, Events):
        recording.gather_sources = partial(_gather, session)
        if program.by_user:
            _name_cbs(session, op, outcome.events)


def _python_texts(session: Session, op: Op, program: Program) -> Iterator[tuple[str, str]]:
    """An edit to a Python kernel takes effect only if the script loads it again, and then its code is new."""
    codes = (getattr(kernel.code, "__code__", None) for kernel in program.kernels if program.by_user)
    for code in filter(None, codes):
        file = code.co_filename
        kept, text = session.recording.source(file, op.index), read_source(file)
        if kept and text != kept and code in _codes_of(text) and code not in _codes_of(kept):
            yield file, text


@lru_cache(maxsize=8)
def _codes_of(source: str) -> list[CodeType]:
    try:
        codes = [compile(source, "", "exec", dont_inherit=True)]
    except (SyntaxError, ValueError):
        return []
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return codes


def _name_cbs(session: Session, op: Op, events: Events) -> None:
    def source_of(file: str) -> str:
        session.keep_source(file)
        return session.recording.source(file, op.index)

    if len(events.frames):
        name_cbs(events, source_of)


def _gather(session: Session, ops: Iterable[Op]) -> None:
    for op in ops:
        for launch in (launch for launch in op.launches if launch.make_events is None):
            events = launch.events
            for file in {place.line.file for places in (events.sites, events.scopes) for place in places}:
                session.keep_source(file)
            if not launch.by_user:
                _name_cbs(session, op, events)
