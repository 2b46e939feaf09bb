"""The loops around a line of a kernel, and the runtime arguments that decide how often they run, from its source."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from engine.cpp_code import bare_code, closing_of

_LOOP = re.compile(r"\b(?:for|while)\s*\(")
_READS_ARGUMENT = re.compile(r"\bget_arg_val\s*(?:<[^>]*>)?\s*\(\s*(\w+)\s*(\+\+)?\s*\)")
_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_DEEPEST = 4


class Loop(NamedTuple):
    line: int
    last_line: int
    condition: str


class Bound(NamedTuple):
    name: str
    number: int  # Of the runtime argument.
    value: int

    def __str__(self) -> str:
        return f"{self.name} is runtime argument {self.number}, which is {self.value}"


def without_comments(file: str, source: str) -> str:
    """Lines keep their numbers."""
    return source if file.endswith(".py") else bare_code(source)


def loops_around(file: str, code: str, line: int) -> list[Loop]:
    """The outermost first."""
    loops = _python_loops(code) if file.endswith(".py") else _cpp_loops(code)
    return sorted(loop for loop in loops if loop.line <= line <= loop.last_line)


def _python_loops(code: str) -> Iterator[Loop]:
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.For | ast.While):
            condition = node.iter if isinstance(node, ast.For) else node.test
            yield Loop(node.lineno, node.end_lineno or node.lineno, ast.unparse(condition))


def _cpp_loops(code: str) -> Iterator[Loop]:
    for found in _LOOP.finditer(code):
        closing = closing_of(code, found.end() - 1)
        end = closing + 1
        while end < len(code) and code[end] not in ";{":
            end = closing_of(code, end) + 1 if code[end] == "(" else end + 1
        end = closing_of(code, end) if code[end : end + 1] == "{" else end
        yield Loop(code.count("\n", 0, found.start()) + 1, code.count("\n", 0, end) + 1, code[found.end() : closing])


def bounds_of(code: str, loop: Loop, arguments: Sequence[int]) -> list[Bound]:
    """Through the assignments before the loop."""
    before, found, names = "\n".join(code.split("\n")[: loop.line - 1]), {}, _NAME.findall(loop.condition)
    for _ in range(_DEEPEST):
        assigned = [(name, last) for name in dict.fromkeys(names) if (last := _last_assignment(before, name))]
        names = []
        for name, assignment in assigned:
            read = _READS_ARGUMENT.search(before, *assignment.span(1))
            if read is None:
                names += _NAME.findall(assignment[1])
            elif (number := _argument_number(before, read)) is not None and number < len(arguments):
                found[number] = Bound(name, number, int(arguments[number]))
    return sorted(found.values(), key=lambda bound: bound.number)


def _last_assignment(code: str, name: str) -> re.Match[str] | None:
    return next(reversed(list(re.finditer(rf"(?<![\w.]){name}\s*=(?!=)((?:[^;,\n(]|\([^()]*\))*)", code))), None)


def _argument_number(code: str, read: re.Match[str]) -> int | None:
    """Many kernels count their arguments with `index++`."""
    if read[1].isdecimal():
        return int(read[1])
    start = _last_assignment(code[: read.start()], read[1])
    if not read[2] or start is None or not start[1].strip().isdecimal():
        return None
    return int(start[1]) + len(re.findall(rf"\b{read[1]}\s*\+\+", code[start.end() : read.start()]))


def constant_named(code: str, expression: str) -> int | None:
    """The number that an expression such as `CB_X` or `tt::CBIndex::c_2` stands for, where that is plain."""
    for _ in range(_DEEPEST):
        if found := re.fullmatch(r"(?:[\w:]*\bc_)?(\d+)", expression := expression.strip()):
            return int(found[1])
        if not _NAME.fullmatch(expression) or not (assignment := _last_assignment(code, expression)):
            return None
        expression = assignment[1]
    return None
