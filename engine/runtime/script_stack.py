"""The script's call stack at each op, with the call and the loop round that each frame is in.

No frame or value is kept, since that would keep the script's tensors from being freed. Calls and rounds are told
apart by comparing each op's stack with the last one's.
"""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType

from engine.placement.allocator import Line
from engine.recording.model import Op
from engine.recording.script import LoopRound, ScriptFrame
from engine.runtime.script_code import RETURNED, Loop, Structure, structure_of, variable_after
from engine.sources import script_frames

_LONGEST_VALUE = 24


@dataclass
class _Round:
    loop: Loop
    marks: tuple[object, ...]  # These change when the loop's variables do.
    values: str
    number: int = 0


@dataclass
class _Level:
    identity: tuple[CodeType, int]
    offset: int
    function: str
    line: Line
    rounds: list[_Round]
    in_comprehension: bool
    first_op: int


class ScriptStacks:
    def __init__(self, source_of: Callable[[str], str]) -> None:
        self._source_of = source_of
        self._last: list[_Level] = []

    def note(self, op: Op) -> None:
        """Give an op that is beginning its stack, and the variable that will hold its result."""
        frames = script_frames()
        variables = (variable_after(frame.f_code, frame.f_lasti) for frame in frames)
        op.variable = next((variable for variable in variables if variable != RETURNED), "")
        # A comprehension or a lambda is shown as part of the function that holds it.
        named = [frame for frame in frames if frame.f_code.co_name == "<module>" or frame.f_code.co_name[0] != "<"]
        levels = [self._level(frame, op.index) for frame in reversed(named)]
        _continue_from(self._last, levels)
        self._last = levels
        op.stack = tuple(map(_script_frame, reversed(levels)))

    def _level(self, frame: FrameType, op: int) -> _Level:
        code, number = frame.f_code, frame.f_lineno
        structure: Structure = structure_of(self._source_of(code.co_filename))
        function = "" if code.co_name == "<module>" else structure.functions.get(number, code.co_name)
        loops, line = structure.loops.get(number, ()), Line(code.co_filename, number)
        rounds = _rounds(frame, loops) if loops else []
        return _Level((code, id(frame)), frame.f_lasti, function, line, rounds, number in structure.comprehensions, op)


def _script_frame(level: _Level) -> ScriptFrame:
    loops = tuple(LoopRound(one.loop.line, one.number, one.values) for one in level.rounds)
    return ScriptFrame(level.function, level.line, level.first_op, loops)


def _rounds(frame: FrameType, loops: tuple[Loop, ...]) -> list[_Round]:
    variables, code, rounds = frame.f_locals, frame.f_code, []
    for loop in loops:
        names = [name for name in loop.variables if name in variables]
        short = {name: repr(variables[name]) for name in names if _is_short(variables[name])}
        marks = tuple(short.get(name) or id(variables[name]) for name in names)
        # A string may be a secret, so it only tells one round from the next, and is not recorded.
        numbers = (f"{name}={text}" for name, text in short.items() if name != "_" and type(variables[name]) is not str)
        rounds.append(_Round(loop, marks, " ".join(numbers)))
    # Before Python 3.13, f_locals is a copy that stays on the frame. It is emptied unless the script holds it too.
    is_copy = code.co_flags & inspect.CO_OPTIMIZED and isinstance(variables, dict)
    if is_copy and sys.getrefcount(variables) <= 3:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            variables.pop(name, None)
    return rounds


def _is_short(value: object) -> bool:
    if type(value) is int:
        return abs(value) < 10**_LONGEST_VALUE
    return type(value) in (bool, float) or (type(value) is str and len(value) <= _LONGEST_VALUE)


def _continue_from(last: list[_Level], levels: list[_Level]) -> None:
    """From the outside in, frames go on with the last op's calls and rounds, up to the first that has moved."""
    for depth, (old, new) in enumerate(zip(last, levels, strict=False)):
        if old.identity != new.identity:
            _begin_again(levels[:depth], new.first_op)
            return
        shared = _shared_rounds(old, new)
        changed = next((n for n in range(shared) if old.rounds[n].marks != new.rounds[n].marks), None)
        is_innermost = depth + 1 in (len(last), len(levels))
        repeats = new.offset < old.offset or (new.offset == old.offset and is_innermost)
        if changed is None and repeats and not new.in_comprehension:
            if not shared:
                _begin_again(levels[:depth], new.first_op)
                return
            # Only a loop with no variable to go by can have begun a round unseen.
            changed = next((n for n in reversed(range(shared)) if not new.rounds[n].marks), None)
        new.first_op = old.first_op
        for number in range(shared if changed is None else changed + 1):
            new.rounds[number].number = old.rounds[number].number + (1 if number == changed else 0)
        if changed is not None or new.offset != old.offset:
            return


def _shared_rounds(old: _Level, new: _Level) -> int:
    pairs = zip(old.rounds, new.rounds, strict=False)
    return sum(1 for before, now in pairs if before.loop == now.loop)


def _begin_again(callers: list[_Level], op: int) -> None:
    """A function has been called anew from the same place, so a loop around that place has gone round."""
    for depth, level in reversed(list(enumerate(callers))):
        if level.in_comprehension or (level.rounds and level.rounds[-1].marks):
            return
        if level.rounds:
            level.rounds[-1].number += 1
            for called in callers[depth + 1 :]:
                called.first_op = op
            return
