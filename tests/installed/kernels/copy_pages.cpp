// Fills some pages of the second tensor with the first eleven of the first, by way of a CB or of scratch room.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    constexpr auto first = TensorAccessorArgs<0>();
    const auto source = TensorAccessor(first, get_arg_val<uint32_t>(0));
    constexpr auto second = TensorAccessorArgs<first.next_compile_time_args_offset()>();
    const auto target = TensorAccessor(second, get_arg_val<uint32_t>(1));
    const uint32_t l1 = get_arg_val<uint32_t>(3) ? get_arg_val<uint32_t>(3) : get_write_ptr(0);
    for (uint32_t page = 0; page < get_arg_val<uint32_t>(2); page++) {
        noc_async_read_page(page % 11, source, l1);
        noc_async_read_barrier();
        noc_async_write_page(page, target, l1);  // the write
        noc_async_write_barrier();
    }
}
