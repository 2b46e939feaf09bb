"""Things that are built once and kept between runs, and the compiler that builds them."""

import fcntl
import importlib.util
import os
import pickle
import subprocess
import tempfile
import uuid
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

import platformdirs

from engine.files import atomic_write

Value = TypeVar("Value")


def cache_folder(*parts: str) -> Path:
    """A folder of the cache, which exists. TILESCOPE_CACHE moves the whole cache."""
    named = os.environ.get("TILESCOPE_CACHE")
    root = Path(named).expanduser().absolute() if named else platformdirs.user_cache_path("tilescope")
    folder = root.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _checksum(path: Path) -> bytes:
    content = path.read_bytes()
    return b"%d %08x\n" % (len(content), zlib.crc32(content))


def _checksum_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.sum")


def is_whole(path: Path) -> bool:
    """Whether `built_once` made the file, and it has not changed since."""
    try:
        return _checksum_file(path).read_bytes() == _checksum(path)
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
            kept_sum.write(_checksum(path))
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
            return parent / str(number)
        except BlockingIOError:
            os.close(lock)
            number += 1


def zig_folder() -> Path:
    """The ziglang package, which holds the compiler and its C and C++ headers."""
    found = importlib.util.find_spec("ziglang")
    if found is None or found.origin is None:
        raise ModuleNotFoundError("C++ kernels need the package ziglang: pip install 'tilescope[real]'", name="ziglang")
    return Path(found.origin).parent


@cache
def _zig_scratch() -> tempfile.TemporaryDirectory[str]:
    """zig trusts whatever is in its own cache, so that lasts only as long as this process."""
    return tempfile.TemporaryDirectory(prefix="tilescope-zig-")


def run_zig(*arguments: str | Path, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Its output is captured, and its exit status is the caller's to check."""
    # The compiler and the linker, when called directly, keep nothing.
    own_cache = os.devnull if arguments[0] in ("clang", "ld.lld") else _zig_scratch().name
    return subprocess.run(
        [zig_folder() / "zig", *arguments],
        cwd=cwd,
        env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": own_cache, "ZIG_LOCAL_CACHE_DIR": own_cache},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
