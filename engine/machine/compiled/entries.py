"""The machine's own code, which numba compiles once for each version of it."""

import importlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path
from typing import Any

import engine
from engine.machine.compiled.binaries import Progress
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


@cache
def _function(name: str) -> Any:
    return importlib.import_module(f"{__package__}.{_MODULES[name]}").entry


def load(progress: Progress) -> dict[str, Any]:
    """numba compiles on one core at a time, so other processes fill its cache."""
    missing = [name for name in _MODULES if not is_cached(_function(name))]
    if len(missing) > 1:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            running = [pool.submit(_compile_elsewhere, name) for name in missing]
            while unfinished := wait(running, 0.2).not_done:
                progress(f"preparing the C++ machine, once ({len(missing) - len(unfinished)} of {len(missing)})")
        progress()
    return {name: entry_point(_function(name)) for name in _MODULES}


def _compile_elsewhere(name: str) -> None:
    """If it fails, the same error is raised here when the entry point is loaded."""
    environment = os.environ | {"PYTHONPATH": str(Path(engine.__file__).parents[1])}
    subprocess.run(
        [sys.executable, "-m", __name__, name], env=environment, capture_output=True, cwd=os.sep, check=False
    )


if __name__ == "__main__":
    entry_point(_function(sys.argv[1]))
