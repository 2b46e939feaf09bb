"""A kernel that has exited gave too few pages. Which of its loops ended too soon, and which arguments decided that?"""

import re
from typing import NamedTuple

from engine.checks.evidence import Action, Evidence
from engine.events.log import Thread
from engine.events.tables import Act
from engine.explain.loop_bounds import Bound, Loop, bounds_of, constant_named, loops_around, without_comments
from engine.placement.allocator import Line


class ShortLoop(NamedTuple):
    thread: Thread
    line: Line
    what: str
    advice: str


def short_loop(evidence: Evidence, wait: Action, exited: list[int]) -> ShortLoop | None:
    """`exited` are the threads that could have ended the wait."""
    events, act = evidence.events, Act.PUSH if wait.act is Act.WAIT else Act.POP
    moves = evidence.rows_on(wait.thread.core, act, cb=wait.cb)
    if len(moves):
        return _ran_too_few(evidence, wait, evidence.action(moves[-1]))
    found = (_never_ran(evidence, wait, number) for number in exited if events.threads[number].by_user)
    return next(filter(None, found), None)


def _code(evidence: Evidence, file: str) -> str:
    return without_comments(file, evidence.source(file))


def _bounded_loop(evidence: Evidence, thread: Thread, line: Line) -> tuple[Line, list[Bound]] | None:
    code = _code(evidence, line.file)
    for loop in loops_around(line.file, code, line.number):
        if bounds := bounds_of(code, loop, thread.runtime_args):
            return Line(line.file, loop.line), bounds
    return None


def _ran_too_few(evidence: Evidence, wait: Action, move: Action) -> ShortLoop | None:
    sides = [(one, _bounded_loop(evidence, one.thread, one.line)) for one in (move, wait) if one.thread.by_user]
    what = [f"In the {one.thread.noun}'s loop at {loop[0]}, {_listed(loop[1])}." for one, loop in sides if loop]
    if not what:
        return None
    advice = (
        f"Give the two kernels counts that agree on core {wait.thread.core}, and mind the order of their arguments."
    )
    return ShortLoop(wait.thread, wait.line, " ".join(what), advice if len(what) > 1 else "")


def _never_ran(evidence: Evidence, wait: Action, number: int) -> ShortLoop | None:
    events, name = evidence.events, "push_back" if wait.act is Act.WAIT else "pop_front"
    thread = events.threads[number]
    file, code = thread.home.file, _code(evidence, thread.home.file)
    sites = set(events.calls["site"][events.calls_by_thread[number]].tolist())
    reached = {line.number for site in sites if (line := events.sites[site].line).file == file}
    for call in re.finditer(rf"{name}\s*\(([^,()]*)", code):
        line = code.count("\n", 0, call.start()) + 1
        if line in reached or (
            "cb_" in code[call.start() - 3 : call.start()] and constant_named(code, call[1]) not in (None, wait.cb)
        ):
            continue
        loop = next((one for one in loops_around(file, code, line) if not _has_run(one, reached)), None)
        if loop and (bounds := bounds_of(code, loop, thread.runtime_args)):
            bounds = [one for one in bounds if not one.value] or bounds
            what = (
                f"The {thread.noun}'s loop at {Line(file, loop.line)}, which would {name.partition('_')[0]} it, ran 0 "
                f"times on core {thread.core}, since {_listed(bounds)}."
            )
            advice = (
                f"Give the {thread.noun} the count that the other kernels expect. Its runtime arguments there are "
                f"{list(map(int, thread.runtime_args))}: check their order too."
            )
            return ShortLoop(thread, Line(file, loop.line), what, advice)
    return None


def _has_run(loop: Loop, reached: set[int]) -> bool:
    return any(loop.line < line <= loop.last_line for line in reached)


def _listed(bounds: list[Bound]) -> str:
    return ", and ".join(map(str, bounds))
