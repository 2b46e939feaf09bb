"""A second chip for the judge's experiments.

ttnn sees it as a submesh, which has an allocator and a program cache of its own, and for as long as an experiment lasts
the stand-in simulator leads to another memory. So the script finds its addresses, its cache and its bytes as they were.
"""

import ctypes
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from io import StringIO
from types import ModuleType
from typing import Any

import numpy as np

from engine.effects.effect import Region
from engine.effects.memory import Memory
from engine.hardware.addresses import node_on_chip
from engine.hosts.installed.boot.driver import Driver
from engine.hosts.installed.releases.goldens import signatures_of
from engine.hosts.installed.tensors.objects import Seen, Tensors
from engine.judge.arithmetic import Arithmetic
from engine.judge.cases import OpCall, Operand, Run
from engine.machine.compiled.machine import CompiledMachine
from engine.machine.interface import Outcome
from engine.machine.python.execution import pages_of
from engine.program import Program
from engine.recording.snapshots import Snapshot
from engine.runtime.launch import conditions_of
from engine.runtime.session import current


class SecondChip:
    def __init__(self, first: Driver, library: ctypes.CDLL) -> None:
        self._first, self._library = first, library
        self.driver: Driver | None = None
        self.is_in_use = False
        self.launched: list[tuple[Program, Outcome]] = []
        self.submeshes: dict[int, Any] = {}  # By the id of the script's device.

    @contextmanager
    def in_place_of(self, ttnn: ModuleType, device: Any) -> Iterator[Any]:
        """Gives the device that leads to it."""
        if self.driver is None or self.driver.chip.grid != self._first.chip.grid:
            self.driver = self.driver or self._first.twin()
            self.driver.boot_like(self._first)
            self.driver.listener, self._machine = self, CompiledMachine(self.driver.board)
        driver = self.driver
        driver.adopt(self._first.chip.l1_base, self._first.chip.dram_base)
        self._first.stand_in, self.is_in_use, self.launched = driver, True, []
        self._library.tilescope_use_chip(ctypes.c_void_p(driver.mapping.address))
        try:
            if device.id() not in self.submeshes:
                self.submeshes[device.id()] = device.create_submesh(ttnn.MeshShape(1, 1))
                self.submeshes[device.id()].disable_and_clear_program_cache()
            with redirect_stdout(StringIO()):
                yield self.submeshes[device.id()]
        finally:
            try:
                driver.finish()
            finally:
                self._library.tilescope_use_chip(ctypes.c_void_p(self._first.mapping.address))
                self._first.stand_in, self.is_in_use, self.launched = None, False, []

    def close(self, ttnn: ModuleType) -> None:
        while self.submeshes:
            ttnn._ttnn.multi_device.close_mesh_device(self.submeshes.popitem()[1])

    def forget(self) -> None:
        """The script is given other chips."""
        if self.driver is not None:
            self.driver.mapping.discard()
        self.driver = None

    def starting(self) -> None:
        """Nothing is kept of this chip's buffers."""

    def serve(self, writes: np.ndarray, nodes: list[int]) -> None:
        assert self.driver is not None
        if nodes:
            programs, session = (
                self.driver.decoder.decode(nodes, writes, lambda chip, address: False).programs,
                current(),
            )
            outcome = self._machine.run(programs, self.driver.states(), conditions_of(session))
            session.activity = ""
            if outcome.halt is not None or not outcome.has_finished:
                raise RuntimeError("the experiment did not end")
            self.launched.append((programs[0], outcome))


@dataclass
class Bench:
    """The second chip, for one call."""

    ttnn: Any
    chip: SecondChip
    tensors: Tensors
    operation: Any
    device: Any
    operands: Sequence[Seen]

    def takes(self, call: OpCall, keyword: str) -> bool:
        return bool(re.search(rf"\b{keyword}\b", signatures_of(self.operation)))

    def run(self, call: OpCall, operands: Sequence[Snapshot]) -> Run | None:
        if self.device is None:
            return None
        try:
            with self.chip.in_place_of(self.ttnn, self.device) as device:
                return self._run(call, operands, device)
        except (RuntimeError, TypeError, ValueError, IndexError):
            return None

    def _run(self, call: OpCall, operands: Sequence[Snapshot], device: Any) -> Run:
        assert self.chip.driver is not None
        copies = [self._copy(seen, snapshot, device) for seen, snapshot in zip(self.operands, operands, strict=True)]

        def tensor(one: Operand) -> Any:
            if one.imaginary is None:
                return copies[one.number]
            return self.ttnn.complex_tensor(copies[one.number], copies[one.imaginary])

        result = call.replacing(Operand, tensor).replacing(self.ttnn.MeshDevice, lambda _: device).run()
        self.chip.driver.finish()
        written = {
            number: self.tensors.values_of(seen, 0)
            for number, copy in enumerate(copies)
            for seen in self.tensors.seen_in(copy)
            if seen.place and not np.array_equal(self._pages_of(copy, operands[number]), operands[number].raw)
        }
        returned = [self.tensors.values_of(seen, 0) for seen in self.tensors.seen_in(result)]
        return Run(operands, returned, Arithmetic.of(self.chip.launched), written)

    def _copy(self, seen: Seen, snapshot: Snapshot, device: Any) -> Any:
        """It has the same bytes, padding included."""
        ttnn, told = self.ttnn, seen.told
        if seen.place is None:
            return self.tensors.object_of(seen)
        dtype, layout = getattr(ttnn.DataType, told.dtype), getattr(ttnn.Layout, told.layout)
        copy = ttnn.allocate_tensor_on_device(ttnn.Shape(list(told.shape)), dtype, layout, device, seen.memory_config)
        if self.tensors.seen_in(copy)[0].told != told or snapshot.buffer is None:
            raise ValueError("the tensor cannot be copied")
        memory, region = self._place_of(copy, snapshot)
        memory.write(region, snapshot.raw[None])
        return copy

    def _pages_of(self, copy: Any, like: Snapshot) -> np.ndarray:
        memory, region = self._place_of(copy, like)
        return memory.read(region)[0]

    def _place_of(self, copy: Any, like: Snapshot) -> tuple[Memory, Region]:
        assert like.buffer is not None and self.chip.driver is not None
        chip, pages = self.tensors.seen_in(copy)[0].chips[0], like.buffer.pages
        pages = replace(pages, nodes=tuple(node_on_chip(node, chip) for node in pages.nodes))
        region = pages_of(replace(like.buffer, pages=pages, address=copy.buffer_address()))
        return self.chip.driver.mapping.memories[chip], region
