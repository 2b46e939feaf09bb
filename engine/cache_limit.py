"""Keeps the cache within its limit, by deleting what has gone unused for longest."""

import fcntl
import math
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from engine.cache import GROWTH, GROWTH_UNIT, CacheError, cache_folder, own_folder

_VARIABLE, _DEFAULT_MIB, _LEAST_MIB = "TILESCOPE_CACHE_MIB", 1024, 256
# Each is deleted whole. The cache may lie in a folder that has other things, so the names must be tilescope's.
_KINDS = ("kernels", "headers", "toolchain", "native", "standins", "ttnn")
_ENTRY = re.compile(r"(.+-)?([0-9a-f]{12}){1,2}")
_SHARE_KEPT, _SHARE_BETWEEN_LOOKS = 0.8, 0.05


def limit_bytes() -> int:
    text = os.environ.get(_VARIABLE) or str(_DEFAULT_MIB)
    if not text.isdecimal() or int(text) < _LEAST_MIB:
        raise CacheError(f"{_VARIABLE} must be a whole number of at least {_LEAST_MIB}, not {text!r}.")
    return int(text) << 20


def begin_run() -> None:
    """Trims the cache if it has grown. Whatever this process goes on to use is safe until it ends."""
    root, limit = cache_folder(), limit_bytes()
    header = b"%d\n" % limit
    with (root / GROWTH).open("a+b") as growth:
        fcntl.flock(growth, fcntl.LOCK_EX)
        grown = growth.tell() * GROWTH_UNIT
        growth.seek(0)
        if growth.read(len(header)) != header or grown > _SHARE_BETWEEN_LOOKS * limit:
            trim(root, limit)
            growth.truncate(0)
            growth.write(header)
        own_folder(root / "runs")


def trim(root: Path, limit: int) -> None:
    # ttnn writes these again in each run.
    for lock in root.glob("ttnn/*/builds/*.lock"):
        with ExitStack() as held:
            if _take(lock, held):
                shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    with ExitStack() as held:
        starts = [lock.stat().st_mtime_ns for lock in root.glob("runs/*.lock") if not _take(lock, held)]
    sizes = {entry: _size(entry) for entry in _entries(root)}
    total = sum(sizes.values())
    excess = total - _SHARE_KEPT * limit if total > (1 - _SHARE_BETWEEN_LOOKS) * limit else 0
    for entry in sorted(sizes, key=_last_used):
        if excess <= 0 or _last_used(entry) >= min(starts, default=math.inf):
            return
        shutil.rmtree(entry, ignore_errors=True)
        excess -= sizes[entry]


def _take(lock: Path, held: ExitStack) -> bool:
    try:
        fcntl.flock(held.enter_context(lock.open("ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _entries(root: Path) -> Iterator[Path]:
    named = (entry for kind in _KINDS for entry in root.glob(f"{kind}/*") if _ENTRY.fullmatch(entry.name))
    return (entry for entry in named if entry.is_dir() and not entry.is_symlink())


def _last_used(entry: Path) -> int:
    return entry.stat().st_mtime_ns


def _size(folder: str | Path) -> int:
    """On the disk. Links are not followed."""
    size = 0
    with suppress(OSError), os.scandir(folder) as parts:
        for part in parts:
            size += 512 * part.stat(follow_symlinks=False).st_blocks
            size += _size(part.path) if part.is_dir(follow_symlinks=False) else 0
    return size
