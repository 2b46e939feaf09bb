"""Things that are built once and kept between runs, and the compiler that builds them."""

import importlib.util
import os
import subprocess
import uuid
from collections.abc import Callable
from pathlib import Path

import platformdirs


def cache_folder(*parts: str) -> Path:
    """A folder of the cache, which exists. TILESCOPE_CACHE moves the whole cache."""
    named = os.environ.get("TILESCOPE_CACHE")
    root = Path(named).expanduser().absolute() if named else platformdirs.user_cache_path("tilescope")
    folder = root.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def built_once(path: Path, build: Callable[[Path], object]) -> Path:
    """`build` writes the file under another name, so that runs that race never see half of it."""
    if not path.exists():
        partial = path.with_name(f"{uuid.uuid4().hex[:12]}-{path.name}")
        try:
            build(partial)
            os.replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    return path


def zig_folder() -> Path:
    """The ziglang package, which holds the compiler and its C and C++ headers."""
    found = importlib.util.find_spec("ziglang")
    if found is None or found.origin is None:
        raise ModuleNotFoundError("C++ kernels need the package ziglang: pip install 'tilescope[real]'", name="ziglang")
    return Path(found.origin).parent


def run_zig(*arguments: str | Path, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Its output is captured, and its exit status is the caller's to check."""
    own_cache = str(cache_folder("zig"))
    return subprocess.run(
        [zig_folder() / "zig", *arguments],
        cwd=cwd,
        env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": own_cache, "ZIG_LOCAL_CACHE_DIR": own_cache},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
