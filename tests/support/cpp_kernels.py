"""The C++ kernels of the tests."""

from pathlib import Path

KERNELS = Path(__file__).parents[1] / "installed/kernels"


def marked(file, comment):
    lines = (KERNELS / file).read_text().splitlines()
    return str(KERNELS / file), 1 + next(n for n, line in enumerate(lines) if line.endswith(f"// {comment}"))
