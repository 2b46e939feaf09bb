"""A saved recording names each file from its package or from the script's folder, and so does not name its user."""

import os
import re
import site
import sys
import sysconfig
from contextlib import suppress
from functools import cache

from engine.cache import CacheError, cache_root
from engine.sources import shown_name

_SCRIPTS, _HOME = "./", "~/"


class Paths:
    """They stay as they are."""

    def stored(self, file: str) -> str:
        return shown_name(file)

    def stored_text(self, text: str) -> str:
        return text

    def opened(self, file: str) -> str:
        return file


class RelativePaths(Paths):
    def __init__(self, folder: str) -> None:
        """`folder` is the script's. In opening a file, it is empty if the script is not at hand."""
        self._folder, self.stored = folder, cache(self._stored)  # type: ignore[method-assign]
        places = {os.path.expanduser("~"): _HOME, folder: _SCRIPTS} | dict.fromkeys(_package_folders(), "")
        with suppress(CacheError):
            places[str(cache_root())] = "cache/"
        self._starts = {
            f"{name}/": start
            for place, start in places.items()
            for name in (place, os.path.realpath(place))
            if os.path.isabs(place) and name != "/"
        }
        longest_first = sorted(self._starts, key=len, reverse=True)
        self._place = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, longest_first))})")

    def _stored(self, file: str) -> str:
        if not os.path.isabs(file := shown_name(file)):
            return file
        found = self._place.match(file)
        if found and self._starts[found[0]] != _HOME:
            return self._starts[found[0]] + file[found.end() :]
        shared = os.path.commonpath([file, self._folder])
        if shared != "/" and (not found or f"{shared}/".startswith(found[0])):
            return _SCRIPTS + os.path.relpath(file, self._folder)
        return _HOME + file[found.end() :] if found else file

    def stored_text(self, text: str) -> str:
        if "/" not in text:
            return text
        return self._place.sub(lambda found: self._starts[found[0]].removeprefix(_SCRIPTS), text)

    def opened(self, file: str) -> str:
        if file.startswith(_SCRIPTS):
            return os.path.normpath(os.path.join(self._folder, file))
        return os.path.expanduser(file) if self._folder and file.startswith(_HOME) else file


def of_the_script(names: list[str]) -> list[str]:
    return [name for name in names if name.startswith(_SCRIPTS)]


def _package_folders() -> list[str]:
    """A wheel of ttnn may have been unpacked anywhere."""
    folders = [*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), site.getusersitepackages()]
    ttnn = vars(sys.modules["ttnn"]).get("__file__") if "ttnn._ttnn" in sys.modules else None
    holder = os.path.dirname(os.path.dirname(ttnn or ""))
    return [*folders, holder] if os.path.isdir(os.path.join(holder, "ttnn/tt_metal")) else folders
