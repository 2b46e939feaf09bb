"""A finding: one root cause, with its place in the run and in the user's source."""

from dataclasses import dataclass
from typing import Any

from engine.hardware.cores import CoreCoord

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

    @property
    def is_error(self) -> bool:
        return self.severity == ERROR

    @property
    def message(self) -> str:
        return f"{self.what} {self.advice}".strip()

    def as_json(self) -> dict[str, Any]:
        names = ("kind", "severity", "message", "op", "step", "core", "file", "line", "cb", "index", "repeats")
        return {name: list(value) if isinstance(value := getattr(self, name), tuple) else value for name in names}
