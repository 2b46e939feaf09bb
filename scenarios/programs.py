"""Launching a scenario's own kernels through ttnn.generic_op, on core (0,0), and the kernels that several share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from scenarios.lazy import k, ttnn

__tilescope_internal__ = True
CB_IN, CB_OUT = 0, 16
Kernel = Callable[[], None]


def launch(
    tensors: Sequence[Any], cbs: Mapping[int, Any], reader: Kernel, compute: Kernel, writer: Kernel, **config: Any
) -> Any:
    """The last tensor is the output. `cbs` gives the dtype of each CB, and each holds two tiles."""
    core = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(0, 0))])
    placements = [word for tensor in tensors for word in ttnn.TensorAccessorArgs(tensor).get_compile_time_args()]
    roles = (ttnn.ReaderConfigDescriptor(), ttnn.ComputeConfigDescriptor(**config), ttnn.WriterConfigDescriptor())
    kernels = [
        ttnn.KernelDescriptor(
            kernel_source=source,
            core_ranges=core,
            compile_time_args=placements,
            common_runtime_args=[tensors[0].buffer_num_pages(), *(tensor.buffer_address() for tensor in tensors)],
            config=role,
        )
        for source, role in zip((reader, compute, writer), roles, strict=True)
    ]
    buffers = [
        ttnn.CBDescriptor(2 * dtype.tile_bytes, core, [ttnn.CBFormatDescriptor(index, dtype, dtype.tile_bytes)])
        for index, dtype in cbs.items()
    ]
    return ttnn.generic_op(tensors, ttnn.ProgramDescriptor(kernels=kernels, cbs=buffers))


def all_pages() -> range:
    """In a kernel: the pages of the first tensor."""
    return range(k.get_common_arg_val(0))


def accessor(number: int) -> Any:
    """In a kernel: one of the tensors that were given to `launch`."""
    arguments = k.TensorAccessorArgs(0)
    for _ in range(number):
        arguments = k.TensorAccessorArgs(arguments.next_compile_time_args_offset())
    return k.TensorAccessor(arguments, k.get_common_arg_val(1 + number))


def read_tile(page: int, tensor: Any, cb: int) -> None:
    k.cb_reserve_back(cb, 1)
    k.noc_async_read_page(page, tensor, k.get_write_ptr(cb))
    k.noc_async_read_barrier()
    k.cb_push_back(cb, 1)


def pack_result(cb: int) -> None:
    """End the math, and send DST 0 to a CB."""
    k.tile_regs_commit()
    k.cb_reserve_back(cb, 1)
    k.tile_regs_wait()
    k.pack_tile(0, cb)
    k.tile_regs_release()
    k.cb_push_back(cb, 1)


def write_tile(page: int, tensor: Any, cb: int) -> None:
    k.cb_wait_front(cb, 1)
    k.noc_async_write_page(page, tensor, k.get_read_ptr(cb))
    k.noc_async_write_barrier()
    k.cb_pop_front(cb, 1)


def write_output() -> None:
    """The writer of a program with one input and one output."""
    for page in all_pages():
        write_tile(page, accessor(1), CB_OUT)
