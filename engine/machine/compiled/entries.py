"""The machine's own code, which numba compiles once for each version of it."""

import importlib
from typing import Any

from engine.native.compiling import entry_point, is_cached

# By their names in the WORLD record. Those that take longest to compile come first.
_MODULES = {
    "vector_unit": "tensix.vector.handles",
    "processor": "processor",
    "packer": "tensix.packer",
    "matrix_unit": "tensix.arithmetic",
    "mover": "tensix.mover",
    "unpacker": "tensix.unpacker",
    "noc": "noc",
    "coprocessor": "tensix.frontend",
    "scheduler": "scheduler",
    "journal": "journal",
}
NAMES = tuple(_MODULES)


def _function(name: str) -> Any:
    return importlib.import_module(f"{__package__}.{_MODULES[name]}").entry


def is_built(name: str) -> bool:
    return is_cached(_function(name))


def load(name: str) -> Any:
    return entry_point(_function(name))
