"""A finding: one root cause, with its place in the run and in the user's source."""

from dataclasses import dataclass
from typing import Any

from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Line
from engine.sources import shown_name

ERROR, WARNING = "error", "warning"


@dataclass
class Finding:
    kind: str
    severity: str
    what: str
    advice: str
    op: int | None
    step: int
    file: str
    line: int
    core: CoreCoord | None = None
    cb: int | None = None
    index: tuple[int, ...] | None = None  # an element of the op's output that shows the damage
    repeats: int = 1  # the ops in which it happened
    kernel_file: str | None = None  # The place in a kernel that the user did not write.
    kernel_line: int | None = None
    other_step: int | None = None  # For a race, the step of the other access.
    chip: int = 0  # Its number in a mesh.

    def __post_init__(self) -> None:
        if self.core is not None:
            self.chip = self.core.chip

    @property
    def is_error(self) -> bool:
        return self.severity == ERROR

    @property
    def message(self) -> str:
        return f"{self.what} {self.advice}".strip()

    @property
    def kernel_place(self) -> Line:
        """The line that is to blame, whoever wrote it."""
        return Line(self.kernel_file or self.file, self.kernel_line or self.line)

    def move_to_script(self, script_line: Line, kernel: str) -> None:
        """For a finding at a line of a library's kernel, which is described as in "add's reader"."""
        self.kernel_file, self.kernel_line = self.file, self.line
        self.what += f" (In {kernel}, {self.kernel_place}.)"
        self.file, self.line = script_line

    def as_json(self) -> dict[str, Any]:
        names = ["kind", "severity", "message", "op", "step", "core", "file", "line", "cb", "index", "repeats"]
        fields = {name: list(value) if isinstance(value := getattr(self, name), tuple) else value for name in names}
        kernel_file = self.kernel_file and shown_name(self.kernel_file)
        fields |= {"core": self.core and [self.core.x, self.core.y], "chip": self.chip}
        return fields | {"kernel_file": kernel_file, "kernel_line": self.kernel_line}
