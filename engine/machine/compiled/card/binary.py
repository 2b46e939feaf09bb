"""One processor's binary of a user's kernel, with what the compiler said of it, and optimised builds on demand."""

import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from engine.cpp_code import bare_code
from engine.machine.compiled.building import Job
from engine.machine.compiled.card import options
from engine.machine.compiled.card.call_graph import CallGraph
from engine.machine.compiled.debug_info import DebugInfo, debug_info_of
from engine.machine.compiled.image import Image
from engine.machine.compiled.toolchain import CompileError
from engine.placement.allocator import Line
from engine.program import Build, CppSource

_WARNING = re.compile(r"^(\S.*?):(\d+):\d+: warning: (.*) \[-W([\w+-]+)\]$", re.MULTILINE)
# clang may warn at the branch that leaves a variable unset, and name the use only in the note that follows.
_BRANCH_AND_USE = re.compile(
    r"^\S[^\n]*?: (warning: [^\n]* \[-Wsometimes-uninitialized\])$.*?^(\S[^\n]*?:\d+:\d+): note: uninitialized use",
    re.MULTILINE | re.DOTALL,
)


class Diagnostic(NamedTuple):
    name: str
    line: Line
    message: str


class Optimised(NamedTuple):
    graph: CallGraph
    info: DebugInfo


class Binary:
    def __init__(self, source: CppSource, build: Build, image: Image, root: Path) -> None:
        self.source, self.build, self.image, self.root = source, build, image, root
        self.processor, self._job = build.folder.name, Job(build, root, source)
        self._variants: dict[tuple[str, ...], Optimised | None] = {}

    def is_own(self, file: str | Path) -> bool:
        return Path(file) in self.texts

    @cached_property
    def texts(self) -> dict[Path, str]:
        """The user's own files, without their comments and strings."""
        texts = {str(self.source.file): "", **self.image.texts}  # The kernel's own file comes first.
        return {Path(file): bare_code(text) for file, text in texts.items()}

    def text_at(self, line: Line) -> str:
        return "".join(self.texts.get(Path(line.file), "").split("\n")[line.number - 1 : line.number])

    def find(self, pattern: str) -> Line | None:
        for file, text in self.texts.items():
            if found := re.search(pattern, text):
                return Line(str(file), 1 + text.count("\n", 0, found.start()))
        return None

    @property
    def home(self) -> Line:
        return self.find(r"\bkernel_main\b") or Line(str(self.source.file), 1)

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """Those in the user's own files."""
        said = _BRANCH_AND_USE.sub(r"\2: \1\n", self._job.warnings_of(self.image.call_graph.binary))
        found = (
            Diagnostic(name, Line(str((self.build.folder / file).resolve()), int(number)), message)
            for file, number, message, name in _WARNING.findall(said)
        )
        return [one for one in dict.fromkeys(found) if self.is_own(one.line.file)]

    def optimised(self, how: tuple[str, ...] = options.OPTIMISED) -> Optimised | None:
        """It costs another compile, so it is for a kernel that is already under suspicion."""
        if how not in self._variants:
            job = Job(self.build, self.root, self.source, how)
            try:
                graph = CallGraph((job.cached() or job.compile()).binary)
                self._variants[how] = Optimised(graph, debug_info_of(graph.binary, graph.place_of("__library_start")))
            except CompileError:
                self._variants[how] = None
        return self._variants[how]
