"""Reads recipes.txt, and keeps the results file."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

RECIPES = Path(__file__).with_name("recipes.txt")
EXCLUDED, NO_INPUTS, RAN, STOPPED, CRASHED = "excluded", "no valid inputs", "ran", "stopped", "crashed or hung"


@dataclass
class Result:
    name: str
    recipe: str
    status: str
    cause: str = ""
    programs: list[str] = field(default_factory=list)  # The names of its launches of kernels.
    gives_floats: bool = True
    verdict: str | None = None
    reason: str = ""
    findings: list[dict[str, str]] = field(default_factory=list)

    @property
    def is_judged(self) -> bool:
        return bool(self.programs) and self.verdict not in (None, "unjudged")

    @property
    def errors(self) -> list[dict[str, str]]:
        return [finding for finding in self.findings if finding["severity"] == "error"]


def recipes(names: Iterable[str]) -> dict[str, str]:
    """Each op gets that of the first line with a pattern that matches it."""
    lines = (line for line in re.sub(r"\n +", " ", RECIPES.read_text()).splitlines() if line[:1] not in ("", "#"))
    short = {name.replace("experimental.", "x."): name for name in names}
    found: dict[str, str] = {}
    for patterns, recipe in (line.split(" :: ") for line in lines):
        matches = filter(re.compile("|".join(patterns.split())).fullmatch, short)
        found = {short[match]: recipe for match in matches} | found
    return found


def read(path: Path) -> dict[str, Result]:
    """An op's last line is the one that counts."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {result.name: result for result in (Result(**json.loads(line)) for line in lines)}


def append(path: Path, result: Result) -> None:
    with path.open("a") as file:
        print(json.dumps(asdict(result)), file=file)
