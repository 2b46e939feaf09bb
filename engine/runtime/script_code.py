"""What the code of a script says about a place in it: its function, its loops, and where a result goes."""

import ast
import dis
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from types import CodeType
from typing import NamedTuple

RETURNED = "return"  # In place of a variable: the function returns the value.
_STORES = ("STORE_FAST", "STORE_NAME", "STORE_GLOBAL", "STORE_DEREF")
_LOADS = ("LOAD_FAST", "LOAD_NAME", "LOAD_GLOBAL", "LOAD_DEREF")
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class Loop(NamedTuple):
    line: int
    variables: tuple[str, ...]  # Those that only the loop itself assigns.


@dataclass
class Structure:
    """Each part is keyed by line."""

    functions: dict[int, str] = field(default_factory=dict)
    loops: dict[int, tuple[Loop, ...]] = field(default_factory=dict)
    comprehensions: set[int] = field(default_factory=set)


@lru_cache(maxsize=256)
def structure_of(source: str) -> Structure:
    structure = Structure()
    try:
        pending: list[tuple[ast.AST, str, tuple[Loop, ...]]] = [(ast.parse(source), "", ())]
    except (SyntaxError, ValueError):
        # A notebook's cell may hold magics, and a file may have been edited since it was imported.
        return structure
    while pending:
        node, name, loops = pending.pop()
        if isinstance(node, _Comprehension):
            structure.comprehensions.update(_lines(node, node))
        elif isinstance(node, _Function | ast.ClassDef):
            name, loops = f"{name}.{node.name}".lstrip("."), ()
            structure.functions |= dict.fromkeys(_lines(node.body[0], node), name)
            structure.loops |= dict.fromkeys(_lines(node.body[0], node), loops)
        elif isinstance(node, ast.For | ast.While):
            targets = _assigned(node.target) if isinstance(node, ast.For) else []
            rebound = _assigned(*node.body)
            loops = (*loops, Loop(node.lineno, tuple(target for target in targets if target not in rebound)))
            structure.loops |= dict.fromkeys(_lines(node.body[0], node.body[-1]), loops)
            pending += [(child, name, loops[:-1]) for child in node.orelse]
            pending += [(child, name, loops) for child in node.body]
            continue
        pending += [(child, name, loops) for child in ast.iter_child_nodes(node)]
    return structure


def _lines(first: ast.stmt | ast.expr, last: ast.stmt | ast.expr) -> range:
    return range(first.lineno, (last.end_lineno or last.lineno) + 1)


def _assigned(*nodes: ast.AST) -> list[str]:
    names = [one for node in nodes for one in ast.walk(node) if isinstance(one, ast.Name)]
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


@lru_cache(maxsize=256)
def _instructions(code: CodeType) -> list[tuple[int, str, object]]:
    """Python 3.13 joins some pairs of instructions into one, and these are parted again."""
    found: list[tuple[int, str, object]] = []
    for one in dis.get_instructions(code):
        if one.opname.count("_FAST") == 2:
            second = "STORE_FAST" if one.opname.endswith("STORE_FAST") else "LOAD_FAST"
            first = "STORE_FAST" if one.opname.startswith("STORE") else "LOAD_FAST"
            found += [(one.offset, first, one.argval[0]), (one.offset, second, one.argval[1])]
        elif one.opname != "EXTENDED_ARG":
            found.append((one.offset, one.opname, one.argval))
    return found


@lru_cache(maxsize=4096)
def variable_after(code: CodeType, offset: int) -> str:
    """What takes the value of the instruction at an offset: a variable, RETURNED, or nothing that has a name."""
    following = ((name, value) for at, name, value in _instructions(code) if at > offset)
    name, value = next(following, ("", None))
    if name == "RETURN_VALUE":
        return RETURNED
    if name in _STORES:
        return str(value)
    if name == "UNPACK_SEQUENCE" and isinstance(value, int):
        stores = list(islice(following, value))
        return ", ".join(str(target) for _, target in stores) if all(how in _STORES for how, _ in stores) else ""
    if not name.startswith(_LOADS):
        return ""
    path = str(value)
    for name, value in following:
        if name == "STORE_ATTR":
            return f"{path}.{value}"
        if name != "LOAD_ATTR":
            is_key = name.startswith((*_LOADS, "LOAD_CONST", "LOAD_SMALL_INT"))
            key = value if name.startswith(_LOADS) else repr(value)
            return f"{path}[{key}]" if is_key and next(following)[0] == "STORE_SUBSCR" else ""
        path += f".{value}"
    return ""
