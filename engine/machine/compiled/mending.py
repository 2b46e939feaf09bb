"""Mends the forms that gcc takes and clang does not, by the kind of error that clang gives.

A function of ttnn's that cannot be mended loses its body, so it stops only the kernels that call it. No mend adds or
removes a line.
"""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from engine.cache import digest, filled
from engine.files import atomic_write
from engine.machine.compiled import toolchain
from engine.machine.compiled.diagnostics import Error, Place
from engine.machine.compiled.inputs import state_of

_ATTRIBUTE = re.compile(r"\[\[.*?\]\]|__attribute__ *\(\((?:[^()]|\([^()]*\))*\)\)")
# The errors that are about a word which gcc passes over, and that word. It lies on their line.
_NEEDLESS_WORDS = (
    ("attribute", _ATTRIBUTE),
    ("expected", re.compile(rf"(?<=\]) *(?:{_ATTRIBUTE.pattern})(?= *\()")),  # Before a lambda's parameters.
    ("following the 'template' keyword", re.compile(r"\btemplate\b")),
)
_MISSING_WORD = re.compile(r"missing '(template|typename)'")
_ZEROED_ARRAY = re.compile(r".*\b(\w+)\[.*\]( *=? *\{0?\}) *;")
# Comments, literals and directives, in which a brace means nothing.
_NOT_CODE = re.compile(
    r"""//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'|^[ \t]*#(?:.*\\\n)*.*""", re.M
)
_LEFT_OUT = "tilescope_left_out_"


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


