"""CPU seconds for a C++ kernel that copies 2 MiB word by word, with every check on: the best of three, after one more.

Run: tilescope run --ttnn installed benchmarks/word_copy.py
"""

import time

import torch
import ttnn

KERNEL = """
#include "api/dataflow/dataflow_api.h"
void kernel_main() {
    const auto from = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0));
    const auto to = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(1));
    auto* source = reinterpret_cast<volatile uint32_t*>(get_write_ptr(0));
    auto* target = source + 512;
    for (uint32_t page = 0; page < 1024; page++) {
        noc_async_read_page(page, from, uint32_t(source));
        noc_async_read_barrier();
        for (uint32_t word = 0; word < 512; word++) target[word] = source[word];
        noc_async_write_page(page, to, uint32_t(target));
        noc_async_write_barrier();
    }
}
"""

device = ttnn.open_device(device_id=0)
values = torch.randn(1024, 1024).bfloat16()
tensors = [ttnn.from_torch(one, layout=ttnn.TILE_LAYOUT, device=device) for one in (values, 0 * values)]
core = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(0, 0))])
arguments = ttnn.RuntimeArgs()
arguments[0][0] = [tensor.buffer_address() for tensor in tensors]
kernel = ttnn.KernelDescriptor(
    kernel_source=KERNEL,
    source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
    core_ranges=core,
    compile_time_args=ttnn.TensorAccessorArgs(tensors[0]).get_compile_time_args(),
    runtime_args=arguments,
    config=ttnn.ReaderConfigDescriptor(),
)
scratch = ttnn.CBDescriptor(4096, core, [ttnn.CBFormatDescriptor(0, ttnn.bfloat16, 2048)])
program = ttnn.ProgramDescriptor(kernels=[kernel], semaphores=[], cbs=[scratch])


def seconds():
    start = time.process_time()
    copied = ttnn.to_torch(ttnn.generic_op(tensors, program))
    taken = time.process_time() - start
    assert torch.equal(copied, values)
    return taken


print(f"{min([seconds() for _ in range(4)][1:]):.3f} s")
