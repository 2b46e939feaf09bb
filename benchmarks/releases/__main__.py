"""Runs three programs on each release of ttnn, and prints the table of docs/installed.md.

Run: python benchmarks/releases FOLDER [VERSION ...]
Each release that FOLDER lacks is installed there, in about 200 MB. By default it takes those that are listed as tested.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from engine.machine.compiled.release import TESTED, sfpi_version

PROJECT = Path(__file__).resolve().parents[2]
PROGRAMS = {
    "Eight everyday ops": Path(__file__).with_name("everyday_ops.py"),
    "A Llama layer": PROJECT / "examples/llama_layer.py",
    "The C++ example": PROJECT / "examples/add_cpp/add.py",
}
PASSES = "passes"


def installed(version: str, folder: Path) -> Path:
    target = folder.resolve() / version
    if not target.exists():
        pip = (sys.executable, "-m", "pip", "install", "-q", "--no-deps")
        subprocess.run((*pip, "--target", target, f"ttnn=={version}"), check=True)
    return target


def outcome(program: Path, version: str, release: Path) -> str:
    """What a failing run printed goes to the standard error."""
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        command = (sys.executable, "-m", "workbench", "run", "--ttnn", "installed", "--json", file.name, program)
        variables = os.environ | {"PYTHONPATH": os.pathsep.join((str(PROJECT), str(release)))}
        ended = subprocess.run(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        report = json.loads(Path(file.name).read_text() or "{}")
    if not ended.returncode and report.get("ttnn") == version:
        return PASSES
    print(ended.stdout, file=sys.stderr)
    return "fails"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("versions", nargs="*", default=TESTED)
    options = parser.parse_args()
    print(f"| ttnn | SFPI | {' | '.join(PROGRAMS)} |\n{'|---' * (2 + len(PROGRAMS))}|")
    has_failed = False
    for version in options.versions:
        release = installed(version, options.folder)
        outcomes = [outcome(program, version, release) for program in PROGRAMS.values()]
        sfpi = "{}.{}".format(*divmod(sfpi_version(release / "ttnn"), 1000))
        print(f"| {version} | {sfpi} | {' | '.join(outcomes)} |", flush=True)
        has_failed |= set(outcomes) != {PASSES}
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
