"""Python kernels under the installed ttnn.

ttnn is given a comment in place of each function, and builds the program as it would any other. The Python machine
then runs it on the shared memory.
"""

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import Any, ClassVar

from engine.errors import not_modelled
from engine.hosts.installed.boot.driver import Driver
from engine.hosts.installed.runner import PYTHON_KERNEL, Started
from engine.hosts.installed.tensors.allocations import Allocation, Ledger
from engine.machine.interface import ChipState
from engine.machine.python.machine import PythonMachine
from engine.placement.allocator import Buffer
from engine.program import CppSource, Kernel
from engine.runtime.launch import conditions_of
from engine.runtime.session import current


class PythonKernels:
    # They belong to the process, since a forked child keeps the descriptors that its parent made.
    _numbers: ClassVar[dict[Callable[..., None], int]] = {}

    def __init__(self, driver: Driver, ledger: Ledger) -> None:
        self._driver, self._ledger = driver, ledger

    def allowing(self, ttnn: ModuleType, initialise: Callable[..., None]) -> Callable[..., None]:
        """KernelDescriptor's constructor, made to take a function."""

        @functools.wraps(initialise)
        def taking_functions(kernel: Any, /, *args: Any, **kwargs: Any) -> None:
            named = dict(zip(("kernel_source", "source_type", "core_ranges"), args, strict=False)) | kwargs
            if not callable(function := named.get("kernel_source")):
                return initialise(kernel, *args, **kwargs)
            if named.get("defines"):
                raise not_modelled(
                    "KernelDescriptor(defines=...) for a Python kernel (use named compile-time arguments)"
                )
            number = self._numbers.setdefault(function, len(self._numbers))
            text = (f"{PYTHON_KERNEL}{number}\n", ttnn.KernelDescriptor.SourceType.SOURCE_CODE)
            rest = {name: value for name, value in kwargs.items() if name not in ("kernel_source", "source_type")}
            return initialise(kernel, *text, *args[2:], **rest)

        return taking_functions

    def forget(self) -> None:
        """The functions hold their modules, and so tensors that ttnn must see freed before it ends."""
        self._numbers.clear()

    def run(self, started: Started, tensors: list[Allocation | None]) -> None:
        """`tensors` are generic_op's."""
        ledger, chip, memory = self._ledger, replace(self._driver.chip, count=1), self._driver.mapping.memories[0]
        if started.chips != {0}:
            raise not_modelled("A Python kernel on any chip but the first (write it in C++)")
        started.allocations = [one for one in started.allocations if not one.chip]
        kernels = list(map(self._with_function, started.program.kernels))
        program = replace(started.program, name="generic_op", kernels=kernels)
        started.programs = [program]
        owners = {ledger.describe(allocation, None).buffer: allocation for allocation in started.allocations}
        memory.reach_dram(max((one.end for one in started.allocations if one.in_dram), default=0))

        def buffers_between(in_dram: bool, start: int, end: int) -> list[Buffer]:
            near = (one for one in started.allocations if one.address < end and start < one.end)
            return [one.contents.buffer for one in near if one.in_dram == in_dram]

        given = [one.contents for one in dict.fromkeys([*tensors[-1:], *tensors]) if one in started.allocations]
        state = ChipState(chip, memory, given, buffers_between, lambda buffer: owners[buffer].contents)
        outcome = started.outcome = PythonMachine().run([program], [state], conditions_of(current()))
        started.read = [owners[snapshot.buffer] for snapshot in outcome.operands]
        for allocation in started.read:
            if allocation.contents.buffer in outcome.written:
                allocation.is_written, allocation.marked = True, None
                started.written[allocation] = ledger.look(allocation)

    def _with_function(self, kernel: Kernel) -> Kernel:
        assert isinstance(kernel.code, CppSource)
        numbers = re.findall(rf"{PYTHON_KERNEL}(\d+)", kernel.code.file.read_text(errors="replace"))
        if not numbers:
            raise not_modelled(f"A program that mixes Python kernels with C++ ones ({kernel.code.name})")
        return replace(kernel, code=list(self._numbers)[int(numbers[0])], constants={}, argument_addresses={})
