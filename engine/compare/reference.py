"""The torch tensors that the script has made, and which came from which."""

from __future__ import annotations

from dataclasses import dataclass, field

from engine.compare.sketches import Sketch
from engine.recording.agreement import TorchCall

NOT_FROM_TTNN = -1


@dataclass(eq=False)
class Reference:
    """One set of values. Views, copies and casts of it only add sketches."""

    number: int
    call: TorchCall
    shape: tuple[int, ...]
    parents: list[Reference]
    after: int = NOT_FROM_TTNN  # The last ttnn result that went into it. It is a reference only for later ones.
    gain: float = 1.0  # By how much its call magnifies an error in its inputs.
    is_aside: bool = False  # The script did not ask for it: it is a stage of a fused call, or a second output.
    whole: Reference | None = None  # The result of the fused call that it is a stage of.
    sketches: list[Sketch] = field(default_factory=list)
    children: list[Reference] = field(default_factory=list)

    @property
    def size(self) -> int:
        return self.sketches[0].size

    @property
    def is_read_back(self) -> bool:
        return self.after != NOT_FROM_TTNN and not self.parents
