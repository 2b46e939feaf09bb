"""What a recording keeps of the comparison with the script's own torch reference."""

from dataclasses import dataclass
from typing import NamedTuple

from engine.placement.allocator import Line

DIVERGENCE = "divergence"  # The kind of finding.
WORST_ERROR = 100.0  # No error is larger, so that all are finite.


class TorchCall(NamedTuple):
    name: str
    line: Line

    def __str__(self) -> str:
        return f"{self.name} at {self.line}"


@dataclass
class Agreement:
    """Errors are shares of the reference's size. Of an op with several outputs, this is about the worst."""

    error: float | None = None  # Against the reference, so with all that came before. None if nothing matches.
    own: float | None = None  # Against torch on the op's own inputs.
    reference: TorchCall | None = None
    departed: bool = False  # It is the op to blame, or it carries that op's error.


@dataclass
class ModelComparison:
    watched: int = 0  # Torch tensors. It is 0 if the script only named its references.
    first: int | None = None  # The op after which the model stops agreeing.
    agreed: tuple[int, ...] = ()  # The last ops before it that did agree.
    what: str = ""
    unmatched: tuple[int, ...] = ()  # The ops whose results the script reads back, and that agree with nothing.


def error_text(error: float | None) -> str:
    if error is None:
        return ""
    if error >= 10:
        return ">999%"
    return f"{error:.0%}" if error >= 0.1 else f"{error:.1%}" if error >= 0.01 else f"{error:.2%}"
