"""The compiler and linker of the package ziglang."""

import importlib.util
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path


@cache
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
