"""Users' kernels for the tests, and a short way to launch them."""

import inspect
from contextlib import contextmanager

import torch

from engine import kernel as k
from engine import ttnn
from engine.runtime.session import Session

__tilescope_internal__ = True


@contextmanager
def recorded(**options):
    """A run whose uncaught refusal becomes a finding, as under `tilescope run`."""
    with Session(**options).active() as session:
        try:
            yield session.recording, ttnn.open_device()
        except RuntimeError as error:
            session.report_uncaught(error)


def put(values, device, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, **options):
    return ttnn.from_torch(values, dtype=dtype, layout=layout, device=device, **options)


def sharded(kind, x, y, shape, orientation=ttnn.ShardOrientation.ROW_MAJOR, memory=ttnn.BufferType.L1):
    layout = getattr(ttnn.TensorMemoryLayout, f"{kind}_SHARDED")
    return ttnn.MemoryConfig(layout, memory, ttnn.ShardSpec(ttnn.CoreGrid(x=x, y=y), shape, orientation))


def whole_numbers(*shape, seed=0):
    return torch.randint(-64, 64, shape, generator=torch.Generator().manual_seed(seed)).float()


def launch(
    inputs,
    output,
    cbs,
    reader=None,
    compute=None,
    writer=None,
    cores=1,
    units=None,
    semaphores=(),
    choices=(),
    ttnn=ttnn,
    **config,
):
    """`cbs` maps an index to (dtype, pages[, page size]). Each kernel gets the runtime arguments (first, count) and
    then `choices`, and finds the n-th tensor with `accessor(n)`. `ttnn` may be the installed one."""
    grid = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(cores - 1, 0))])
    tensors, each = [*inputs, output], (units or output.buffer_num_pages()) // cores
    arguments = ttnn.RuntimeArgs()
    for x in range(cores):
        arguments[x][0] = [x * each, each, *choices]
    kinds = (ttnn.ReaderConfigDescriptor(), ttnn.ComputeConfigDescriptor(**config), ttnn.WriterConfigDescriptor())
    kernels = [
        ttnn.KernelDescriptor(
            kernel_source=source,
            core_ranges=grid,
            compile_time_args=[word for t in tensors for word in ttnn.TensorAccessorArgs(t).get_compile_time_args()],
            runtime_args=arguments,
            common_runtime_args=[tensor.buffer_address() for tensor in tensors],
            config=kind,
        )
        for source, kind in zip((reader, compute, writer), kinds, strict=True)
        if source
    ]
    descriptors = []
    for index, cb in cbs.items():
        if not isinstance(cb, ttnn.CBDescriptor):
            dtype, pages, size = cb if len(cb) == 3 else (*cb, cb[0].tile_bytes)
            cb = ttnn.CBDescriptor(pages * size, grid, [ttnn.CBFormatDescriptor(index, dtype, size)])
        descriptors.append(cb)
    signals = [ttnn.SemaphoreDescriptor(id=n, core_ranges=grid, initial_value=v) for n, v in enumerate(semaphores)]
    return ttnn.generic_op(tensors, ttnn.ProgramDescriptor(kernels=kernels, semaphores=signals, cbs=descriptors))


def accessor(number):
    args = k.TensorAccessorArgs(0)
    for _ in range(number):
        args = k.TensorAccessorArgs(args.next_compile_time_args_offset())
    return k.TensorAccessor(args, k.get_common_arg_val(number))


def my_pages():
    return range(k.get_arg_val(0), k.get_arg_val(0) + k.get_arg_val(1))


def read_tiles(*cbs):
    """A correct reader: tensor n goes to the n-th CB."""

    def reader():
        for page in my_pages():
            for number, cb in enumerate(cbs):
                k.cb_reserve_back(cb, 1)
                k.noc_async_read_page(page, accessor(number), k.get_write_ptr(cb))
                k.noc_async_read_barrier()
                k.cb_push_back(cb, 1)

    return reader


def write_tiles(cb=16, tensor=1):
    def writer():
        for page in my_pages():
            k.cb_wait_front(cb, 1)
            k.noc_async_write_page(page, accessor(tensor), k.get_read_ptr(cb))
            k.noc_async_write_barrier()
            k.cb_pop_front(cb, 1)

    return writer


def pack_one(cb=16):
    k.tile_regs_commit()
    k.cb_reserve_back(cb, 1)
    k.tile_regs_wait()
    k.pack_tile(0, cb)
    k.tile_regs_release()
    k.cb_push_back(cb, 1)


def copy_tiles():
    k.compute_kernel_hw_startup(0, 16)
    k.copy_init(0)
    for _ in my_pages():
        k.cb_wait_front(0, 1)
        k.tile_regs_acquire()
        k.copy_tile(0, 0, 0)
        k.cb_pop_front(0, 1)
        pack_one()


def line_of(function, text):
    """The number of the first line of a function that holds this text."""
    lines, first = inspect.getsourcelines(function)
    return first + next(number for number, line in enumerate(lines) if text in line)


def only_finding(recording, kind):
    assert [finding.kind for finding in recording.findings] == [kind], [f.message for f in recording.findings]
    return recording.findings[0]
