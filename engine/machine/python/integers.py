"""The integers that a user's kernel gets from its arguments and its loads, which are uint32_t in C++.

They compute as Python's do. They remember the loads that they came from, and tell when C++ would give another answer.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from engine.effects.effect import Region
from engine.machine.python.tracer import current

MASK = 0xFFFFFFFF
_MOST_ORIGINS = 8


class Origin(NamedTuple):
    """One load, with the bytes and marks that it found."""

    region: Region
    read_after: int
    raw: np.ndarray
    marks: np.ndarray
    mark: int  # The union of the marks.


class Uint32(int):
    origins: tuple[Origin, ...] = ()
    __hash__ = int.__hash__


def made_from(value: int, origins: tuple[Origin, ...]) -> Uint32:
    made = Uint32(value)
    if origins:
        made.origins = origins
    return made


def plain(value: Any) -> Any:
    """As a call's parameter takes it."""
    if type(value) is not Uint32:
        return value
    number = int(value)
    return number & MASK if number > MASK else number


def _joined(first: tuple[Origin, ...], second: tuple[Origin, ...]) -> tuple[Origin, ...]:
    """A long sum keeps its first loads, and each later one that brings a new mark."""
    for origin in second:
        is_new = all(origin is not kept for kept in first)
        if is_new and (len(first) < _MOST_ORIGINS or all(origin.mark & ~kept.mark for kept in first)):
            first = (*first, origin)
    return first


def _check(symbol: str, function: Callable[[int, int], Any], left: int, right: int, result: Any) -> None:
    """For operators that look at an operand's high bits, when one of those is outside 32 bits."""
    if not right & MASK and function not in _COMPARISONS:
        return
    wrapped = function(left & MASK, right & MASK)
    if wrapped != (result & MASK if type(result) is int else result) and (tracer := current.get(None)):
        # A kernel that compares a negative number may well mean an int32_t.
        is_sure = function not in _COMPARISONS or max(left, right) > MASK
        tracer.note_once("integer_wraps", f"{left} {symbol} {right} is {result} here, and {wrapped}", is_sure)


def _operator(symbol: str, function: Callable[[int, int], Any], reflected: bool) -> Callable[[Uint32, Any], Any]:
    sees_high_bits = symbol in (">>", "//", "%", "/") or function in _COMPARISONS

    def method(self: Uint32, other: Any) -> Any:
        if not isinstance(other, int):
            return NotImplemented
        own, theirs, is_alike = int(self), int(other), type(other) is Uint32
        left, right = (theirs, own) if reflected else (own, theirs)
        result = function(left, right)
        # A wider operand makes C++ work in 64 bits, as with a NoC address.
        is_wide = (not is_alike and theirs > MASK) or (symbol == "<<" and right >= 32)
        if sees_high_bits and not is_wide and (own >> 32 or (is_alike and theirs >> 32)):
            _check(symbol, function, left, right, result)
        if type(result) is not int or (is_wide and result >> 32):
            return result
        return made_from(result, _joined(self.origins, other.origins) if is_alike else self.origins)  # type: ignore[attr-defined]

    return method


_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "floordiv": "//", "truediv": "/", "mod": "%"}
_ARITHMETIC |= {"lshift": "<<", "rshift": ">>", "and": "&", "or": "|", "xor": "^"}
_RELATIONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_COMPARISONS = {getattr(operator, name) for name in _RELATIONS}

for _name, _symbol in (_ARITHMETIC | _RELATIONS).items():
    setattr(Uint32, f"__{_name}__", _operator(_symbol, getattr(operator, f"__{_name}__"), reflected=False))
    if _name in _ARITHMETIC:
        setattr(Uint32, f"__r{_name}__", _operator(_symbol, getattr(operator, f"__{_name}__"), reflected=True))
Uint32.__neg__ = lambda self: 0 - self  # type: ignore[method-assign]
Uint32.__invert__ = lambda self: MASK ^ self  # type: ignore[method-assign]
Uint32.__divmod__ = lambda self, other: (self // other, self % other)  # type: ignore[method-assign]
