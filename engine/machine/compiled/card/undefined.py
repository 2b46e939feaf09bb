"""Undefined behaviour that does what its writer meant in our unoptimised build, and something else in gcc's."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from engine.events.stacks import stack_at
from engine.events.tables import NONE
from engine.machine.compiled import remarks, rows
from engine.machine.compiled.card import options
from engine.machine.compiled.card.binary import Binary, Diagnostic, Optimised
from engine.machine.compiled.card.run import Run
from engine.machine.compiled.riscv import decoding as op
from engine.machine.interface import Fault
from engine.placement.allocator import Line

_KIND = "invalid-program"
_OPEN_LOOP = re.compile(r"\bwhile\s*\(|\bfor\s*\(\s*;")
_HANGS = re.compile(r"(while\s*\(\s*(1|true)|for\s*\(\s*;\s*;)\s*\)\s*(;|\{[\s;]*\})")  # It is meant to.
_LONGEST_WAIT = 48  # In instructions of our own build.
_TESTS = (op.MOVE, op.CONSTANT, op.NOP, op.AND, op.ANDI, op.OR, op.XORI, op.SLT, op.SLTI, op.SLTU, op.SLTIU)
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
        before = own[: own.searchsorted(call)]
        # A value that was given may happen to equal the filling.
        lines = (events.sites[site].line for site in np.unique(events.calls["site"][before]).tolist())
        if any(re.match(rf"\s*{name}\s*=[^=]", binary.text_at(line)) for line in lines):
            continue
        if all(_is_filling(run, step, name, step == call) for step in (*before[-1:].tolist(), call)):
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
    """A short loop that loaded from L1 as it ran, and that the optimiser leaves empty by moving the load out."""
    if not binary.find(_OPEN_LOOP.pattern):
        return
    events, sites = run.events, run.sites.tolist()
    loads = [
        n
        for n, (thread, _, callee) in enumerate(sites)
        if callee == rows.LOAD_SITE and run.images[thread] is binary.image
    ]
    calls = np.flatnonzero(np.isin(events.calls["site"], loads))
    # The load may lie in a function that the loop calls.
    parents = events.frames["parent"][events.calls["frame"][calls]]
    callers = np.where(parents == NONE, events.calls["site"][calls], events.frames["scope"][parents])
    found, firsts = np.unique(np.concatenate([events.calls["site"][calls], callers]), return_index=True)
    for site, call in zip(found.tolist(), np.tile(calls, 2)[firsts].tolist(), strict=True):
        lines = _short_loop_around(binary, sites[site][1])
        if not any(_OPEN_LOOP.search(binary.text_at(line)) for line in lines):
            continue
        if (optimised := binary.optimised()) is None:
            return
        emptied = set(map(optimised.info.line_at, _empty_loops(optimised.graph.code)))
        if lines & emptied and not any(_HANGS.search(binary.text_at(line)) for line in lines):
            what = (
                "This loop waits for a word that is not volatile. An optimising compiler loads it once, so on a card "
                "the loop never ends, or does not wait at all."
            )
            advice = "Read it through a volatile pointer, or call noc_semaphore_wait."
            yield run.fault_at(call, _KIND, what, advice, min(lines & emptied))


def _jumps_back(code: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their targets, and their own places."""
    jumps = np.flatnonzero(
        np.isin(code["operation"], (op.JUMP, *op.BRANCHES)) & (code["immediate"] <= np.arange(len(code)))
    )
    return code["immediate"][jumps], jumps


def _short_loop_around(binary: Binary, place: int) -> set[Line]:
    starts, ends = _jumps_back(binary.image.call_graph.code)
    around = np.flatnonzero((starts <= place) & (place <= ends) & (ends - starts < _LONGEST_WAIT))
    return {binary.image.debug_info.line_at(n) for one in around[:1] for n in range(starts[one], ends[one] + 1)}


def _empty_loops(code: np.ndarray) -> list[int]:
    """Those that neither count nor reach memory."""
    starts, ends = _jumps_back(code)
    work_before = np.cumsum([0, *~np.isin(code["operation"], _TESTS)])
    return ends[work_before[starts] == work_before[ends]].tolist()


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
        place = line, binary.image.debug_info.column_at(pc)
        if lenient and strict and _loads_at(lenient, *place, size) and not _loads_at(strict, *place, size):
            what = (
                f"This loads {size} B at {address:#x}, which were just stored through a pointer to another type. "
                "An optimising compiler takes the two to be apart, so on a card the load gives the older value."
            )
            yield run.fault_at(call, _KIND, what, "Make both pointers volatile, or use one type.", line)


def _loads_at(build: Optimised, line: Line, column: int, size: int) -> bool:
    loads = [one for one in op.ACCESSES if one < op.SB and op.size_of(one) == size]
    places = np.flatnonzero(np.isin(build.graph.code["operation"], loads))
    return any((build.info.line_at(place), build.info.column_at(place)) == (line, column) for place in places.tolist())
