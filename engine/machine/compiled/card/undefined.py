"""Undefined behaviour that does what its writer meant in our unoptimised build, and something else in gcc's."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from engine.events.stacks import stack_at
from engine.machine.compiled import remarks, rows
from engine.machine.compiled.card import options
from engine.machine.compiled.card.binary import Binary, Diagnostic, Optimised
from engine.machine.compiled.card.run import Run
from engine.machine.compiled.riscv import decoding as op
from engine.machine.interface import Fault
from engine.placement.allocator import Line

_KIND = "invalid-program"
_OPEN_LOOP = re.compile(r"\bwhile\s*\(|\bfor\s*\(\s*;")
_LOOP_LINES = 4  # How far a wait's load may lie from the line of its loop.
_MOST_LOOKS = 8  # At the locals, for one use of a variable.


def unset_locals(run: Run, binaries: Sequence[Binary]) -> Iterator[Fault]:
    """clang names the uses that may be unset, and the run shows whether they are.

    A compute kernel may set a variable only on the threads that need it, so it must be unset on all three.
    """
    shared = set.intersection(*({(one.line, _variable(one)) for one in _suspects(binary)} for binary in binaries))
    for one in _suspects(binaries[0]):
        if (one.line, name := _variable(one)) in shared:
            calls = [_unset_at(run, binary, one) for binary in binaries]
            if None not in calls and calls[0] is not None:
                what = f"{name} is used here before it is given a value, so on a card it holds whatever was left."
                yield run.fault_at(
                    calls[0], "uninitialized-read", what, f"Give {name} a value where it is declared.", one.line
                )


def _suspects(binary: Binary) -> list[Diagnostic]:
    return [one for one in binary.diagnostics if one.name in (options.UNSET, *options.MAYBE_UNSET) and _variable(one)]


def _variable(diagnostic: Diagnostic) -> str:
    found = re.match(r"variable '(\w+)'", diagnostic.message)
    return found[1] if found else ""


def _unset_at(run: Run, binary: Binary, use: Diagnostic) -> int | None:
    """The first step at the line of the use, if the variable still had the compiler's filling at the step before."""
    events, name = run.events, _variable(use)
    own_sites = (
        number for number, (thread, _, _) in enumerate(run.sites.tolist()) if run.images[thread] is binary.image
    )
    sites = [number for number in own_sites if events.sites[number].line == use.line]
    calls = np.flatnonzero(np.isin(events.calls["site"], sites))
    if use.name == options.UNSET:
        return int(calls[0]) if len(calls) else None
    _, firsts = np.unique(events.calls["thread"][calls], return_index=True)
    for call in calls[firsts[:_MOST_LOOKS]].tolist() if run.has_detail else ():
        own = events.calls_by_thread[events.calls["thread"][call]]
        before = own[: own.searchsorted(call)][-1:].tolist()
        if all(_is_filling(run, step, name, step == call) for step in (*before, call)):
            return call
    return None


def _is_filling(run: Run, call: int, name: str, must_be_seen: bool) -> bool:
    values = [value for frame in stack_at(run.events, call)[:1] for local, _, value in frame.locals if local == name]
    fillings = {
        int.from_bytes(bytes([options.UNSET_BYTE]) * size, "little", signed=signed)
        for size in (1, 2, 4, 8)
        for signed in (False, True)
    }
    return values[-1] in fillings if values else not must_be_seen


def plain_polls(run: Run, binary: Binary) -> Iterator[Fault]:
    """A loop that loaded from L1 as it ran, and that is left empty and endless once its load has been moved out."""
    if not binary.find(_OPEN_LOOP.pattern):
        return
    loads = {
        number: line
        for number, (thread, _, callee) in enumerate(run.sites.tolist())
        if callee == rows.LOAD_SITE and run.images[thread] is binary.image
        if _is_near_a_loop(binary, line := run.events.sites[number].line)
    }
    calls = np.flatnonzero(np.isin(run.events.calls["site"], list(loads)))
    if not len(calls) or (optimised := binary.optimised()) is None:
        return
    code = optimised.graph.code
    is_jump = np.isin(code["operation"], (op.JUMP, *op.BRANCHES))
    for place in np.flatnonzero(is_jump & (code["immediate"] == np.arange(len(code)))).tolist():
        loop = optimised.info.line_at(place)
        near = (call for call in calls.tolist() if _are_near(loads[run.events.calls["site"][call]], loop))
        if (call := next(near, None)) is not None and not _is_meant_to_hang(binary, loop):
            what = (
                "This loop waits for a word that is not volatile. An optimising compiler loads it once, so on a card "
                "the loop never ends, or does not wait at all."
            )
            advice = "Read it through a volatile pointer, or call noc_semaphore_wait."
            yield run.fault_at(call, _KIND, what, advice, loop)


def _are_near(one: Line, other: Line) -> bool:
    return one.file == other.file and abs(one.number - other.number) <= _LOOP_LINES


def _lines_around(binary: Binary, line: Line, before: int) -> str:
    lines = binary.texts.get(Path(line.file), "").split("\n")
    return "\n".join(lines[max(line.number - 1 - before, 0) : line.number + _LOOP_LINES])


def _is_near_a_loop(binary: Binary, line: Line) -> bool:
    return bool(_OPEN_LOOP.search(_lines_around(binary, line, _LOOP_LINES)))


def _is_meant_to_hang(binary: Binary, loop: Line) -> bool:
    return bool(
        re.search(r"(while\s*\(\s*(1|true)|for\s*\(\s*;\s*;)\s*\)\s*(;|\{[\s;]*\})", _lines_around(binary, loop, 0))
    )


def aliasing(run: Run, binary: Binary) -> Iterator[Fault]:
    """A load of bytes just stored as another type, which the optimiser drops when it may trust the types."""
    found = run.remarks_of(remarks.OTHER_WIDTH)
    for _, thread, call, pc, size, address in found[np.unique(found["pc"], return_index=True)[1]].tolist():
        if run.images[thread] is not binary.image or call < 0:
            continue
        line = binary.image.debug_info.line_at(pc)
        if not binary.is_own(line.file):
            continue
        lenient, strict = binary.optimised(), binary.optimised(options.STRICT)
        if lenient and strict and _loads_at(strict, line, size) < _loads_at(lenient, line, size):
            what = (
                f"This loads {size} B at {address:#x}, which were just stored through a pointer to another type. "
                "An optimising compiler takes the two to be apart, so on a card the load gives the older value."
            )
            yield run.fault_at(call, _KIND, what, "Make both pointers volatile, or use one type.", line)


def _loads_at(build: Optimised, line: Line, size: int) -> int:
    loads = [one for one in op.ACCESSES if one < op.SB and op.size_of(one) == size]
    places = np.flatnonzero(np.isin(build.graph.code["operation"], loads))
    return sum(build.info.line_at(place) == line for place in places.tolist())
