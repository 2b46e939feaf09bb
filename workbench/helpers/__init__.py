"""Stand-ins for the test helpers that bug reports import from a tt-metal checkout."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

_FILE = str(Path(__file__).with_name("tt_metal.py"))
_MODULES = ("tests.ttnn.utils_for_testing", "models.utility_functions", "models.common.utility_functions")
_PACKAGES = ("tests", "tests.ttnn", "models", "models.common")


class _LastResort:
    """It is asked after every other finder, so a user's own modules win."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name in _PACKAGES:
            return ModuleSpec(name, None, is_package=True)
        return importlib.util.spec_from_file_location(name, _FILE) if name in _MODULES else None


@contextmanager
def standing_in() -> Iterator[None]:
    finder, before = _LastResort(), set(sys.modules)
    sys.meta_path.append(finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for name in {*_MODULES, *_PACKAGES} - before:
            sys.modules.pop(name, None)
