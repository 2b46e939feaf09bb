"""What compiling must know of the release of ttnn: whether it is tested, and which SFPI it is built with."""

import re
from functools import cache
from pathlib import Path

# `python benchmarks/releases` runs each of these.
TESTED = (
    *("0.68.0", "0.69.0", "0.70.1", "0.71.2", "0.72.0", "0.73.1", "0.74.0"),
    *("0.75.0", "0.76.0", "0.77.0", "0.78.0", "0.79.0", "0.80.0", "0.81.1"),
)
THOSE_THAT_WORK = f"tilescope is tested with the final releases of ttnn from {TESTED[0]} to {TESTED[-1]}"
_NEWEST_SFPI = 7089


@cache
def sfpi_version(root: Path) -> int:
    """7089 stands for 7.89. A release that does not say is taken to have the newest."""
    files = (root / "tt_metal").glob("sfpi-version*")
    found = re.search(r"^sfpi_version=\D*(\d+)\.(\d+)", "".join(file.read_text() for file in files), re.MULTILINE)
    return 1000 * int(found[1]) + int(found[2]) if found else _NEWEST_SFPI


@cache
def prints_by_stream(root: Path) -> bool:
    """Whether a kernel writes `DPRINT << value`, where later releases take a format."""
    header = root / "tt_metal/hw/inc/api/debug/dprint.h"
    return header.exists() and "#define DPRINT DebugPrinter()" in header.read_text()
