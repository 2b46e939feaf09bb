"""Ends a process that has loaded torch, numba and ttnn in a fraction of the time that Python would take."""

import ctypes
import gc
import io
import sys
from contextlib import suppress
from itertools import compress

from engine.sources import is_library_file

# Every file object has it, and it is far quicker to look for than the abstract class.
_FILE_BASE = io.IOBase.__base__


def prepare(library: ctypes.CDLL) -> None:
    """Call it before ttnn is imported, since these functions run in the reverse order."""
    ctypes.pythonapi.Py_AtExit(library.tilescope_unmute)


def hasten(library: ctypes.CDLL) -> None:
    """At exit: the user's objects are finalised now, so that the collector need not walk the libraries' again."""
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and not is_library_file(file) and name.partition(".")[0] not in ("ttnn", "__main__"):
            del sys.modules[name]
    del module
    _flush_files()
    gc.collect()
    gc.freeze()
    # ttnn would list its own objects as leaks.
    ctypes.pythonapi.Py_AtExit(library.tilescope_mute)


def _flush_files() -> None:
    """An object that a library holds on to is never finalised."""
    objects = gc.get_objects()
    kinds = list(map(type, objects))
    of_files = {kind for kind in set(kinds) if _FILE_BASE in kind.__mro__}
    for one in compress(objects, map(of_files.__contains__, kinds)):
        with suppress(Exception):
            one.flush()
