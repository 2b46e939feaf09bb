"""What a scenario is made of. Nothing here imports the engine, so that listing scenarios is instant."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from engine.recording.model import Recording

Pane = Literal["ops", "kernels", "tiles", "cbs", "cores", "memory", "findings", "why", "output"]


@dataclass(frozen=True)
class Spot:
    """A moment and a thing to look at: a CB slot, a DST slot, or else one of the op's tensors."""

    op: int
    step: int
    core: tuple[int, int] | None = None
    cb: int | None = None
    dst: bool = False
    slot: int = 0
    tensor: tuple[Literal["input", "output"], int] = ("output", 0)
    cell: tuple[int, int] = (0, 0)  # row and column: in the slot, or in the tensor's padded matrix


@dataclass(frozen=True)
class Stop:
    """One stop of a tour. `find` anchors it to an event in the recording of `variant`."""

    text: str
    pane: Pane
    find: Callable[[Recording], Spot]
    variant: str = "bug"


@dataclass(frozen=True)
class Variant:
    """`script` takes the device. `swap` puts historic pieces in place for as long as it is entered."""

    script: Callable[[Any], Any]
    swap: Callable[[], AbstractContextManager[Any]] = nullcontext


@dataclass(frozen=True)
class Scenario:
    id: str
    title: str
    symptom: str
    cause: str
    fix: str
    link: str
    variants: dict[str, Variant]
    tour: tuple[Stop, ...] = ()
    reconstruction: bool = False
