// Fills some pages of the second tensor with the first eleven of the first.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    constexpr auto first = TensorAccessorArgs<0>();
    const auto source = TensorAccessor(first, get_arg_val<uint32_t>(0));
    const auto target = TensorAccessor(TensorAccessorArgs<first.next_compile_time_args_offset()>(), get_arg_val<uint32_t>(1));
    for (uint32_t page = 0; page < get_arg_val<uint32_t>(2); page++) {
        noc_async_read_page(page % 11, source, get_write_ptr(0));
        noc_async_read_barrier();
        noc_async_write_page(page, target, get_write_ptr(0));  // the write
        noc_async_write_barrier();
    }
}
