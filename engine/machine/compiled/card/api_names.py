"""Which init belongs to which op, by how the compute API's headers name them."""

import re
from functools import cache
from pathlib import Path

_FOLDER = "tt_metal/hw/inc/api/compute"
_DECLARATION = re.compile(r"(\[\[deprecated[^\]]*\]\]\s*)?ALWI\s+void\s+(\w+)\s*\(")
_COMMON_WORDS = {"tile", "tiles", "init", "uninit", "short"}


@cache
def _neighbours(root: Path) -> dict[str, list[str]]:
    """For each function, those of its header that are not deprecated."""
    found: dict[str, list[str]] = {}
    for header in sorted((root / _FOLDER).rglob("*.h"), key=lambda path: (len(path.parts), path), reverse=True):
        declared = _DECLARATION.findall(header.read_text(errors="replace"))
        current = list(dict.fromkeys(name for is_deprecated, name in declared if not is_deprecated))
        found |= {name: current for _, name in declared}
    return found


def is_init(root: Path, name: str) -> bool:
    return name in _neighbours(root) and "init" in name.split("_")


def companions(root: Path, name: str, word: str) -> list[str]:
    """The functions with the word "init" or "uninit" whose other words are most like those of `name`."""
    own = set(name.split("_")) - _COMMON_WORDS

    def likeness(candidate: str) -> tuple[int, int, bool]:
        words = set(candidate.split("_"))
        return len(own & words), -len(words - own - _COMMON_WORDS), "short" in words

    candidates = [one for one in _neighbours(root).get(name, ()) if word in one.split("_")]
    best = max(map(likeness, candidates), default=None)
    return [one for one in candidates if likeness(one) == best]
