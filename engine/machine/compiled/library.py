"""The vendor's API as clang must see it: told apart from kernel code, and free of the forms that only gcc accepts."""

import os
import threading
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from engine.cache import computed_once, digest, filled
from engine.machine.compiled import repairs, toolchain

# The API lies under these folders of ttnn. Every other header is kernel code.
_FOLDERS = ("tt_metal/hw", "tt_metal/tt-llk", "tt_metal/third_party/tt_llk")
_OPS, _FABRIC = "ttnn/cpp", "tt_metal/fabric"
_one_at_a_time = threading.Lock()  # Otherwise each compiling thread would do the same work.


class Library(NamedTuple):
    options: tuple[str, ...]  # They must come before the search path itself.
    repaired: dict[Path, Path]  # The copy that clang reads in the place of a header.


def prepared(root: Path, search_path: list[str]) -> Library:
    with _one_at_a_time:
        return _prepared(root, tuple(Path(option[2:]) for option in search_path if _is_of_api(root, option)))


def up_to_the_api(root: Path, search_path: list[str]) -> list[str]:
    """Without the folders that follow the API's, and so cannot hide its headers, or those of the generated files."""
    last = max((number for number, option in enumerate(search_path) if _is_of_api(root, option)), default=-1)
    return [option for option in search_path[: last + 1] if option not in ("-I.", "-I..")]


@cache
def _is_of_api(root: Path, option: str) -> bool:
    return any(Path(option[2:]).is_relative_to(root / folder) for folder in _FOLDERS)


@cache
def _prepared(root: Path, places: tuple[Path, ...]) -> Library:
    headers = [(header, header.relative_to(place)) for place in places for header in place.rglob("*.h")]
    texts = _repaired(dict(headers), repairs.OF_THE_API)
    texts |= _repaired(_headers_under(root / _OPS), repairs.OF_OPS)
    copies = {header: "repaired" / header.relative_to(root) for header in texts}
    # Kernels include these headers of gcc and newlib, and need nothing from them that the prelude lacks.
    files = {Path("wrappers", name): b"" for name in ("debug/debug.h", "sys/_stdint.h")}
    files |= {copies[header]: text for header, text in texts.items()}
    files |= {"wrappers" / name: _wrapper(name).encode() for _, name in headers}
    # The fabric's API is included by whole paths.
    fabric = sorted([*(root / _FABRIC).glob("*.h*"), *(root / _FABRIC / "hw").rglob("*.h*")])
    names = [header.relative_to(start) for header in fabric for start in (root, root / "tt_metal")]
    files |= {"wrappers" / name: _wrapper(name).encode() for name in names}
    files[Path("free_names.h")] = "".join(f"#undef {name}\n" for name in repairs.FREE_NAMES).encode()
    name = digest(root, places, names, repairs.ALL)
    target = filled(toolchain.folder() / f"library-{name}", files)
    repaired = {header: target / copy for header, copy in copies.items()}
    own = (f"-I{target / 'wrappers'}", "-include", str(target / "free_names.h"))
    return Library(own, repaired)


def _repaired(headers: Iterable[Path | str], which: repairs.Repairs) -> dict[Path, bytes]:
    """The new text of those that change. To search them all is slow, so it is kept while they stay the same."""
    states = {str(header): os.stat(header) for header in headers}

    def repair() -> dict[Path, bytes]:
        originals = ((header, header.read_bytes()) for header in map(Path, states))
        return {header: text for header, old in originals if (text := repairs.repaired(old, which)) != old}

    name = digest(which, sorted((file, state.st_size, state.st_mtime_ns) for file, state in states.items()))
    return computed_once(toolchain.folder() / f"repaired-{name}", repair)


def _headers_under(folder: Path) -> Iterable[str]:
    """There are thousands, for which pathlib would take a tenth of a second."""
    return (f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names if ".h" in name)


def _wrapper(name: Path) -> str:
    """A header of the same name, which marks all that the real one holds as library code."""
    real = f"#include_next <{name.as_posix()}>"
    lines = ("#ifdef TILESCOPE_IN_LIBRARY", real, "#else", '#include "enter_library.h"', real)
    return "\n".join((*lines, '#include "enter_kernel.h"', "#endif", ""))
