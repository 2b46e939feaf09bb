"""Which headers a source includes, and which of those depend on which."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from itertools import filterfalse
from pathlib import Path

from engine.machine.compiled import toolchain
from engine.machine.compiled.macros import defined_in, tested_in, words_in

_SOURCE = ""


class IncludeTree:
    """It is empty if the source cannot be preprocessed. The standard library's headers are not in it."""

    def __init__(
        self, command: Iterable[str], source: Path, copies: Mapping[Path, Path], last_of_firmware: Path
    ) -> None:
        listing, real = "", cache(os.path.realpath)
        with suppress(toolchain.CompileError):
            listing = toolchain.zig(*command, "-H", "-fshow-skipped-includes", "-M", "-x", "c++", source)
        self._includers: dict[str, set[str]] = {}  # In the order in which the files begin.
        self.of_firmware: set[str] = set()
        stack, last = [_SOURCE], real(last_of_firmware)
        for dots, name in re.findall(r"^(\.+) (.*)", listing, re.MULTILINE):
            stack[len(dots) :] = [file := real(re.sub(r"\\(.)", r"\1", name))]
            self._includers.setdefault(file, set()).add(stack[-2])
            if last not in self._includers or stack[1] == last:
                self.of_firmware.add(file)
        files = filterfalse(toolchain.is_standard, self._includers)
        self.texts = {file: copies.get(Path(file), Path(file)).read_bytes() for file in files}
        self.words = {file: words_in(text) for file, text in self.texts.items()}
        self._tested = {file: tested_in(text) for file, text in self.texts.items()}

    def mentioning(self, names: frozenset[str]) -> set[str]:
        return {file for file, words in self.words.items() if not words.isdisjoint(names)}

    def with_dependents(self, files: set[str]) -> set[str]:
        """Those that include one of them, or that test a macro which one defines."""
        found, fresh = set[str](), files & self.texts.keys()
        while fresh:
            found |= fresh
            names = {name for file in filterfalse(toolchain.is_own, fresh) for name in defined_in(self.texts[file])}
            testers = {file for file, tested in self._tested.items() if not tested.isdisjoint(names)}
            includers = {includer for file in fresh for includer in self._includers[file]}
            fresh = (testers | includers) & self.texts.keys() - found - self.of_firmware
        return found

    def roots_without(self, left_out: set[str]) -> list[str]:
        """What to include after the firmware's headers, to have all but these."""
        gone = {_SOURCE, *left_out}
        # Our own headers only lead to ttnn's.
        for file in filter(toolchain.is_own, self.texts):
            gone |= {file} if self._includers[file] & gone else set()
        others = (file for file in self.texts if file not in gone and file not in self.of_firmware)
        return [file for file in others if self._includers[file] & gone]
