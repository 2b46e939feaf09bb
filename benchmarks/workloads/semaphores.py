"""The add of user_kernel.py, with a reader that also keeps one of several protocols.

The arguments are the protocol and the number of rows. It prints the first call's CPU milliseconds.
"""

import runpy
import sys
import time
from pathlib import Path

import torch
import ttnn

from engine import kernel as k

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "add_kernels.py"))
GRID, CB_A, CB_B = 8, 0, 1
device = ttnn.open_device(device_id=0)
CORES = [ttnn.CoreCoord(x, y) for x in range(GRID) for y in range(GRID)]
PLACES = [device.worker_core_from_logical_core(core) for core in CORES]


def own_number():
    return k.get_absolute_logical_x() * GRID + k.get_absolute_logical_y()


def signal(number, semaphore=0):
    k.noc_semaphore_inc(k.get_noc_addr(PLACES[number].x, PLACES[number].y, k.get_semaphore(semaphore)), 1)


def none(tile, read):
    read()


def neighbours(tile, read):
    """For each tile, every core signals the next and waits for the one before."""
    signal((own_number() + 1) % len(CORES))
    k.noc_semaphore_wait_min(k.get_semaphore(0), tile + 1)
    read()


def leader(tile, read):
    """For each tile, the others report to the first core, which then multicasts that they may go on."""
    ready, go, others = k.get_semaphore(0), k.get_semaphore(1), len(CORES) - 1
    if own_number():
        signal(0)
        k.noc_semaphore_wait_min(go, tile + 1)
    else:
        k.noc_semaphore_wait_min(ready, others * (tile + 1))
        k.noc_semaphore_set(go, tile + 1)
        first, last = PLACES[0], PLACES[-1]
        k.noc_semaphore_set_multicast(go, k.get_noc_multicast_addr(first.x, first.y, last.x, last.y, go), others)
    read()


def pipeline(tile, read):
    """A core reads a tile only once the one before has read its own."""
    if number := own_number():
        k.noc_semaphore_wait_min(k.get_semaphore(0), tile + 1)
    read()
    if number + 1 < len(CORES):
        signal(number + 1)


def ring(tile, read):
    """One token goes round the cores, once for each tile, so that only one of them reads at a time."""
    number = own_number()
    k.noc_semaphore_wait_min(k.get_semaphore(0), tile + 1 if number else tile)
    read()
    signal((number + 1) % len(CORES))


def reader_with(protocol):
    def reader():
        a_address, b_address, first, count = (k.get_arg_val(i) for i in range(4))
        a_args = k.TensorAccessorArgs(0)
        b_args = k.TensorAccessorArgs(a_args.next_compile_time_args_offset())
        a, b = k.TensorAccessor(a_args, a_address), k.TensorAccessor(b_args, b_address)

        def read():
            k.noc_async_read_page(page, a, k.get_write_ptr(CB_A))
            k.noc_async_read_page(page, b, k.get_write_ptr(CB_B))
            k.noc_async_read_barrier()

        for tile, page in enumerate(range(first, first + count)):  # noqa: B007  (`read` uses the page.)
            k.cb_reserve_back(CB_A, 1)
            k.cb_reserve_back(CB_B, 1)
            protocol(tile, read)
            k.cb_push_back(CB_A, 1)
            k.cb_push_back(CB_B, 1)
        k.noc_async_atomic_barrier()

    return reader


def add(a, b, protocol):
    c = ttnn.allocate_tensor_on_device(a.shape, ttnn.bfloat16, ttnn.TILE_LAYOUT, device, ttnn.DRAM_MEMORY_CONFIG)
    cores, count = ttnn.CoreRangeSet([ttnn.CoreRange(CORES[0], CORES[-1])]), a.volume() // 1024 // len(CORES)

    def kernel(source, tensors, config):
        arguments = ttnn.RuntimeArgs()
        for number, core in enumerate(CORES):
            share = [number * count, count] if tensors else [count]
            arguments[core.x][core.y] = [*(tensor.buffer_address() for tensor in tensors), *share]
        words = [word for tensor in tensors for word in ttnn.TensorAccessorArgs(tensor).get_compile_time_args()]
        return ttnn.KernelDescriptor(
            kernel_source=source, core_ranges=cores, compile_time_args=words, runtime_args=arguments, config=config
        )

    kernels = [
        kernel(reader_with(protocol), [a, b], ttnn.ReaderConfigDescriptor()),
        kernel(EXAMPLE["compute"], [], ttnn.ComputeConfigDescriptor()),
        kernel(EXAMPLE["writer"], [c], ttnn.WriterConfigDescriptor()),
    ]
    pages = [ttnn.CBFormatDescriptor(buffer_index=n, data_format=ttnn.bfloat16, page_size=2048) for n in (0, 1, 16)]
    cbs = [ttnn.CBDescriptor(total_size=2 * 2048, core_ranges=cores, format_descriptors=[page]) for page in pages]
    semaphores = [ttnn.SemaphoreDescriptor(id=n, core_ranges=cores, initial_value=0) for n in range(2)]
    return ttnn.generic_op([a, b, c], ttnn.ProgramDescriptor(kernels=kernels, semaphores=semaphores, cbs=cbs))


torch.set_num_threads(1)
x, y = (torch.randint(-64, 64, (int(sys.argv[2]), 1024)).bfloat16() for _ in range(2))
a, b = (ttnn.from_torch(t, layout=ttnn.TILE_LAYOUT, device=device) for t in (x, y))
start = time.process_time()
result = ttnn.to_torch(add(a, b, globals()[sys.argv[1]]))
print(1000 * (time.process_time() - start))
assert torch.equal(result, x + y)
