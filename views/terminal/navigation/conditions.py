"""The condition of a breakpoint: an expression in C++ or Python spelling, on numbers and the names of threads."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from engine.events.log import COMPUTE_PARTS
from engine.explain.moments import THREAD_ORDER

_LONGEST = 200


def _quotient(a: Any, b: Any) -> Any:
    """As in C, that of integers is cut towards zero."""
    if not (isinstance(a, int) and isinstance(b, int)):
        return a / b
    return a // b if (a < 0) == (b < 0) else -(-a // b)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _quotient,
    ast.Mod: lambda a, b: abs(a) % abs(b) * (-1 if a < 0 else 1),
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.RShift: operator.rshift,
    ast.LShift: lambda a, b: a << min(b, 64),
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Invert: operator.not_,
}
# Python's ~ binds as tightly as C's !, and its `not` does not.
_SPELLINGS = {"&&": " and ", "||": " or ", "!": "~", "true": "True", "false": "False"}
_STRUCTURE = (ast.BoolOp, ast.boolop, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Tuple, ast.Load)
_BITWISE = {ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}
_NAMES = (ast.Name, ast.Attribute, ast.Subscript)


class BadCondition(Exception):
    pass


@dataclass(eq=False)
class ThreadName:
    """`compute` equals each of its three threads."""

    label: str

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ThreadName):
            raise BadCondition(f"A thread is one of {', '.join(THREAD_ORDER)}.")
        labels = {self.label, other.label}
        return len(labels) == 1 or "compute" in labels and not labels.isdisjoint(COMPUTE_PARTS)


@lru_cache(maxsize=64)
def parse(text: str) -> ast.expr:
    if len(text) > _LONGEST:
        raise BadCondition(f"A condition has at most {_LONGEST} characters.")
    python = re.sub(r"&&|\|\||!(?!=)|\b(true|false)\b", lambda found: _SPELLINGS[found[0]], text).strip()
    python = re.sub(rf"""(?i)(["'])({"|".join(THREAD_ORDER)})\1""", r"\2", python)
    try:
        tree = ast.parse(python, mode="eval").body
    except (SyntaxError, ValueError):
        raise BadCondition("That is not an expression. Write one like i == 3 && core.x > 0.") from None
    for node in ast.walk(tree):
        is_number = isinstance(node, ast.Constant) and isinstance(node.value, int | float)
        if "~" in text or not (is_number or isinstance(node, (*_STRUCTURE, *_NAMES, *_OPERATORS))):
            raise BadCondition("A condition holds only names, numbers, arithmetic, comparisons, &&, || and !.")
    _refuse_two_readings(tree, python.encode())
    return tree


def _refuse_two_readings(tree: ast.expr, source: bytes) -> None:
    """A line may be C++ or Python, so what the two group differently must have parentheses."""
    comparisons = [node for node in ast.walk(tree) if isinstance(node, ast.Compare)]
    sides = [side for node in comparisons for side in (node.left, *node.comparators)]
    for side in sides:
        before, after = source[: side.col_offset].rstrip(), source[side.end_col_offset :].lstrip()
        is_enclosed = before.endswith(b"(") and after.startswith(b")")
        if isinstance(side, ast.BinOp) and (sign := _BITWISE.get(type(side.op))) and not is_enclosed:
            raise BadCondition(
                f"C++ and Python group {sign} and a comparison differently. Add parentheses: (a {sign} b) == c."
            )
    if any(node.ops[1:] and any(isinstance(how, ast.Eq | ast.NotEq) for how in node.ops) for node in comparisons):
        raise BadCondition(
            "C++ and Python read a row of comparisons differently. Add parentheses, or join them with &&."
        )
    if any(isinstance(node, ast.Tuple) and node not in sides for node in ast.walk(tree)):
        raise BadCondition("A pair can only be compared, and needs parentheses, as in core == (2,0).")


def holds(text: str, value_of: Callable[[str], Any]) -> bool:
    """`value_of` raises BadCondition for a name that it does not know."""

    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.BoolOp):
            return (all if isinstance(node.op, ast.And) else any)(map(value, node.values))
        if isinstance(node, ast.BinOp):
            return _OPERATORS[type(node.op)](+value(node.left), +value(node.right))
        if isinstance(node, ast.UnaryOp):
            return _OPERATORS[type(node.op)](value(node.operand))
        if isinstance(node, ast.Compare):
            sides = [value(side) for side in (node.left, *node.comparators)]
            return all(_OPERATORS[type(how)](*sides[n : n + 2]) for n, how in enumerate(node.ops))
        if isinstance(node, ast.Tuple):
            return tuple(map(value, node.elts))
        return node.value if isinstance(node, ast.Constant) else value_of(ast.unparse(node))

    try:
        return bool(value(parse(text)))
    except (ArithmeticError, TypeError, ValueError) as error:
        raise BadCondition(f"{str(error).capitalize()}.") from None
