"""Tells one version of a module from another, by its text and that of all that it imports from its own package."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_ENGINE = Path(__file__).resolve().parents[1]
# To parse the modules would take ten times as long.
_IMPORT = re.compile(r"\n *(?:from (\.*)([\w.]*) )?import (\([^)]*\)|(?:.*\\\n)*.*)")
_NAME = re.compile(r"[\w.]+")


def stamp_of(*files: Path, package: Path = _ENGINE) -> str:
    """Machine code holds the functions and constants that it took from other modules, so those count too."""
    texts = (_read(source, package)[0] for source in sources_of(*files, package=package))
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:24]


def sources_of(*files: Path, package: Path = _ENGINE) -> list[Path]:
    found = [file.resolve() for file in files]
    seen = set(found)
    for source in found:
        fresh = [module for module in _read(source, package)[1] if module not in seen]
        found += fresh
        seen.update(fresh)
    return found


@cache
def _read(file: Path, package: Path) -> tuple[str, list[Path]]:
    text = file.read_text(encoding="utf-8")
    return text, list(dict.fromkeys(filter(None, _imported(file, text, package))))


def _imported(file: Path, text: str, package: Path) -> Iterator[Path | None]:
    for dots, origin, names in _IMPORT.findall(f"\n{text}"):
        if dots or origin:
            start = file.parents[len(dots) - 1] if dots else package.parent
            yield (module := _module(start, origin, package))
            # What is imported from a package may be a module too.
            if module and module.name == "__init__.py":
                yield from (_module(module.parent, name, package) for name in _NAME.findall(names))
        else:
            yield from (_module(package.parent, name, package) for name in _NAME.findall(names))


@cache
def _module(start: Path, name: str, package: Path) -> Path | None:
    place = start.joinpath(*name.split("."))
    files = (place / "__init__.py", place.with_suffix(".py")) if place.is_relative_to(package) else ()
    return next((file for file in files if file.is_file()), None)
