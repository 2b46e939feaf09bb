"""ttnn's submodules, the names that only the installed ttnn has, and making `import ttnn` give this package."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import Enum
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from engine.errors import HOW_TO_INSTALL, NameNotModelled, unknown_name

_PACKAGE = "engine.ttnn"


@cache
def installed_names() -> dict[str, Any]:
    """The public names of each module of ttnn 0.81.1, with the members of its enums, and its config classes."""
    return json.loads(Path(__file__).with_name("installed_names.json").read_text(encoding="utf-8"))


@cache
def _plain_class(name: str) -> Any:
    """An enum or a config that only ops of the installed ttnn take. A package may name one as it loads."""
    names = installed_names()
    if name in names["enums"]:
        return Enum(name, names["enums"][name].split())
    return type(name, (SimpleNamespace,), {}) if name in names["configs"].split() else None


def missing(module: str, name: str, known: Iterable[str]) -> Any:
    """What a module gives for a name that it lacks."""
    if name.startswith("__"):
        raise AttributeError(name)
    if module == "ttnn" and (plain := _plain_class(name)):
        return plain
    modules = installed_names()["modules"]
    if name in modules.get(module, "").split() or f"{module}.{name}" in modules:
        raise NameNotModelled(
            f"{module}.{name} is not modelled by tilescope's built-in ttnn. The installed ttnn has it. {HOW_TO_INSTALL}"
        )
    raise unknown_name(module, name, [*known, *modules.get(module, "").split()])


def submodule(name: str, /, **members: Any) -> ModuleType:
    module = ModuleType(f"ttnn.{name}")
    vars(module).update(members, __getattr__=lambda key: missing(module.__name__, key, members), __path__=[])
    return module


class ModuleNotModelled(ImportError, NotImplementedError):
    pass


class _Refuser:
    """Python would answer `import ttnn.graph` and `from ttnn import sort` with an error that gives no reason."""

    def find_spec(self, name: str, path: Any = None, *_: object) -> None:
        parent, _dot, last = name.rpartition(".")
        if parent == _PACKAGE and PathFinder.find_spec(name, path) is None:
            parent = "ttnn"
        if parent.partition(".")[0] == "ttnn":
            try:
                missing(parent, last, vars(sys.modules[parent]))
            except AttributeError as error:
                raise ModuleNotModelled(str(error)) from None


def _tree(module: ModuleType) -> Iterator[ModuleType]:
    for member in vars(module).values():
        if isinstance(member, ModuleType) and member.__name__.startswith("ttnn."):
            yield member
            yield from _tree(member)


@contextmanager
def as_ttnn() -> Iterator[None]:
    """A real ttnn that is installed, or even imported, comes back afterwards."""
    package, refuser = sys.modules[_PACKAGE], _Refuser()

    def take_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "ttnn"}

    before = take_out()
    sys.modules.update({module.__name__: module for module in _tree(package)}, ttnn=package)
    sys.meta_path.insert(0, refuser)
    try:
        yield
    finally:
        sys.meta_path.remove(refuser)
        take_out()
        sys.modules.update(before)
