"""generic_op: a user's own kernels, described as ttnn describes them."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from engine.errors import not_modelled, refusal, require
from engine.hardware.cores import CoreCoord, CoreRangeSet, as_range_set
from engine.hardware.formats import DataType
from engine.hardware.fpu import MathFidelity
from engine.hosts.builtin.launching import launch
from engine.hosts.builtin.operation import operation
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import Tile
from engine.program import (
    COMPUTE,
    READER,
    WRITER,
    CBFormat,
    CBRequest,
    ComputeConfig,
    Kernel,
    Program,
    Semaphore,
)

CoreType = Enum("CoreType", ["WORKER"])
DataMovementProcessor = Enum("DataMovementProcessor", ["RISCV_0", "RISCV_1"])
NOC = Enum("NOC", {"NOC_0": 0, "NOC_1": 1, "RISCV_0_default": 0, "RISCV_1_default": 1})
NOC_MODE = Enum("NOC_MODE", ["DM_DEDICATED_NOC", "DM_DYNAMIC_NOC"])
UnpackToDestMode = Enum("UnpackToDestMode", ["Default", "UnpackToDestFp32"])


class RuntimeArgs(defaultdict[int, dict[int, list[int]]]):
    """`args[x][y] = [words]`."""

    def __init__(self) -> None:
        super().__init__(dict)


@dataclass
class ReaderConfigDescriptor:
    processor = DataMovementProcessor.RISCV_1


@dataclass
class WriterConfigDescriptor:
    processor = DataMovementProcessor.RISCV_0


@dataclass
class DataMovementConfigDescriptor:
    processor: DataMovementProcessor = DataMovementProcessor.RISCV_0
    noc: Any = NOC.NOC_0
    noc_mode: Any = NOC_MODE.DM_DEDICATED_NOC


@dataclass(slots=True)
class ComputeConfigDescriptor:
    math_fidelity: MathFidelity = MathFidelity.HiFi4
    math_approx_mode: bool = False
    fp32_dest_acc_en: bool = False
    dst_full_sync_en: bool = False
    bfp8_pack_precise: bool = False
    unpack_to_dest_mode: list[UnpackToDestMode] = field(default_factory=list)


@dataclass
class KernelDescriptor:
    """`kernel_source` is a Python function, where ttnn takes C++."""

    SourceType = Enum("SourceType", ["FILE_PATH", "SOURCE_CODE"])

    kernel_source: Any
    source_type: Any = None
    core_ranges: Any = None
    compile_time_args: Sequence[int] = field(default_factory=list)
    named_compile_time_args: Sequence[tuple[str, int]] = field(default_factory=list)
    defines: Sequence[tuple[str, str]] = field(default_factory=list)
    runtime_args: Any = field(default_factory=list)
    common_runtime_args: Sequence[int] = field(default_factory=list)
    opt_level: Any = None
    config: Any = None
    compiler_include_paths: Sequence[str] = field(default_factory=list)


@dataclass
class CBFormatDescriptor:
    buffer_index: int
    data_format: DataType
    page_size: int
    tile: Any = None


@dataclass
class CBDescriptor:
    total_size: int
    core_ranges: CoreRangeSet
    format_descriptors: list[CBFormatDescriptor]
    tensor: Tensor | None = None
    address_offset: int = 0


@dataclass
class SemaphoreDescriptor:
    id: int
    core_type: CoreType = CoreType.WORKER
    core_ranges: Any = None
    initial_value: int = 0


@dataclass
class ProgramDescriptor:
    kernels: list[KernelDescriptor] = field(default_factory=list)
    semaphores: list[SemaphoreDescriptor] = field(default_factory=list)
    cbs: list[CBDescriptor] = field(default_factory=list)
    custom_program_hash: Any = None


@dataclass
class TensorAccessorArgs:
    tensor: Tensor

    def get_compile_time_args(self) -> list[int]:
        return self.tensor.buffer.pages.words()

    def get_common_runtime_args(self) -> list[int]:
        return []


def cb_descriptor_from_sharded_tensor(
    cb_index: int, tensor: Tensor, address_offset: int = 0, total_size: int = 0, core_ranges: CoreRangeSet | None = None
) -> CBDescriptor:
    buffer, shard = tensor.buffer, tensor.memory_config().shard_spec
    if shard is None or buffer.pages.in_dram:
        raise refusal("Tensor must be sharded in L1 to create a CB descriptor from it")
    whole = buffer.pages.bank_bytes(buffer.page_count)
    size = total_size or whole
    require(
        address_offset + size <= whole,
        f"Address offset + total size exceeds buffer size: {address_offset} + {size} > {whole}",
    )
    page = CBFormatDescriptor(cb_index, tensor.dtype, buffer.pages.pitch)
    return CBDescriptor(size, core_ranges or shard.grid, [page], tensor, address_offset)


def _words(values: Sequence[int], what: str) -> list[int]:
    try:
        words = [operator.index(value) for value in values]
    except TypeError:
        raise TypeError(f"{what} must be a list of integers, not {values!r}") from None
    if not all(0 <= word < 1 << 32 for word in words):
        raise TypeError(f"{what} must each fit in a uint32: {words}")
    return words


def _arguments_by_core(given: Any) -> dict[CoreCoord, Sequence[int]]:
    """From a RuntimeArgs, from pairs of a core and its words, or from nested lists."""
    if isinstance(given, dict):
        return {CoreCoord(x, y): words for x, column in given.items() for y, words in column.items()}
    entries = list(given)
    if all(len(entry) == 2 and isinstance(entry[0], tuple) and len(entry[0]) == 2 for entry in entries):
        return {CoreCoord(*core): words for core, words in entries}
    return {CoreCoord(x, y): words for x, column in enumerate(entries) for y, words in enumerate(column)}


def _role(config: Any) -> str:
    if isinstance(config, ComputeConfigDescriptor):
        return COMPUTE
    return READER if config.processor is DataMovementProcessor.RISCV_1 else WRITER


def _kernel(descriptor: KernelDescriptor) -> Kernel:
    if not callable(descriptor.kernel_source):
        raise NotImplementedError(
            "A C++ kernel is not modelled by the built-in ttnn. It runs on the installed one: "
            "pip install 'tilescope[real]', and run with --ttnn installed."
        )
    if descriptor.defines:
        raise not_modelled("KernelDescriptor(defines=...) (use named compile-time arguments)")
    config = descriptor.config
    require(
        descriptor.core_ranges is not None and config is not None, "A KernelDescriptor needs core_ranges and a config"
    )
    given = _arguments_by_core(descriptor.runtime_args)
    cores = as_range_set(descriptor.core_ranges).cores(row_wise=False)
    if strays := {core for core, words in given.items() if len(words)}.difference(cores):
        raise refusal(
            f"Core {min(strays)} is given runtime arguments, and is not in the kernel's core_ranges.",
            advice="Give them as runtime_args[x][y], and only to the kernel's cores.",
        )
    kernel = Kernel(
        descriptor.kernel_source,
        _role(config),
        {core: _words(given.get(core, ()), "Runtime arguments") for core in cores},
        compile_time_args=_words(descriptor.compile_time_args, "Compile-time arguments"),
        named_args=dict(descriptor.named_compile_time_args),
        common_args=_words(descriptor.common_runtime_args, "Common runtime arguments"),
    )
    if isinstance(config, ComputeConfigDescriptor):
        exact = frozenset(
            cb for cb, mode in enumerate(config.unpack_to_dest_mode) if mode is UnpackToDestMode.UnpackToDestFp32
        )
        kernel.config = ComputeConfig(
            config.math_fidelity, config.fp32_dest_acc_en, config.dst_full_sync_en, config.bfp8_pack_precise, exact
        )
    elif isinstance(config, DataMovementConfigDescriptor):
        kernel.noc = NOC(config.noc).value
    return kernel


def _cb(descriptor: CBDescriptor) -> CBRequest:
    for page in descriptor.format_descriptors:
        require(isinstance(page.data_format, DataType), f"A CB's data_format is a ttnn dtype, not {page.data_format!r}")
        if page.tile not in (None, Tile()):
            turned = "transposed " if page.tile.transpose_tile else ""
            raise not_modelled(f"a CB with {turned}tiles of {list(page.tile.tile_shape)}")
    formats = [CBFormat(page.buffer_index, page.data_format, page.page_size) for page in descriptor.format_descriptors]
    address = None if descriptor.tensor is None else descriptor.tensor.buffer.address + descriptor.address_offset
    return CBRequest(descriptor.total_size, as_range_set(descriptor.core_ranges), formats, address)


@operation
def generic_op(io_tensors: Sequence[Tensor], program_descriptor: ProgramDescriptor) -> Tensor:
    require(
        len(io_tensors) >= 2,
        f"io_tensors must contain at least one input tensor and one output tensor, got {len(io_tensors)} tensors.",
    )
    program = Program(
        "generic_op",
        [_kernel(kernel) for kernel in program_descriptor.kernels],
        [_cb(cb) for cb in program_descriptor.cbs],
        [Semaphore(s.id, as_range_set(s.core_ranges), s.initial_value) for s in program_descriptor.semaphores],
        lockstep=False,
        checked=True,
    )
    launch(program, io_tensors[:-1], io_tensors[-1:])
    return io_tensors[-1]
