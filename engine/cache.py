"""Things that are built once and kept between runs."""

import fcntl
import hashlib
import os
import pickle
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import platformdirs

from engine.files import atomic_write

Value = TypeVar("Value")
_LEAST_FREE_BYTES = 32 << 20
_ADVICE = "Set TILESCOPE_CACHE to a folder that can be written."
GROWTH, GROWTH_UNIT = "growth", 1 << 14  # That file gets a byte longer for each unit that is built.


class CacheError(OSError):
    """The cache cannot be written. The message says why, and what to do."""


def cache_root() -> Path:
    """TILESCOPE_CACHE moves the whole cache."""
    named, root = os.environ.get("TILESCOPE_CACHE"), "~"
    with suppress(RuntimeError):
        root = os.path.expanduser(named) if named else platformdirs.user_cache_dir("tilescope")
    if root.startswith("~"):
        raise CacheError(f"There is no home folder to keep tilescope's cache in, since HOME is not set. {_ADVICE}")
    return Path(root).absolute()


def cache_folder(*parts: str) -> Path:
    """A folder of the cache, which exists. Its date says when it was last used, and so when it may be trimmed."""
    folder = cache_root().joinpath(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unwritable(error) from None
    with suppress(OSError):
        os.utime(folder)
    return folder


def check_cache() -> None:
    """Raises CacheError if it cannot be added to."""
    root = cache_folder()
    try:
        with tempfile.TemporaryFile(dir=root, buffering=0) as probe:
            free = shutil.disk_usage(root).free
            probe.write(bytes(GROWTH_UNIT) if free >= _LEAST_FREE_BYTES else b"")
    except OSError as error:
        raise _unwritable(error) from None
    if free < _LEAST_FREE_BYTES:
        raise CacheError(f"The disk of tilescope's cache, {root}, is full: {free >> 20} MiB are free. {_ADVICE}")


def _unwritable(error: OSError) -> CacheError:
    return CacheError(f"The cache, {cache_root()}, cannot be written: {error.strerror}. {_ADVICE}")


def digest(*parts: object) -> str:
    """A name for what is made from these."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def checksum(path: Path) -> bytes:
    content = path.read_bytes()
    return b"%d %08x\n" % (len(content), zlib.crc32(content))


def _checksum_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.sum")


def is_whole(path: Path) -> bool:
    """Whether `built_once` made the file, and it has not changed since."""
    try:
        return _checksum_file(path).read_bytes() == checksum(path)
    except OSError:
        return False


def built_once(path: Path, build: Callable[[Path], object]) -> Path:
    """Builds a file that is missing or damaged. Of runs that race, one builds it and the others wait."""
    if is_whole(path):
        return path
    with _checksum_file(path).open("ab") as kept_sum:
        fcntl.flock(kept_sum, fcntl.LOCK_EX)
        if not is_whole(path):
            partial = path.with_name(f"{uuid.uuid4().hex[:12]}-{path.name}")
            try:
                build(partial)
                os.replace(partial, path)
            finally:
                partial.unlink(missing_ok=True)
            kept_sum.truncate(0)
            kept_sum.write(checksum(path))
            with suppress(OSError), (cache_root() / GROWTH).open("ab") as growth:
                growth.write(bytes(1 + path.stat().st_size // GROWTH_UNIT))
    return path


def computed_once(path: Path, compute: Callable[[], Value]) -> Value:
    """A value that is kept in a file between runs."""
    kept = built_once(path, lambda output: output.write_bytes(pickle.dumps(compute())))
    return pickle.loads(kept.read_bytes())


def filled(folder: Path, files: dict[Path, bytes]) -> Path:
    """Writes those of the files that the folder lacks, or that are damaged."""
    for name, content in files.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as stream:
                stream.write(content)
    return folder


@cache
def own_folder(parent: Path) -> Path:
    """A folder that no other process has until this one ends. Runs that follow one another get the same one."""
    parent.mkdir(parents=True, exist_ok=True)
    number = 0
    while True:
        lock = os.open(parent / f"{number}.lock", os.O_CREAT | os.O_RDWR)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.utime(lock)
            return parent / str(number)
        except BlockingIOError:
            os.close(lock)
            number += 1
