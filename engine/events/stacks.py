"""The call stack of a C++ thread at one of its calls, with the values of its locals."""

import struct
from typing import NamedTuple

import numpy as np

from engine.events.code import Form, Variable
from engine.events.log import Events
from engine.events.tables import NONE
from engine.placement.allocator import Line

_DEEPEST = 1024


class Frame(NamedTuple):
    function: str
    line: Line
    locals: list[tuple[str, str, int | None]]  # The name, the value as text, and the value if it is an integer.


def stack_at(events: Events, call: int) -> list[Frame]:
    """Innermost first. It is empty for a Python kernel."""
    row, frames = int(events.calls["frame"][call]), list[Frame]()
    memory = _memory(events, call) if row != NONE else {}
    while row != NONE and len(frames) < _DEEPEST:
        row, scope_number, base = events.frames[row].item()
        scope = events.scopes[scope_number]
        frames.append(Frame(scope.function, scope.line, [_shown(one, base, memory) for one in scope.variables]))
    return frames


def _memory(events: Events, call: int) -> dict[int, int]:
    rows = events.locals.take(events.locals_by_thread[events.calls["thread"][call]])
    rows = rows[rows["call"] <= call][::-1]
    addresses, latest = np.unique(rows["address"], return_index=True)
    return dict(zip(addresses.tolist(), rows["value"][latest].tolist(), strict=True))


def _shown(variable: Variable, base: int, memory: dict[int, int]) -> tuple[str, str, int | None]:
    name, form, offset, size, text = variable
    if form is Form.TEXT:
        return name, text, int(text) if text.removeprefix("-").isdecimal() and len(text) < 22 else None
    word, byte = divmod(base + offset, 4)
    raw = struct.pack("<3I", *(memory.get(4 * (word + later), 0) for later in range(3)))[byte : byte + min(size, 8)]
    if form is Form.FLOAT and len(raw) in (4, 8):
        return name, f"{np.frombuffer(raw, f'f{len(raw)}')[0]:g}", None
    number = int.from_bytes(raw, "little", signed=form is Form.SIGNED)
    return name, {Form.ADDRESS: hex(number), Form.BOOLEAN: str(bool(number)).lower()}.get(form, str(number)), number
