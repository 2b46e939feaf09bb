"""The one cursor: a moment, a core, a kernel, and a cell of something that holds values."""

from dataclasses import dataclass
from typing import Literal

from engine.hardware.cores import CoreCoord
from engine.recording.model import Op
from engine.recording.snapshots import Snapshot
from views.data.choices import written_by

SCRIPT = "script"  # It stands for the script, where a thread's label would.


@dataclass(frozen=True)
class OpTensor:
    """A tensor by the part that it plays in the op at the cursor."""

    snapshot: Snapshot
    side: Literal["input", "output", "intermediate", "other"]
    number: int = 0
    final: bool = False  # It is shown as the op left it, whatever the step.

    def __str__(self) -> str:
        return "tensor" if self.side == "other" else f"{self.side} {self.number}"


@dataclass(frozen=True)
class CbSlot:
    cb: int
    slot: int

    def __str__(self) -> str:
        return f"CB {self.cb} slot {self.slot}"


@dataclass(frozen=True)
class DstSlot:
    slot: int  # Among all of DST. `Scene.target_name` has the kernel's number for it.


Target = OpTensor | CbSlot | DstSlot


@dataclass(frozen=True)
class Cursor:
    op: int = 0
    step: int = 0
    core: CoreCoord = CoreCoord(0, 0)
    role: str = "compute"  # The label of a thread, or SCRIPT.
    target: Target | None = None
    cell: tuple[int, int] = (0, 0)
    frame: int = 0  # How many frames out from the innermost the stack is looked at.


def tensors_of(op: Op) -> list[OpTensor]:
    outputs = written_by(op)
    kept = [snapshot.buffer for snapshot in outputs]
    written = (snapshot for launch in op.launches for snapshot in launch.outputs)
    between = [snapshot for snapshot in written if snapshot.buffer not in kept and snapshot.chip == op.chip]
    return [
        *(OpTensor(snapshot, "input", number) for number, snapshot in enumerate(op.inputs)),
        *(OpTensor(snapshot, "intermediate", number) for number, snapshot in enumerate(between)),
        *(OpTensor(snapshot, "output", number) for number, snapshot in enumerate(outputs)),
    ]


def tensor_named(op: Op, side: str, number: int) -> OpTensor | None:
    return next((tensor for tensor in tensors_of(op) if (tensor.side, tensor.number) == (side, number)), None)


def tensor_for(op: Op, snapshot: Snapshot, written: bool) -> OpTensor:
    """The op's own name for a snapshot. One buffer can be an input and an output: `written` prefers the output."""
    tensors = tensors_of(op)[:: -1 if written else 1]
    same = (
        tensor
        for tensor in tensors
        if tensor.snapshot is snapshot
        or (snapshot.buffer and tensor.snapshot.buffer is snapshot.buffer and tensor.snapshot.spec == snapshot.spec)
    )
    return next(same, OpTensor(snapshot, "other"))
