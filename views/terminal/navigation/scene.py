"""Everything that is true at the cursor. A scene never changes; the panes only draw it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from engine.events.log import PACK
from engine.explain.moments import CoreState, ThreadState, core_state
from engine.explain.places import Element
from engine.hardware.addresses import DST_SLOTS
from engine.placement.allocator import Line
from engine.recording.model import Op, Recording
from engine.recording.replay import Replay
from views.data.surfaces import Surface, TensorSurface, cb_surface, dst_surface
from views.terminal.navigation.cursor import CbSlot, Cursor, DstSlot, OpTensor, Target, tensor_named, tensors_of

Found = TypeVar("Found")
_MOST_REMEMBERED = 256


class Scene:
    """Takes any cursor, and settles it on things that exist."""

    def __init__(self, replay: Replay, cursor: Cursor, memory: dict[Hashable, Any] | None = None) -> None:
        self.replay, self.recording, self.chip = replay, replay.recording, replay.recording.chip
        self._memory = {} if memory is None else memory
        self.ops = self.recording.ops or [Op(0, "no op", Line(next(iter(self.recording.sources), ""), 0))]
        self.op = self.ops[max(min(cursor.op, len(self.ops) - 1), 0)]
        self.step = max(min(cursor.step, self.op.last_step), 0)
        self.core = cursor.core if cursor.core in self.chip.node_of else self.chip.cores[0]
        self.launch = self.op.launch_at(self.step)
        self.target, self.cell = cursor.target, cursor.cell
        if self.op.parts:
            self._settle_on_chip()
        if not self._exists(self.target):
            self.target, self.cell = self._usual_tensor(), (0, 0)
        if self.surface is not None:
            row, column = (
                max(min(at, n - 1), 0) for at, n in zip(self.cell, self.surface.spec.matrix_shape, strict=True)
            )
            self.cell = row, column
        self.cursor = Cursor(self.op.index, self.step, self.core, cursor.role, self.target, self.cell, cursor.frame)

    def _settle_on_chip(self) -> None:
        """The op and its tensors are those of the core's chip."""
        whole, target = self.op, self.target
        if all(part.chip != self.core.chip for part in whole.parts):
            self.core = self.core.on_chip(whole.chip)
        self.op = self.remembered(("part", whole.index, self.core.chip), lambda: whole.on_chip(self.core.chip))
        if (
            isinstance(target, OpTensor)
            and target.side != "other"
            and target.snapshot.chip not in (None, self.core.chip)
        ):
            twin = tensor_named(self.op, target.side, target.number)
            self.target = twin and replace(twin, final=target.final)

    @classmethod
    def of(cls, recording: Recording, cursor: Cursor | None = None) -> Scene:
        return cls(Replay(recording), cursor or Cursor())

    def for_thread(self, last: Scene | None, give_way: Callable[[], None]) -> Scene:
        """Caches are not safe to share, so each thread has a scene of its own: its last, while that is of this run."""
        is_of_this_run = last is not None and last.recording is self.recording
        return last if last and is_of_this_run else Scene(Replay(self.recording, give_way), Cursor())

    def at(self, cursor: Cursor) -> Scene:
        return Scene(self.replay, cursor, self._memory)

    def but(self, **changes: Any) -> Scene:
        """At another moment or in another thread, the cursor is in the innermost frame unless one is named."""
        old, new = self.cursor, replace(self.cursor, **changes)
        has_moved = (old.op, old.step, old.core, old.role) != (new.op, new.step, new.core, new.role)
        return self.at(replace(new, frame=0) if has_moved and "frame" not in changes else new)

    def remembered(self, key: Hashable, find: Callable[[], Found]) -> Found:
        """For what is slow to find and the same from step to step."""
        found = self._memory.pop(key) if key in self._memory else find()
        if len(self._memory) >= _MOST_REMEMBERED:
            # The entry that has gone unused the longest comes first.
            del self._memory[next(iter(self._memory))]
        self._memory[key] = found
        return found

    def source(self, file: str) -> str:
        return self.recording.source(file, self.op.index)

    def _exists(self, target: Target | None) -> bool:
        if isinstance(target, CbSlot):
            cb = self.state.layout.get(target.cb) if self.state else None
            return cb is not None and 0 <= target.slot < cb.capacity
        if isinstance(target, DstSlot):
            return self.state is not None and 0 <= target.slot < DST_SLOTS
        return target is not None

    def _usual_tensor(self) -> OpTensor | None:
        first = next(iter(tensors_of(self.op)), None)
        return first if self.step == 0 and self.has_kernels else tensor_named(self.op, "output", 0) or first

    @property
    def has_kernels(self) -> bool:
        return any(launch.events.steps for launch in self.op.launches)

    @property
    def is_deadlocked(self) -> bool:
        return self.launch is not None and bool(self.launch.waits) and self.step == self.launch.last_step

    @cached_property
    def state(self) -> CoreState | None:
        return core_state(self.replay, self.launch, self.core, self.step) if self.launch else None

    @cached_property
    def call(self) -> int | None:
        """The call that this step is, if it is one."""
        launch = self.launch
        return launch.call_of(self.step) if launch and 0 <= launch.call_of(self.step) < launch.events.steps else None

    @property
    def running(self) -> ThreadState | None:
        """The thread of this core that made this step's call."""
        return next((state for state in self.threads.values() if state.last_call == self.call), None)

    @cached_property
    def threads(self) -> dict[str, ThreadState]:
        """Those of this core, by label."""
        return {state.thread.label: state for state in self.state.threads} if self.state else {}

    @property
    def tensor(self) -> OpTensor | None:
        """The tensor at the cursor; while the cursor is in a slot, the op's own."""
        return self.target if isinstance(self.target, OpTensor) else self._usual_tensor()

    @property
    def target_name(self) -> str:
        if isinstance(self.target, DstSlot) and self.state:
            return f"DST {self.state.kernel_slot(self.target.slot)}"
        return str(self.target)

    def dst_slot(self, number: int) -> DstSlot:
        """The slot that the thread in view means by a number."""
        assert self.state is not None
        return DstSlot(self.state.physical_slot(number, packing=self.cursor.role == PACK))

    @cached_property
    def surface(self) -> Surface | None:
        """None where there is no cell to look at."""
        target, launch, state = self.target, self.launch, None if isinstance(self.target, OpTensor) else self.state
        if isinstance(target, OpTensor):
            if self.op.dropped or not target.snapshot.spec.page_count:
                return None
            changing = target.side in ("output", "intermediate") and not target.final
            return TensorSurface(self.replay, self.op, target.snapshot, self.step if changing else None)
        if target is None or launch is None or state is None:
            return None
        if isinstance(target, CbSlot):
            return cb_surface(self.replay, launch, self.step, self.core, state.layout[target.cb], target.slot)
        return dst_surface(self.replay, launch, self.step, self.core, target.slot, state.dst.formats[target.slot])

    @property
    def element(self) -> Element | None:
        return self.surface.element(*self.cell) if self.surface else None

    @property
    def page(self) -> int:
        return int(self.surface.spec.page_of(*self.cell)[0]) if self.surface else 0
