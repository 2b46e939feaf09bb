"""Reads recipes.txt and variants.txt, and keeps the results file."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

RECIPES, VARIANTS = Path(__file__).with_name("recipes.txt"), Path(__file__).with_name("variants.txt")
EXCLUDED, NO_INPUTS, RAN, STOPPED, CRASHED = "excluded", "no valid inputs", "ran", "stopped", "crashed or hung"


class Setup(NamedTuple):
    chip: str = "wormhole"
    mesh: tuple[int, int] | None = None
    fabric: str = "FABRIC_1D"


# By the word that a recipe may start with.
SETUPS = {
    "": Setup(),
    "blackhole": Setup("blackhole"),
    "1x2": Setup(mesh=(1, 2)),
    "2x1": Setup(mesh=(2, 1)),
    "4x1": Setup(mesh=(4, 1)),
    "4x2": Setup(mesh=(4, 2)),
    "ring": Setup(mesh=(1, 8), fabric="FABRIC_1D_RING"),
    "blackhole 2x1": Setup("blackhole", (2, 1)),
    "blackhole 2d": Setup("blackhole", (2, 1), "FABRIC_2D"),
}


def setup_of(recipe: str) -> str:
    first = recipe.partition("; ")[0]
    return first if first in SETUPS else ""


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
    files: list[str] = field(default_factory=list)  # Its kernels' files, from the root of ttnn.
    is_variant: bool = False

    @property
    def is_judged(self) -> bool:
        return bool(self.programs) and self.verdict not in (None, "unjudged")

    @property
    def errors(self) -> list[dict[str, str]]:
        return [finding for finding in self.findings if finding["severity"] == "error"]


def _lines(path: Path) -> list[list[str]]:
    lines = re.sub(r"\n +", " ", path.read_text()).splitlines()
    return [line.split(" :: ") for line in lines if line[:1] not in ("", "#")]


def variants() -> list[tuple[str, str]]:
    return [(re.sub(r"^x\.", "experimental.", name), recipe) for name, recipe in _lines(VARIANTS)]


def recipes(names: Iterable[str]) -> dict[str, str]:
    """Each op gets that of the first line with a pattern that matches it."""
    short = {name.replace("experimental.", "x."): name for name in names}
    found: dict[str, str] = {}
    for patterns, recipe in _lines(RECIPES):
        matches = filter(re.compile("|".join(patterns.split())).fullmatch, short)
        found = {short[match]: recipe for match in matches} | found
    return found


def _results(path: Path) -> list[Result]:
    return [Result(**json.loads(line)) for line in path.read_text().splitlines()] if path.exists() else []


def read_variants(path: Path) -> dict[tuple[str, str], Result]:
    wanted = set(variants())
    return {call: one for one in _results(path) if one.is_variant and (call := (one.name, one.recipe)) in wanted}


def read(path: Path) -> dict[str, Result]:
    """An op's last line is the one that counts."""
    return {result.name: result for result in _results(path) if not result.is_variant}


def append(path: Path, result: Result) -> None:
    with path.open("a") as file:
        print(json.dumps(asdict(result)), file=file)
