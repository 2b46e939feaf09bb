"""A kernel's code, variables and stack against the room that the vendor's linker scripts give a processor.

Our own build is larger than gcc's. So it only raises the suspicion, and an optimised one gives the estimate.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from engine.machine.compiled.card.binary import Binary
from engine.machine.compiled.card.call_graph import CallGraph, bytes_of
from engine.machine.compiled.card.language import KIND
from engine.machine.interface import Fault
from engine.placement.allocator import Line

# How far an estimate must pass its limit to be an error. Two compilers' code differs more than their data.
_CLEARLY_CODE, _CLEARLY_DATA = 1.15, 1.1
_SEGMENT = r"LONG\(ADDR\(\.{0}\)\)\s*LONG\(ADDR\(\.{0}\)\)\s*LONG\(\((\d+) \* 1024\)(?: - (\d+))?"
_ESTIMATE = "That is an estimate of gcc's figure, from an optimised build by clang."


class Room(NamedTuple):
    code: int
    memory: int  # The processor's own, for the firmware's variables, the kernel's and the stack.
    least_stack: int


@cache
def _room(script: Path) -> Room | None:
    text = script.read_text() if script.is_file() else ""
    code, data = (re.search(_SEGMENT.format(name), text) for name in ("text", "data"))
    return Room(1024 * int(code[1]), 1024 * int(data[1]), int(data[2] or 0)) if code and data else None


def faults(binary: Binary, chip: str, program_bytes: int) -> Iterator[Fault]:
    """`program_bytes` is the part of L1 that the code of all of a core's kernels must share."""
    room = _room(binary.root / "runtime/hw/toolchain" / chip / f"kernel_{binary.processor}.ld")
    ours = binary.image.call_graph
    if room is None:
        return
    room = room._replace(code=min(room.code, program_bytes))
    own_stack = bytes_of(ours.deepest_stack(binary.image.library_start))
    fits = len(ours.contents.code) <= room.code and _named_bytes(ours) + max(own_stack, room.least_stack) <= room.memory
    if fits or (optimised := binary.optimised()) is None:
        return
    graph, processor = optimised.graph, binary.processor.upper()
    if (code := len(graph.contents.code)) > room.code:
        what = f"The kernel's code takes about {code:,} B, and {processor} has room for {room.code:,}. {_ESTIMATE}"
        advice = "Use loops or calls in the place of repeated code."
        yield Fault(KIND, what, advice, binary.home, is_error=code > _CLEARLY_CODE * room.code)
    # The frames of SFPI code hold our handles, where gcc uses the vector unit's registers.
    data, stack = _named_bytes(graph), min(bytes_of(graph.deepest_stack(len(graph.code))), own_stack)
    if data > (limit := room.memory - room.least_stack):
        name, line = _largest_variable(binary, graph)
        what = (
            f"Static variables{name} take about {data:,} B with the firmware's, and {processor} has room for "
            f"{limit:,}, so the vendor's build fails. {_ESTIMATE}"
        )
        yield Fault(KIND, what, "Keep large tables in a CB.", line, is_error=data > _CLEARLY_DATA * limit)
    elif data + stack > room.memory:
        name, line = _largest_local(binary)
        what = (
            f"The stack{name} takes about {stack:,} B, and {processor} has {room.memory - data:,} left for it, "
            f"so on a card it overwrites the variables below. {_ESTIMATE}"
        )
        is_error = data + stack > _CLEARLY_DATA * room.memory
        yield Fault(KIND, what, "Keep large arrays in a CB.", line, is_error=is_error)


def _variables(graph: CallGraph) -> dict[str, int]:
    """Strings and the compiler's own tables have no name."""
    symbols, code = graph.contents.symbols.items(), graph.contents.symbols["_start"].section
    return {name: one.size for name, one in symbols if one.section != code and one.size and not name.startswith(".L")}


def _named_bytes(graph: CallGraph) -> int:
    constants = (one.size for name, one in graph.contents.symbols.items() if name.startswith(".L__const"))
    return sum(_variables(graph).values()) + sum(constants)


def _largest_variable(binary: Binary, graph: CallGraph) -> tuple[str, Line]:
    sizes = _variables(graph)
    for symbol in sorted(sizes, key=sizes.__getitem__, reverse=True)[:2]:
        # A mangled name ends with the variable's own, after its length.
        parts = [symbol[one.end() :][: int(one[0])] for one in re.finditer(r"\d+", symbol)]
        for name in reversed(parts) if symbol.startswith("_Z") else [symbol]:
            if name.isidentifier() and (line := binary.find(rf"\b{name}\b")):
                return f", of which {name} has {sizes[symbol]:,} B,", line
    return "", binary.home


def _largest_local(binary: Binary) -> tuple[str, Line]:
    """In the largest frame, the variable that is furthest from the one above it."""
    image = binary.image
    start, _ = max(image.call_graph.deepest_stack(image.library_start), key=lambda frame: frame[1])
    found: dict[tuple[str, int], int] = {}
    for _, number, variable in image.debug_info.function_at(start).variables:
        if number and not variable.text:
            found.setdefault((re.split(r"[.\[]", variable.name)[0], number), variable.offset)
    offsets = sorted({0, *found.values()})
    gaps = dict(zip(offsets, (above - below for below, above in zip(offsets, offsets[1:], strict=False)), strict=False))
    file = image.debug_info.line_at(start).file
    if not found or not binary.is_own(file):
        return "", binary.home
    name, number = max(found, key=lambda key: gaps.get(found[key], 0))
    return f", above all for {name},", Line(file, number)
