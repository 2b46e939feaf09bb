"""Python kernels under the installed ttnn.

ttnn is given a comment in place of each function, and builds the program as it would any other. The built-in host's
launcher then runs it on the shared memory.
"""

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import Any, ClassVar

from engine.errors import not_modelled
from engine.installed.allocations import Allocation, Ledger
from engine.installed.driver import Driver
from engine.installed.running import PYTHON_KERNEL, Started
from engine.placement.allocator import Buffer
from engine.program import CppSource, Kernel
from engine.runtime.device import Device
from engine.runtime.launching import launch
from engine.runtime.session import current
from engine.runtime.tensor import Storage, Tensor


class _Borrowed(Device):
    """A built-in device whose memory and buffers are the installed ttnn's."""

    def release(self, buffer: Buffer) -> None:
        """Only ttnn frees them."""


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
        """`tensors` are generic_op's, whose last is the output."""
        session, program = current(), started.program
        program = replace(program, name="generic_op", kernels=list(map(self._with_function, program.kernels)))
        device = _Borrowed(replace(session, chip=self._driver.chip))
        device._session, device.hardware.memory = session, self._driver.wiring.memory
        storages = {}
        for allocation in started.allocations:
            contents = self._ledger.describe(allocation, None)
            assert contents.buffer is not None
            (device.dram if allocation.in_dram else device.l1).add(contents.buffer)
            if allocation.in_dram:
                device.hardware.memory.reach_dram(allocation.end)
            storages[allocation] = Storage(contents, device)
        given = [Tensor.over(storages[one].contents.spec, storages[one]) for one in tensors if one in storages]
        try:
            launch(program, given[:-1], given[-1:])
        finally:
            for allocation, storage in storages.items():
                if storage.contents is not allocation.contents:
                    allocation.contents, allocation.is_written, allocation.marked = storage.contents, True, None
                    if storage in session.explained:
                        session.explained.append(allocation)

    def _with_function(self, kernel: Kernel) -> Kernel:
        assert isinstance(kernel.code, CppSource)
        numbers = re.findall(rf"{PYTHON_KERNEL}(\d+)", kernel.code.file.read_text(errors="replace"))
        if not numbers:
            raise not_modelled(f"A program that mixes Python kernels with C++ ones ({kernel.code.name})")
        return replace(kernel, code=list(self._numbers)[int(numbers[0])], constants={}, argument_addresses={})
