"""Tells an error that comes from a lack of disk or address space from a fault of the script."""

import re

from engine import address_space
from engine.cache import CacheError, check_cache

_NO_MEMORY = re.compile(r"allocate memory|bad_alloc|failed to map segment|start new thread|Unable to allocate")
# How ttnn, the compiler and Python say that a file could not be written.
_NO_FILE = re.compile(r"No space left|quota exceeded|Read-only file|Permission denied|[Ff]ailed|filesystem error")


def shortage_behind(error: BaseException) -> str:
    """What was lacking, and what to do. It is empty if nothing was."""
    if isinstance(error, CacheError):
        return str(error)
    if address_space.limit() and (isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
        return f"The run found no room, since {address_space.limit_text()}. Raise or remove that limit."
    if isinstance(error, OSError | RuntimeError) and _NO_FILE.search(str(error)):
        try:
            check_cache()
        except CacheError as cause:
            return str(cause)
    return ""
