"""Finding ops by name, variable, function, line, shape or format."""

import re
from collections.abc import Callable, Sequence

from engine.placement.allocator import Line
from engine.recording.model import Op

_LINE = re.compile(r"(?P<file>[^:]*):(?P<number>\d+)")
_SHAPE = re.compile(r"[\[(]\d+(?:,\d+)*[\])]|\d+(?:[,x×]\d+)+")


def is_named(line: Line, file: str, number: int) -> bool:
    """A file is named by the end of its path; an empty name is any file."""
    path = "/" + line.file.replace("\\", "/").lower()
    return line.number == number and (not file or path.endswith("/" + file.lower().lstrip("/")))


def lines_of(op: Op) -> list[Line]:
    """Innermost first."""
    return [frame.line for frame in op.stack] or [op.line]


def search(ops: Sequence[Op], query: str) -> list[int]:
    """The ops that match every word."""
    tests = [_test(word) for word in re.sub(r",\s+", ",", query.lower()).split()]
    return [op.index for op in ops if all(test(op) for test in tests)]


def _test(word: str) -> Callable[[Op], bool]:
    if found := _LINE.fullmatch(word):
        file, number = found["file"], int(found["number"][:18])
        return lambda op: any(is_named(line, file, number) for line in lines_of(op))
    if _SHAPE.fullmatch(word):
        shape = tuple(int(size[:18]) for size in re.findall(r"\d+", word))
        return lambda op: any(tuple(output.spec.shape[-len(shape) :]) == shape for output in op.outputs)
    if "=" in word:
        return lambda op: any(word in loop.values.lower().split() for frame in op.stack for loop in frame.loops)
    return lambda op: word.removeprefix("ttnn.") in _words(op)


def _words(op: Op) -> str:
    formats = [output.spec.dtype.label for output in op.outputs]
    return " ".join([op.name, op.variable, op.verdict or "", *(frame.function for frame in op.stack), *formats]).lower()
