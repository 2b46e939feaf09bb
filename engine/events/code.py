"""The places in kernel source that events refer to."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from engine.placement.allocator import Line


class Form(Enum):
    """How to read a word, or the bytes of a variable."""

    TEXT = "text"  # It has no word: the text is its value.
    UNSIGNED = "unsigned"
    SIGNED = "signed"
    BOOLEAN = "boolean"
    FLOAT = "float"
    ADDRESS = "address"
    CB = "cb"
    UNUSED = "unused"  # Its word is not shown.
    WIDE = "wide"  # Its word is the lower half of the next parameter's.


class Parameter(NamedTuple):
    name: str
    form: Form
    text: str = ""


@dataclass(frozen=True)
class Site:
    """A call in a kernel's source. Each time it is made, it has one word for each parameter that is not TEXT."""

    name: str
    line: Line
    parameters: tuple[Parameter, ...] = ()
    rounds: int = 1  # A built-in kernel makes the rounds of a loop as one call, with a first and a last word for each.

    @property
    def words_each(self) -> int:
        return 2 if self.rounds > 1 else 1


class Variable(NamedTuple):
    """A C++ local, or one field of it, at an offset from its frame's base."""

    name: str
    form: Form
    offset: int = 0
    size: int = 4
    text: str = ""


@dataclass(frozen=True)
class Scope:
    """A line of a C++ function, with the variables that can be seen there."""

    function: str
    line: Line
    variables: tuple[Variable, ...] = ()


class InnerValue(NamedTuple):
    """What one operation of an SFPU function gave in one lane."""

    verb: str
    operands: list[float]
    value: float
    line: Line
    spoils: bool  # It first made the inf or NaN that the function returns.


class Argument(NamedTuple):
    """`first` and `last` differ only over the rounds of a built-in kernel's loop."""

    name: str
    form: Form
    first: int | str
    last: int | str


class Call(NamedTuple):
    """A call as one core made it."""

    name: str
    line: Line
    arguments: tuple[Argument, ...]
    rounds: int = 1

    @property
    def cbs(self) -> list[int]:
        return [int(argument.first) for argument in self.arguments if argument.form is Form.CB]
