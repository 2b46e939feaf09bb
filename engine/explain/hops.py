"""The parts of a why-chain."""

from dataclasses import dataclass, field, replace
from itertools import groupby

from engine.explain.places import Element, Place, number_text
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Line
from engine.recording.replay import Moment

TENSOR, MOVE, MATH, FAN_IN, ORIGIN = "tensor", "move", "math", "fan-in", "origin"
Cursor = tuple[Moment, Element]


@dataclass(frozen=True)
class Operand:
    """A value that went into a hop. `why_operand` gives its own chain."""

    value: float
    mark: int
    cursor: Cursor
    followed: bool  # The chain goes on with this one.
    origin: str = ""  # Where it is from; empty if that has not been looked up.
    chooses: str = ""  # For an index: whether it chose the `source` or the `target`.

    @property
    def aside(self) -> str:
        role = f", the index of its {self.chooses}," if self.chooses else ""
        return f"{number_text(self.value)}{role} is from {self.origin}" if self.origin and not self.followed else ""


@dataclass
class Hop:
    kind: str
    text: str
    op: int
    step: int
    line: Line
    value: float
    mark: int
    place: Place  # Where the value is, after that step.
    element: Element | None = None
    core: CoreCoord | None = None
    padding_op: int | None = None  # Set when this is a tensor's padding.
    # Where the chain could go more than one way: every operand of a function, or the chief terms of a sum.
    operands: list[Operand] = field(default_factory=list)
    source: str = ""  # The place that a move took the value from.
    packs: bool = False  # The packer wrote it.
    folded: list["Hop"] = field(default_factory=list)  # The moves that this one stands for.
    is_blank: bool = False  # It is a zero that a compute kernel left where it had no result.
    is_misplaced: bool = False  # It is an input from another place than the wrong output calls for.

    @property
    def calculates(self) -> bool:
        """A move that rounds does not."""
        return self.kind in (MATH, FAN_IN) and not self.source

    @property
    def asides(self) -> list[str]:
        """Where the operands that are not followed came from."""
        return [operand.aside for operand in self.operands if operand.aside]


def fold_copies(hops: list[Hop]) -> list[Hop]:
    """Each run of moves becomes one hop, at the step of the latest."""
    shown = []
    for is_move, group in groupby(hops, lambda hop: hop.kind == MOVE and not hop.operands):
        run = list(group)
        if is_move and len(run) > 1:
            text = f"{len(run)} copies: {run[-1].source} → {run[0].place.label}"
            run = [replace(run[0], text=text, source=run[-1].source, folded=run)]
        shown += run
    return shown
