"""What a scenario is made of. It loads without the engine, so that listing scenarios is instant."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from scenarios.lazy import ttnn
from scenarios.observations import Observation, Run, agrees_with_torch

if TYPE_CHECKING:
    from engine.hardware.chips import Chip
    from engine.recording.model import Recording

Pane = Literal["ops", "kernels", "tiles", "cbs", "cores", "memory", "findings", "why", "output"]
Host = Literal["builtin", "installed"]
TT_METAL = "https://github.com/tenstorrent/tt-metal"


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
    chip: int = 0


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
    observe: Callable[[Run], Observation] = agrees_with_torch
    findings: tuple[str, ...] = ()  # the kinds that the general checks report, in order
    note: str = ""  # what it changes, for a variant that is neither the bug nor the fix
    reconstruction: bool = False

    def judge(self, run: Run) -> Observation:
        """What the run showed, and whether that is this variant's story."""
        try:
            seen = self.observe(run)
        except Exception as error:
            # The run is not of the form that the story needs, so it cannot be measured.
            return Observation(run.error or f"could not be measured ({type(error).__name__}: {error})", False)
        if run.findings != self.findings:
            found, wanted = (", ".join(kinds) or "nothing" for kinds in (run.findings, self.findings))
            return Observation(f"{seen.text}; the checks found {found}, not {wanted}", False)
        return seen


@dataclass(frozen=True)
class Scenario:
    id: str
    title: str
    symptom: str
    cause: str
    fix: str
    link: str  # the upstream thread, or TT_METAL for a common fault that has none
    variants: dict[str, Variant]
    tour: tuple[Stop, ...] = ()
    reconstruction: bool = False
    position: int = 1000  # in lists
    least_grid: tuple[int, int] = (1, 1)
    only_on: str | None = None  # the one chip that has the bug
    hosts: tuple[Host, ...] = ("builtin",)  # The ttnns that show the bug. The story is told on the first.
    mesh: tuple[int, int] | None = None  # Its rows and columns, if the script takes several chips with a fabric.

    @property
    def is_live(self) -> bool:
        """Whether it is told on the installed ttnn's own kernels."""
        return self.hosts[0] == "installed"

    @property
    def cure(self) -> str:
        """The variant to compare the bug with. Nothing can be swapped into the installed ttnn, so it has no fix."""
        return "fix" if "fix" in self.variants else "workaround"

    @property
    def origin(self) -> str:
        if self.is_live and not self.reconstruction:
            return "live"
        return "common fault" if self.link == TT_METAL else "reconstruction" if self.reconstruction else "documented"

    def open(self) -> Any:
        """The device that its scripts take."""
        if self.mesh is None:
            return ttnn.open_device(device_id=0)
        ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D)
        return ttnn.open_mesh_device(ttnn.MeshShape(*self.mesh))

    def obstacle(self, chip: Chip) -> str | None:
        """Why the story cannot be told on a chip."""
        from engine.hardware.cards import CARDS

        if self.only_on not in (None, chip.name):
            return f"only {self.only_on} has this bug"
        chips = CARDS[chip.card].chips if chip.card else 1
        if self.mesh and not chip.may_grow and chips < math.prod(self.mesh):
            return "needs a card of several chips"
        if any(has < needs for has, needs in zip(chip.grid, self.least_grid, strict=True)):
            return "needs a grid of at least {}x{}".format(*self.least_grid)
        return None
