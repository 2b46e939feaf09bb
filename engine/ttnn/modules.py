"""ttnn's submodules, and making `import ttnn` give this package for the length of a run."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from engine.errors import unknown_name


def submodule(name: str, **members: Any) -> ModuleType:
    module = ModuleType(f"ttnn.{name}")

    def missing(attribute: str) -> Any:
        raise unknown_name(module.__name__, attribute, members)

    vars(module).update(members, __getattr__=missing, __path__=[])
    return module


def _tree(module: ModuleType) -> Iterator[ModuleType]:
    for member in vars(module).values():
        if isinstance(member, ModuleType) and member.__name__.startswith("ttnn."):
            yield member
            yield from _tree(member)


@contextmanager
def as_ttnn() -> Iterator[None]:
    """A real ttnn that is installed, or even imported, comes back afterwards."""
    package = sys.modules["engine.ttnn"]

    def take_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "ttnn"}

    before = take_out()
    sys.modules.update({module.__name__: module for module in _tree(package)}, ttnn=package)
    try:
        yield
    finally:
        take_out()
        sys.modules.update(before)
