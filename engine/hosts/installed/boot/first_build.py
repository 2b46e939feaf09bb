"""What is built once, before the first C++ kernel can run."""

from collections.abc import Callable
from functools import partial
from typing import Any

from engine.checks import scanning
from engine.checks.loops.compiling import has_compiled_loops
from engine.machine.compiled import entries, toolchain
from engine.native.building_apart import build_apart


def prepare(progress: Callable[..., None]) -> None:
    if jobs := _missing():
        build_apart(jobs, lambda done: progress(f"preparing the C++ machine, once ({done} of {len(jobs)})"))
        progress()


def _missing() -> list[partial[Any]]:
    """Those that take longest come first."""
    jobs: list[partial[Any]] = [] if has_compiled_loops() else [partial(scanning.compile_loops)]
    jobs += [] if toolchain.has_support_library() else [partial(toolchain.support_library)]
    return jobs + [partial(entries.load, name) for name in entries.NAMES if not entries.is_built(name)]