class Mends:
    """The mended files of one build. Those of ttnn's are kept in `record`, so that later builds start with them."""

    def __init__(self, root: Path, repaired: Mapping[Path, Path], record: Path) -> None:
        self._root, self._repaired, self._record = root, repaired, record
        self._texts: dict[Path, str] = {}
        self._causes: dict[str, str] = {}  # The error for which each function was left out.
        self._has_news = False

    def recall(self) -> bool:
        """Whether any were kept."""
        try:
            kept, self._causes = json.loads(self._record.read_bytes())
            self._texts = {Path(file): text for file, state, text in kept if tuple(state) == state_of(file)}
        except (OSError, TypeError, ValueError):
            self.forget()
        return bool(self._texts)

    def forget(self) -> None:
        self._texts, self._causes = {}, {}

    def keep(self) -> None:
        if self._has_news:
            kept = [(str(file), state_of(file), text) for file, text in self._texts.items() if self._is_ttnns(file)]
            with atomic_write(self._record) as stream:
                stream.write(json.dumps([kept, self._causes]).encode())

    def copies(self) -> dict[Path, Path]:
        """The file that clang is to read in the place of each."""
        names = {file: Path(digest(text)) for file, text in self._texts.items()}
        contents = {names[file]: text.encode("latin-1") for file, text in self._texts.items()}
        folder = filled(toolchain.folder() / "mended", contents)
        return {file: folder / name for file, name in names.items()}

    def mend(self, errors: list[Error]) -> bool:
        """Whether it is worth compiling again."""
        edits: dict[Path, set[_Edit]] = {}
        users: dict[tuple[Path, tuple[int, int] | None], Place] = {}
        for error in errors:
            if not error.place.file.is_file():
                continue
            found = self._reworded(error) or self._fixed(error)
            if not found and not error.message.startswith("static assertion"):
                # Only the first error in a template says who wanted it.
                function = error.place.file, _body_around(*self._find(error.place))
                if error.wanted_at:
                    users[function] = error.wanted_at[-1]
                found = self._left_out(users.get(function, error.place), error)
            for file, edit in found:
                edits.setdefault(file, set()).add(edit)
        for file, of_file in edits.items():
            self._texts[file] = _edited(self._text(file), of_file)
        self._has_news |= bool(edits)
        return bool(edits)

    def cause_of(self, linker_output: str) -> str | None:
        """The error in a function that was left out, and that the kernel turns out to call."""
        found = re.search(rf"{_LEFT_OUT}\w+", linker_output)
        return self._causes.get(found[0]) if found else None

    def _is_ttnns(self, file: Path) -> bool:
        return any(file.is_relative_to(self._root / part) for part in ("tt_metal", "ttnn/cpp", "ttnn/api"))

    def _text(self, file: Path) -> str:
        """clang counts columns in bytes, and so does this encoding."""
        return self._texts.get(file) or self._repaired.get(file, file).read_bytes().decode("latin-1")

    def _find(self, place: Place) -> tuple[str, int]:
        text = self._text(place.file)
        return text, sum(len(line) + 1 for line in text.split("\n")[: place.line - 1]) + place.column - 1

    def _reworded(self, error: Error) -> list[tuple[Path, _Edit]]:
        text, offset = self._find(error.place)
        if (missing := _MISSING_WORD.match(error.message)) and self._is_ttnns(error.place.file):
            return [(error.place.file, _Edit(offset, offset, f"{missing[1]} "))]
        if "variable-sized object" in error.message and (
            array := _ZEROED_ARRAY.match(text, offset - error.place.column + 1)
        ):
            return [(error.place.file, _Edit(*array.span(2), f"; __builtin_memset({array[1]}, 0, sizeof {array[1]})"))]
        near = [
            (error.place.file, _Edit(found.start(), found.end(), " " * len(found[0])))
            for kind, word in _NEEDLESS_WORDS
            if kind in error.message
            for found in word.finditer(text, offset - error.place.column + 1)
            if found.start() <= offset
        ]
        return near[-1:]

    def _fixed(self, error: Error) -> list[tuple[Path, _Edit]]:
        """gcc has taken ttnn's code, so clang's fix keeps its meaning, unless it is a guess at a name."""
        if "did you mean" in error.message or not all(self._is_ttnns(fix.start.file) for fix in error.fixes):
            return []
        return [
            (fix.start.file, _Edit(self._find(fix.start)[1], self._find(fix.end)[1], fix.text))
            for fix in error.fixes
            if fix.start.line == fix.end.line
        ]

    def _left_out(self, place: Place, error: Error) -> list[tuple[Path, _Edit]]:
        if not self._is_ttnns(place.file) or place.file.suffix == ".cpp":
            return []
        text, offset = self._find(place)
        if (body := _body_around(text, offset)) is None:
            return []
        start, end = body
        name = _LEFT_OUT + digest(place.file, text.count("\n", 0, start))
        if name in text:
            return []
        self._causes.setdefault(name, "{}:{}:{}: error: {}".format(*error.place, error.message))
        directives = re.sub(r"(?m)^([ \t]*#(?!\s*pragma)(?:.*\\\n)*.*)|.+", r"\1", text[start:end])
        call = f'[[noreturn]] void {name}() asm("{name}"); {name}();'
        return [(place.file, _Edit(start, end, call + directives))]


def _edited(text: str, edits: set[_Edit]) -> str:
    """An edit that starts within another is dropped."""
    parts, done = [], 0
    for start, end, new in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if start >= done:
            parts += [text[done:start], new]
            done = end
    return "".join(parts) + text[done:]


def _body_around(text: str, offset: int) -> tuple[int, int] | None:
    return next((body for body in _bodies(text) if body[0] <= offset <= body[1]), None)


def _bodies(text: str) -> Iterator[tuple[int, int]]:
    """What lies between the braces of each function. A brace after parentheses, outside any function, opens one."""
    code = _NOT_CODE.sub(lambda found: " " * len(found[0]), text)
    depth = start = 0
    for mark in re.finditer(r"[{};]", code):
        if depth:
            depth += {"{": 1, "}": -1}.get(mark[0], 0)
            if not depth:
                yield start, mark.start()
                start = mark.end()
        else:
            depth = int(mark[0] == "{" and ")" in _ATTRIBUTE.sub("", code[start : mark.start()]))
            start = mark.end()
